"""The modes of a density that is known by weighted samples."""

import numpy as np

from kinopsis.core.arrays import Bools, Doubles

STARTS, MAX_SHIFTS = 16, 20


def mean_shift(points: Doubles, weights: Doubles, radius: float) -> Bools:
    """Which of the (n, d) points make up the heaviest mode.

    A ball starts at each of the heaviest points, and moves to the mean of those that it holds
    until they no longer change.
    """
    centres, held = points[np.argsort(-weights)[:STARTS]], np.zeros(0, bool)
    lengths = (points * points).sum(axis=1)
    for _ in range(MAX_SHIFTS):
        reach = radius**2 - (centres * centres).sum(axis=1, keepdims=True)
        inside = lengths - 2 * centres @ points.T < reach
        masses = inside @ weights
        if np.array_equal(inside, held):
            break
        held = inside
        centres = inside @ (points * weights[:, None]) / (masses[:, None] + 1e-300)
    return np.asarray(inside[masses.argmax()])
