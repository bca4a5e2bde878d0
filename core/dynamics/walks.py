"""An endless walk on the spot, from the recorded joints of a short one, section VI-A."""

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.methods import Method, fit_system
from kinopsis.core.dynamics.reduction import MIN_SAMPLES
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError

USUAL_ORDER = 10


def fit_walk(
    times: ArrayLike,
    positions: ArrayLike,
    method: Method = "periodic",
    order: int | None = None,
    components: int | None = None,
) -> tuple[LinearSystem, float]:
    """Fit (times, joints, axes). Return the model of the flattened pose, and its rate."""
    poses, rate = evenly_sampled(times, positions)
    poses -= poses.mean(axis=1, keepdims=True)
    order = order or components or min(USUAL_ORDER, len(poses) // 4)
    return fit_system(poses, method, order, components), rate


def evenly_sampled(times: ArrayLike, values: ArrayLike) -> tuple[Doubles, float]:
    """Interpolate over uneven and repeated times, and over NaN. Return the usual rate too."""
    instants, firsts = np.unique(np.asarray(times, np.float64), return_index=True)
    if len(instants) < MIN_SAMPLES:
        raise InputError(f"too short: {len(instants)} times, and a model needs {MIN_SAMPLES}")
    samples, period = np.asarray(values, np.float64)[firsts], np.median(np.diff(instants))
    if not np.ptp(instants) < 4 * period * len(instants):
        raise InputError("most of its time is gaps: cut it to one unbroken stretch")
    grid = np.arange(instants[0], instants[-1] + period / 2, period)
    even = np.empty((len(grid), samples[0].size))
    for number, channel in enumerate(samples.reshape(len(samples), -1).T):
        if not (seen := np.isfinite(channel)).any():
            raise InputError(f"coordinate {number + 1} has no value in any row")
        even[:, number] = np.interp(grid, instants[seen], channel[seen])
    return even.reshape(-1, *samples.shape[1:]), float(1 / period)
