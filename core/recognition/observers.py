"""Follows one target through a stream: picks the frame rate, slides the window, gives labels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinopsis.core.arrays import Image
from kinopsis.core.filtering.markov_field import label_field
from kinopsis.core.recognition.gaits import rhythm
from kinopsis.core.recognition.label import UNKNOWN, Label, Segmentation
from kinopsis.core.recognition.methods import centred_signal, new_window
from kinopsis.core.recognition.model import Recogniser, verdict
from kinopsis.core.recognition.pacing import RateMeter, nearest_rate
from kinopsis.core.recognition.recipe import Recipe
from kinopsis.core.recognition.views import Size, scene_shrink, shrunk_size, view
from kinopsis.core.recognition.windows import PatchWindow, Sample, SignalWindow, Window

NOTHING_YET = Label(label=UNKNOWN, confidence=0.0)
LEAST_SHARE = 1 / 3  # of a window, before anything is said
# Seconds between decisions; the statistics take every frame.
LABEL_INTERVAL, SEGMENT_INTERVAL, SYSTEM_INTERVAL = 0.1, 0.25, 1.0
SMOOTHNESS = 0.7  # of the Markov field, in units of log probability
LEAST_CHANCE = 0.01  # so that no cell is sure enough to overrule all its neighbours


class _Watch:
    """Windows at whichever of the recipe's rates is nearest to that of the stream."""

    def __init__(self, recipe: Recipe, interval: float, cells: bool = False) -> None:
        self.recipe = recipe
        self.place = 0
        self.windows: list[Window] = []
        self._interval, self._cells = interval, cells
        self._meter = RateMeter()
        self._decided = -math.inf

    @property
    def ready(self) -> bool:
        return self.windows[0].frames >= LEAST_SHARE * self.windows[0].length

    def add(self, samples: Sequence[Sample], time: float) -> bool:
        """Return whether it is time for a new decision."""
        measured = self._meter.rate is not None
        self._meter.update(time)
        rates = self.recipe.rates
        place = nearest_rate(rates, self._meter.rate or rates[0], self.place if measured else None)
        if place != self.place or not self.windows:
            self.place = place
            self.windows = [new_window(self.recipe, rates[place], self._cells) for _ in samples]
        taken = [w.add(sample, time) for w, sample in zip(self.windows, samples, strict=True)]
        if not taken[0] or 0 <= time - self._decided < 0.99 * self._interval:
            return False
        self._decided = time
        return True


class Observer:
    """Labels one target. A texture may come at several sizes; the most familiar one counts."""

    def __init__(self, recipe: Recipe) -> None:
        self.label = NOTHING_YET
        interval = LABEL_INTERVAL if recipe.method == "statistics" else SYSTEM_INTERVAL
        self._watch = _Watch(recipe, interval)

    def update(self, recogniser: Recogniser, samples: Sequence[Sample], time: float) -> Label:
        if self._watch.add(samples, time):
            self.label = self._decide(recogniser) if self._watch.ready else NOTHING_YET
        return self.label

    def _decide(self, recogniser: Recogniser) -> Label:
        recipe, windows = self._watch.recipe, self._watch.windows
        descriptors = [each for window in windows if (each := window.descriptor()) is not None]
        if not descriptors:
            return NOTHING_YET
        opinions = recogniser.judges[self._watch.place].probabilities(np.array(descriptors))
        label = verdict(recogniser.model.names, opinions[opinions[:, -1].argmin()])
        if recipe.kind == "texture":
            return label
        assert isinstance(windows[0], SignalWindow)
        cycles, periodicity = rhythm(centred_signal(recipe, windows[0].signal()), windows[0].rate)
        # A silhouette cannot tell the legs apart, so it repeats with each step; joints can.
        steps = 1 if recipe.kind == "gait" else 2
        return replace(label, cadence=cycles and 60 * steps * cycles, periodicity=periodicity)


class Segmenter:
    """Labels every cell of a scene by its own patch model, smoothed by a Markov random field."""

    def __init__(self, recipe: Recipe) -> None:
        self._watch = _Watch(recipe, SEGMENT_INTERVAL, cells=True)
        self._latest: Segmentation | None = None

    def update(self, recogniser: Recogniser, image: Image, time: float) -> Segmentation | None:
        frame = image.shape[1], image.shape[0]
        size = shrunk_size(frame, scene_shrink(self._watch.recipe, frame))
        if self._watch.add([view(image, (0, 0, *frame), size)], time):
            self._latest = self._decide(recogniser, frame) if self._watch.ready else None
        return self._latest

    def _decide(self, recogniser: Recogniser, frame: Size) -> Segmentation | None:
        window = self._watch.windows[0]
        assert isinstance(window, PatchWindow)
        if window.descriptor() is None:
            return None
        cells = window.cell_descriptors()
        judge = recogniser.cell_judges[self._watch.place]
        chances = judge.probabilities(cells.reshape(-1, cells.shape[2]))
        costs = -np.log(chances + LEAST_CHANCE).reshape(*cells.shape[:2], -1)
        patches = label_field(costs, SMOOTHNESS).astype(np.uint8)
        return Segmentation(names=(*recogniser.model.names, UNKNOWN), patches=patches, size=frame)
