"""Turns a clip, sample by sample, into the descriptors of its windows."""

from collections.abc import Sequence

import numpy as np

from kinopsis.core.arrays import CODING_NOISE, Floats
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.methods import new_window
from kinopsis.core.recognition.patches import SPEED_FEATURES
from kinopsis.core.recognition.recipe import LEAST_FRAMES, Recipe
from kinopsis.core.recognition.windows import PatchWindow, Sample

CELLS_PER_WINDOW = 32


class Collector:
    """Describes windows that overlap by half, at each of some rates.

    With `training`, it adds mirrored gaits and a draw of a texture's cells.
    """

    def __init__(self, recipe: Recipe, rates: Sequence[float], training: bool = False) -> None:
        self._sides = [1, -1] if training and recipe.kind == "gait" else [1]
        self._runs = [[_Run(recipe, rate, training) for _ in self._sides] for rate in rates]
        self._with_cells = training and recipe.has_patches

    def add(self, sample: Sample, time: float) -> None:
        for runs in self._runs:
            for side, run in zip(self._sides, runs, strict=True):
                run.add(sample[:, ::side], time)

    def finish(self) -> list[list[Floats]]:
        """The descriptors in the order of a model's classifiers."""
        found = [[each for run in runs for each in run.finish()] for runs in self._runs]
        if not all(found):
            raise InputError("it is too short: too few of its frames follow each other in time")
        return found + [runs[0].cells for runs in self._runs if self._with_cells]


class Liveliness:
    """Refuses a clip that is too short or never changes."""

    def __init__(self) -> None:
        self._first: Sample | None = None
        self._count = 0
        self._changed = False

    def add(self, sample: Sample) -> None:
        self._count += 1
        if self._first is None:
            self._first = sample
        elif not self._changed:
            change = np.abs(np.subtract(sample, self._first, dtype=np.float64)).max()
            self._changed = change > (CODING_NOISE if sample.dtype == np.uint8 else 0)

    def check(self) -> None:
        if self._count < LEAST_FRAMES:
            raise InputError(
                f"it is too short: it has {self._count} of the {LEAST_FRAMES} frames needed"
            )
        if not self._changed:
            raise InputError("it is constant: nothing in it moves or changes")


class _Run:
    def __init__(self, recipe: Recipe, rate: float, cells: bool) -> None:
        self._window = new_window(recipe, rate, cells)
        self._random = np.random.default_rng(0)
        self._fresh = 0  # frames that no descriptor covers yet
        self._found: list[Floats] = []
        self.cells: list[Floats] = []

    def add(self, sample: Sample, time: float) -> None:
        window = self._window
        if self._fresh and window.breaks_at(time):
            self._close_stretch()
        self._fresh += window.add(sample, time)
        if window.frames == window.length and 2 * self._fresh >= window.length:
            self._describe()

    def finish(self) -> list[Floats]:
        self._close_stretch()
        return self._found

    def _close_stretch(self) -> None:
        if 4 * self._fresh >= self._window.length or not self._found:
            self._describe()
        self._fresh = 0

    def _describe(self) -> None:
        self._fresh = 0
        if (descriptor := self._window.descriptor()) is None:
            return
        self._found.append(descriptor)
        if isinstance(self._window, PatchWindow):
            cells = self._window.cell_descriptors().reshape(-1, len(descriptor))
            # The busy cells are what the class is about; the rest may be its surroundings.
            activity = cells[:, SPEED_FEATURES] ** 2
            busy = np.flatnonzero(activity >= 0.1 * activity.max())
            self.cells += list(cells[self._random.permutation(busy)[:CELLS_PER_WINDOW]])
