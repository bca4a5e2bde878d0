"""Looks for a missing target anywhere in the frame, at a bounded cost.

A survey shrinks the frame until the target is a few pixels large, and ranks places by their colours
and their correlation with a template. Each frame, the lasting look examines one of those places.
A place must score well on two frames in a row.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Image
from kinopsis.core.tracking.appearance import Look
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.colour import contrast
from kinopsis.core.tracking.deformation import SCALE, deformed
from kinopsis.core.tracking.window import Window, halved, in_colour, in_grey

SIZE = 7.0  # of the target, in a survey
SPAN = 20  # the most target sizes across that one survey covers
PROPOSALS = 4
NEAR = 0.05
CWEIGHT = 1.5
ZOOM = 0.1
ACCEPT = 0.7
MARGIN = 0.3


class Search:
    def __init__(self, window: Window, shape: Doubles, rng: np.random.Generator) -> None:
        self._shape, self._small = shape, shape * (SIZE / shape.prod() ** 0.5)
        self._rng = rng
        self._template = self._patch(window, window.target.centre)
        self.last = window.target  # where the target was last recognised
        self.reset()

    def reset(self) -> None:
        self._places: list[Doubles] = []
        self._refused: list[Doubles] = []
        self._candidate: Placement | None = None
        self._surveys = self._streak = self._looks = 0

    def learn(self, window: Window, centre: Doubles, rate: float) -> None:
        self._template += rate * (self._patch(window, centre) - self._template)

    def step(
        self,
        image: Image,
        look: Look,
        pan: Doubles,
        to_beat: float,
        nearby: tuple[float, Placement],
        taken: Sequence[Doubles],
    ) -> Placement | None:
        """`nearby` is the best score in the tracker's own window; the `taken` places are barred."""
        needed = max(ACCEPT, to_beat + MARGIN)
        self._looks += 1
        self._streak = self._streak + 1 if self._candidate else 0
        if self._candidate:
            place = self._candidate.at(self._candidate.centre + pan)
        elif nearby[0] > 0.7 * needed and self._looks % 2:
            place = self.last.at(nearby[1].centre)
        else:
            place = self._propose(image, look, taken)
        window = Window(image, place, self._shape)
        score, place = window.peak(look.scores(window))
        if any(math.dist(place[:2], other) < 0.5 * place.size for other in taken[1:]):
            score = 0.0
        self._candidate = place if score > needed * (0.8 + 0.07 * self._streak) else None
        if score < needed or not self._streak:
            return None
        self.reset()
        self.last = place
        return place

    def _patch(self, window: Window, centre: Doubles) -> Floats:
        sides = [2 * round(0.6 * side) + 1 for side in self._small.tolist()]
        span = [round(side * self._shape[0] / self._small[0] / 2) for side in sides]
        patch = cv2.getRectSubPix(window.coarse, span, (window.on_map(centre) - 0.5).tolist())
        small = cv2.resize(in_grey(np.asarray(patch)), sides, interpolation=cv2.INTER_AREA)
        return small.astype(np.float32)

    def _propose(self, image: Image, look: Look, taken: Sequence[Doubles]) -> Placement:
        """The next place, at a size and an angle that may have changed while it was away."""
        if not self._places:
            self._places = self._survey(image, look, [*taken, *self._refused[2::2]])
        self._refused = [*self._refused[-2 * PROPOSALS :], self._places.pop(0)]
        place = deformed(self.last.at(self._refused[-1]), SCALE, self._rng.normal(0, ZOOM))
        return place._replace(angle=place.angle * (self._looks % 2))

    def _survey(self, image: Image, look: Look, barred: Sequence[Doubles]) -> list[Doubles]:
        """In a large frame, surveys lie by turns around the last place and anywhere."""
        frame, pixel = np.array(image.shape[1::-1]), self.last[2:4] / self._small
        span = np.minimum(np.ceil(SPAN * SIZE * pixel), frame).astype(int)
        around = self._rng.random(2) * frame if self._surveys % 2 else self.last.centre
        self._surveys += 1
        left, top = corner = (around - span / 2).clip(0, frame - span).astype(int)
        cells = np.ceil(span / pixel).clip(1, SPAN * SIZE).astype(int)
        part = image[top : top + span[1], left : left + span[0]]
        ranks = self._rank(halved(np.asarray(cv2.resize(part, (2 * cells).tolist()))), look)
        pixel = span / cells
        across, down = (
            (((np.arange(count) + 0.5) * step + start) / self.last.size).astype(np.float32) ** 2
            for count, step, start in zip(cells, pixel, corner - self.last.centre, strict=True)
        )
        ranks -= NEAR * np.log(1 + across + down[:, None])
        for place in barred:
            cell = ((place - corner) / pixel).clip(-999, 999).astype(int).tolist()
            cv2.circle(ranks, cell, round(0.6 * SIZE), (-9.0,), -1)
        places = []
        for _ in range(PROPOSALS):
            best = cv2.minMaxLoc(ranks)[3]
            places.append(corner + (np.array(best) + 0.5) * pixel)
            cv2.circle(ranks, best, round(0.8 * SIZE), (-9.0,), -1)
        return places

    def _rank(self, small: Image, look: Look) -> Floats:
        down, across = (side // 2 for side in self._template.shape)
        grey = cv2.copyMakeBorder(in_grey(small), down, down, across, across, cv2.BORDER_REPLICATE)
        match = cv2.matchTemplate(grey.astype(np.float32), self._template, cv2.TM_CCOEFF_NORMED)
        colours = contrast(in_colour(small), look.ownership, self._small, 1.0)
        return np.asarray(match + CWEIGHT * colours, np.float32)
