"""Resampling: normalised weights go in, and the index of each new particle's parent comes out."""

from collections.abc import Callable

import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Ints

Resampler = Callable[[Doubles, np.random.Generator], Ints]


def systematic(
    weights: Doubles | Floats, rng: np.random.Generator, count: int | None = None
) -> Ints:
    """Draw `count` parents, each floor or ceil of `count * weight` times, in rising order."""
    count = len(weights) if count is None else count
    edges = weights.cumsum()
    # Points lie in (0, total], so rounding can neither run off the end nor pick a zero weight.
    points = (np.arange(1, count + 1) - rng.random()) / count * edges[-1]
    return np.asarray(edges.searchsorted(points))
