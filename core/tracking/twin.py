"""A look-alike that passes the target: the second mode of the scores, followed in its own right.

While the two overlap, the map has one peak, and the tracker may be on either. When they part it
has two again. Their offset has gone on changing as it did before, which tells them apart.
"""

from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.tracking.curves import ramp
from kinopsis.core.tracking.maps import find_peaks
from kinopsis.core.tracking.window import CELLS, Window

# Places are complex numbers, x + iy, in sides of the target's box.
FAINT, ALIKE = 0.3, 0.44  # the least scores of a peak, and of a look-alike
APART, OVERLAP = 0.45, 0.8
PASSING = 0.6  # the least speed, in sides a second
PATIENCE = 1.2  # seconds for which a passing look-alike may be hidden


@dataclass
class _Twin:
    offset: complex  # from the target
    score: float
    velocity: complex = 0j
    sightings: int = 1
    unseen: float = 0.0  # seconds

    @property
    def passing(self) -> bool:
        return self.sightings > 2 and abs(self.offset) < OVERLAP and abs(self.velocity) > PASSING

    def predict(self, elapsed: float) -> None:
        waiting = self.passing and self.unseen > 0.1
        self.unseen += elapsed
        self.offset += elapsed * self.velocity
        if waiting and not self.passing:  # it may be slower than it was
            self.offset *= 0.95 * OVERLAP / abs(self.offset)

    def correct(self, offset: complex, score: float) -> None:
        self.velocity += max(1 / self.sightings, 0.25) * (offset - self.offset) / self.unseen
        self.offset, self.score, self.unseen = offset, max(score, 0.9 * self.score), 0.0
        self.sightings += 1


class Twins:
    def __init__(self, shape: Doubles) -> None:
        self._width, self._height = (shape / 2).tolist()
        self._twin: _Twin | None = None
        self._peaks: list[tuple[complex, float]] = []

    @property
    def overlapping(self) -> bool:
        return bool(self._twin and self._twin.passing)

    @property
    def threat(self) -> float:
        """From 0 to 1: a poor likeness would not win anyway, and must not displace the target."""
        return ramp(self._twin.score, 0.25, 0.9) if self._twin else 0.0

    def beside(self, window: Window, centre: Doubles) -> list[Doubles]:
        """Where the look-alike is, if it is known and stands apart from a target at `centre`."""
        twin = self._twin
        if not twin or twin.sightings < 2 or twin.unseen > 0.1 or abs(twin.offset) < APART:
            return []
        return [self._in_image(window, self._place(window, centre) + twin.offset)]

    def tell_apart(
        self, window: Window, scores: Floats, expected: Doubles, elapsed: float
    ) -> list[Doubles]:
        """Where the target should be in this frame, and then where its look-alike, if anywhere."""
        peaks = np.empty((16, 3))
        self._peaks = [
            (complex(column / self._width, row / self._height), score)
            for column, row, score in peaks[: find_peaks(scores, FAINT, peaks)].tolist()
        ]
        if not (twin := self._twin):
            return [expected]
        twin.predict(elapsed)
        if twin.passing and abs(twin.offset) > 0.15:
            middle = complex(CELLS / self._width, CELLS / self._height)
            pairs = [
                (own_score + min(score, twin.score) - abs(other - own - twin.offset), (own, other))
                for own, own_score in self._peaks
                for other, score in self._peaks
                if APART < abs(other - own) < 1.4
                and abs(np.angle((other - own) / twin.offset)) < 1
                and min(abs(own - middle), abs(other - middle)) < 0.4
                and score < twin.score + 0.35
            ]
            if pairs:
                best = max(pairs, key=lambda pair: pair[0])[1]
                return [self._in_image(window, place) for place in best]
        return [expected, *self.beside(window, expected)]

    def watch(self, window: Window, centre: Doubles, certain: bool) -> None:
        """Follow the look-alike; or find one, if it is `certain` that the target is at `centre`."""
        own, twin = self._place(window, centre), self._twin
        others = [(place - own, score) for place, score in self._peaks if abs(place - own) > APART]
        if twin and others:
            expected = twin.offset
            offset, score = min(others, key=lambda other: abs(other[0] - expected))
            if abs(offset - expected) < 0.3 + twin.unseen and score > 0.6 * twin.score:
                twin.correct(offset, score)
        if twin and twin.unseen > (PATIENCE if twin.passing else 0.08):
            self._twin = twin = None
        if others and certain and not self.overlapping:
            offset, score = max(others, key=lambda other: other[1])
            if score > (twin.score + 0.1 if twin else ALIKE):
                self._twin = _Twin(offset, score)

    def _place(self, window: Window, point: Doubles) -> complex:
        column, row = window.on_map(point).tolist()
        return complex(column / self._width, row / self._height)

    def _in_image(self, window: Window, place: complex) -> Doubles:
        return window.in_image(place.real * self._width, place.imag * self._height)
