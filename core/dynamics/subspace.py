"""Stochastic subspace identification (Van Overschee and De Moor), step 3 of section VI.

The state is what the past says about the future: the leading canonical variates between
`horizon` samples before t and `horizon` samples from t on. Regressions on it give

    x(t+1) = A x(t) + K e(t),    z(t) = C x(t) + e(t).
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import (
    MAX_RADIUS,
    nearest_contraction,
    nearest_orthogonal,
    spectral_radius,
    square_root,
    whitener,
)
from kinopsis.core.dynamics.reduction import checked_count, checked_signal
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError

MAX_WINDOW = 2000  # outputs times horizon


@dataclass(frozen=True, eq=False)
class StateSequence:
    """Two estimates of one state, whose errors are uncorrelated. Rows are the same instants."""

    from_past: Doubles  # x(t) predicted from the samples before t; its covariance is I
    from_future: Doubles  # x(t) solved from the samples from t on
    next_from_future: Doubles  # the same for x(t+1)
    outputs: Doubles  # z(t), centred
    x0: Doubles
    mean: Doubles


def identify_subspace(
    signal: ArrayLike, order: int | None = None, horizon: int | None = None
) -> LinearSystem:
    """Fit the stable innovation model. Left out, the order is as high as the data can show."""
    return innovation_model(estimate_states(signal, order, horizon))


def innovation_model(states: StateSequence) -> LinearSystem:
    x, following, samples = states.from_past, states.next_from_future, len(states.outputs)
    A, C = following.T @ x / samples, states.outputs.T @ x / samples
    innovations = states.outputs - x @ C.T
    white = innovations @ whitener(innovations.T @ innovations / samples)
    B, D = following.T @ white / samples, innovations.T @ white / samples
    system = LinearSystem(A, B, C, D, states.x0, states.mean)
    variance = np.sum(states.outputs**2) / samples
    if spectral_radius(A) < MAX_RADIUS and 0.75 < np.trace(system.covariance()) / variance < 1.33:
        return system
    # A pole near the circle magnifies any error. Holding the estimates to the state's covariance,
    # I = A A' + B B', makes the model stable and gives it the signal's variance.
    A = nearest_contraction(nearest_orthogonal(np.hstack([A, B]))[:, : len(A)])
    room = square_root(np.eye(len(A)) - A @ A.T)
    return replace(system, A=A, B=room @ nearest_orthogonal(room.T @ B))


def estimate_states(
    signal: ArrayLike, order: int | None = None, horizon: int | None = None
) -> StateSequence:
    checked_count("the order", order)
    checked_count("the horizon", horizon)
    series = checked_signal(signal).astype(np.float64)
    mean = series.mean(axis=0)
    series -= mean
    samples, outputs = series.shape
    horizon = horizon or _default_horizon(samples, outputs, order or 1)
    _check_sizes(samples, outputs, order or 1, horizon)

    spread = series.std(axis=0)
    windows = stacked(series / spread.clip(1e-9 * spread.max()), horizon)
    past, future = windows[: -horizon - 1], windows[horizon:-1]
    if order is None:
        order = max(1, count_correlations(past, future))
    white = _shrunk_whitener(windows)
    coherence = white @ (future.T @ past) @ white.T
    directions = np.linalg.eigh(coherence.T @ coherence)[1][:, : -order - 1 : -1]

    x = past @ (white.T @ directions)
    x = x @ whitener(x.T @ x / len(x))
    observability = white @ (future.T @ x / len(x))
    solved = windows @ (white.T @ np.linalg.pinv(observability).T)
    now, following = solved[horizon:-1], solved[horizon + 1 :]
    x0 = solved[0] @ np.linalg.lstsq(now, x, rcond=None)[0]
    return StateSequence(x, now, following, series[horizon:-horizon], x0, mean)


def stacked(series: Doubles, length: int) -> Doubles:
    """Return the block Hankel matrix whose row t holds samples t to t + length - 1."""
    windows = sliding_window_view(series, length, axis=0).transpose(0, 2, 1)
    return np.ascontiguousarray(windows).reshape(len(windows), -1)


def count_correlations(first: Doubles, second: Doubles) -> int:
    """Count the canonical correlations of two centred signals that chance does not explain."""
    samples = len(first)
    left, right = (part @ whitener(part.T @ part) for part in (first, second))
    correlations = np.linalg.svd(left.T @ right, compute_uv=False)
    margin = max(1.5, np.log(samples) / 4) / np.sqrt(samples)  # so that false ones die out
    for found, correlation in enumerate(correlations):
        # Wachter's edge: the largest correlation of unrelated signals of the remaining sizes.
        sizes = np.array([left.shape[1], right.shape[1]]) - found
        edge = np.arcsin(np.sqrt((sizes / (samples - found)).clip(max=1))).sum()
        if correlation <= np.sin(min(edge + margin, np.pi / 2)):
            return found
    return len(correlations)


def _default_horizon(samples: int, outputs: int, order: int) -> int:
    """Long enough to hold the state and a predictor's memory, short enough to estimate."""
    affordable = min(round(2 * np.log(samples)), samples // (5 * outputs), 200 // outputs)
    return max(affordable, -(-order // outputs))


def _check_sizes(samples: int, outputs: int, order: int, horizon: int) -> None:
    if outputs * horizon > MAX_WINDOW:
        raise InputError(
            f"{outputs} outputs over {horizon} samples pass the limit of {MAX_WINDOW} values: "
            "take principal components first"
        )
    if order > outputs * horizon:
        raise InputError(f"order {order} needs a horizon of at least {-(-order // outputs)}")
    if samples < (needed := 2 * horizon + order + 2):
        raise InputError(f"too short: {samples} samples, and order {order} needs {needed}")


def _shrunk_whitener(windows: Doubles) -> Doubles:
    """Whiten only as far as the sample can tell: with few rows, full whitening fits the noise."""
    rows, size = windows.shape
    root = np.linalg.cholesky((windows.T @ windows + size * np.eye(size)) / rows)
    inverse: Doubles = lapack.dtrtri(root, lower=True)[0]
    return inverse
