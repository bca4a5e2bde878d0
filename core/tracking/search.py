"""Looks for a missing target anywhere in the frame, at a bounded cost.

A survey shrinks the frame until the target is a few pixels large, and ranks places by their colours
and their correlation with a template. Each frame, the lasting look examines one of those places.
A promising one is followed for as long as it gains on the tracker's own, and wins by a sequential
test. Far from the target's last place, it must also beat the look-alikes that the scene holds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Image
from kinopsis.core.tracking.appearance import Look
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.clutter import squared_distance
from kinopsis.core.tracking.colour import contrast, owned
from kinopsis.core.tracking.curves import ramp
from kinopsis.core.tracking.deformation import SCALE, deformed, refined
from kinopsis.core.tracking.presence import Presence
from kinopsis.core.tracking.window import CELLS, Window, halved, in_colour, in_grey

SIZE = 7.0  # of the target, in a survey
SPAN = 20  # the most target sizes across that one survey covers
PROPOSALS = 4  # from one survey
NEARNESS, COLOUR = 0.05, 1.5  # weights in a survey's ranking, beside the template's
ZOOM = 0.15  # the spread of the log sizes that are tried
# A place must score LEAST, or CALM more if nothing has cast doubt on the tracker's own.
LEAST, CALM = 0.34, 0.3
MARGIN = 0.2  # over the tracker's own place
GRACE, PROOF = 0.2, 0.35  # the lead that a candidate starts with, and the one that wins


class Sighting(NamedTuple):
    window: Window
    place: Placement
    score: float


class Search:
    def __init__(self, window: Window, shape: Doubles, rng: np.random.Generator) -> None:
        self._shape, self._small = shape, shape * (SIZE / shape.prod() ** 0.5)
        self._rng = rng
        self._template = self._patch(window, window.target.centre)
        self.last = window.target  # where the target was last recognised
        self._impostors = 0.4  # how well other things have scored
        self._refused: list[Doubles] = []
        self._reset()

    def _reset(self) -> None:
        self._places: list[Doubles] = []
        self._candidate: Placement | None = None
        self._lead = self._best = 0.0
        self._surveys = self._looks = 0

    def call_off(self, doubt: float) -> None:
        """The tracker has recognised its target. If it never left it, the rest were impostors."""
        if doubt < 0.2:
            self._impostors = max(self._impostors, self._best)
        self._reset()

    def learn(self, window: Window, centre: Doubles, rate: float) -> None:
        self._template += rate * (self._patch(window, centre) - self._template)

    def patrol(self, image: Image, look: Look) -> Window | None:
        """With the target in sight, see how well another place scores, and return its window."""
        window = Window(image, self._propose(image, look, [self.last.centre]), self._shape)
        scores, own = look.scores(window), window.on_map(self.last.centre)
        scores[squared_distance(own, 0.4 * self._shape) < 1] = 0
        self._impostors = max(window.peak(scores)[0], 0.98 * self._impostors)
        self._reset()
        return window if abs(own - CELLS).max() > 0.9 * CELLS else None

    def step(
        self,
        image: Image,
        look: Look,
        pan: Doubles,
        presence: Presence,
        nearby: tuple[float, Placement],
        own: Doubles,
        taken: Sequence[Doubles],
    ) -> Sighting | None:
        """The tracker is at `own`, and `nearby` is the best of its window. `taken` are others'."""
        needed = max(LEAST + CALM * (1 - presence.doubt), presence.lately + MARGIN)
        self._looks += 1
        if self._candidate:
            place = self._candidate.at(self._candidate.centre + pan)
        elif nearby[0] > max(0.7 * needed, presence.recalled + 0.05) and self._looks % 2:
            place = self.last.at(nearby[1].centre)
        elif presence.astray:
            place = self._propose(image, look, [own, *taken])
        else:
            return None
        window = Window(image, place, self._shape)
        score, place = window.peak(look.scores(window))
        if any(math.dist(place[:2], other) < 0.5 * place.size for other in taken):
            score = 0.0
        away = min(math.dist(place[:2], near) for near in (own, self.last[:2])) / place.size
        self._best = max(self._best, score * (away > 1))
        impostors = min(self._impostors + 0.05, 1.15 - 0.3 * presence.doubt)
        gain = score - max(needed, impostors * ramp(away, 0, 2.5))
        if self._candidate:
            self._lead = 0.9 * self._lead + gain - 0.02
        else:
            self._lead = GRACE + min(gain, 0.1) if gain > -0.6 * GRACE else 0.0
        if self._lead > PROOF:
            self._reset()
            return Sighting(window, place, score)
        self._candidate = None
        if self._lead > 0:
            self._candidate = refined(window, place, self._shape, look.weights)
        return None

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
        ranks -= NEARNESS * np.log(1 + across + down[:, None])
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
        colours = contrast(owned(in_colour(small), look.ownership), self._small)
        return np.asarray(match + COLOUR * colours, np.float32)
