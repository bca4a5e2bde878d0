"""How far apart two descriptors are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kinopsis.core.arrays import Doubles, Floats

# From queries to two (queries, examples) tables of squared distances: the first tells classes
# apart, and the second, which no training has shaped, tells whether a query is like any of them.
Ruler = Callable[[Floats], tuple[Doubles, Doubles]]

FAINT = 0.05
MANY = 20  # examples a class


class Metric(Protocol):
    @property
    def least_reach(self) -> float:
        """Within this plain distance of an example, nothing is unknown."""

    @property
    def reach_factor(self) -> float:
        """Times the distance within which nine in ten held-out examples find a neighbour."""

    def scales(self, examples: Floats, classes: int) -> list[Floats]:
        """The ways to weigh the features that training may choose from, the safest first."""

    def ruler(self, examples: Floats, scale: Floats) -> Ruler: ...

    def tabulated(self, examples: Floats) -> tuple["Metric", Floats]:
        """A metric and descriptors that stand for these, and are cheap to measure many times."""

    def repaired(self, gram: Doubles) -> Doubles:
        """The nearest matrix that is a true kernel's, if this distance does not ensure one."""


@dataclass(frozen=True)
class Standardised:
    """Euclidean distance, with each feature in units of its spread over the examples."""

    least_reach: float
    reach_factor: float
    least_spread: float
    leading: int = 0  # training may turn down all features after these

    def scales(self, examples: Floats, classes: int) -> list[Floats]:
        # A spread measured on a few examples may be small by chance.
        floor = self.least_spread * (1 + 10 / len(examples))
        scale = (1 / np.hypot(examples.std(axis=0), floor)).astype(np.float32)
        if not self.leading:
            return [scale]
        led = np.concatenate([scale[: self.leading], FAINT * scale[self.leading :]])
        # Many examples reveal a faint feature where it matters, and few do not.
        return [led, scale] if len(examples) >= MANY * classes else [scale, led]

    def ruler(self, examples: Floats, scale: Floats) -> Ruler:
        centre = examples.mean(axis=0)
        centred = examples - centre
        weights = np.array([scale**2, np.ones_like(scale)])
        lengths = weights @ (centred**2).T

        def measure(queries: Floats) -> tuple[Doubles, Doubles]:
            offsets = queries - centre
            squares = (weights[:, None] * offsets).reshape(-1, len(scale)) @ centred.T
            squares = lengths[:, None] - 2 * squares.reshape(2, len(queries), -1)
            squares += (weights @ (offsets**2).T)[..., None]
            shaped, plain = np.maximum(squares, 0, dtype=np.float64)
            return shaped, plain

        return measure

    def tabulated(self, examples: Floats) -> tuple[Metric, Floats]:
        return self, examples

    def repaired(self, gram: Doubles) -> Doubles:
        return gram
