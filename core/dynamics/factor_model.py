"""The dynamic factor model, (V.1) and steps 1 to 4 of section VI:

    y(t) = mean + L f(t) + v(t),    f(t) = C x(t),    x(t+1) = A x(t) + B w(t)

with m outputs, p factors f, n states x and r inputs w. The noise v is white, and each output has
its own variance of it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import MAX_RADIUS, power_sum, spectral_radius, whitener
from kinopsis.core.dynamics.realization import (
    CovarianceModel,
    diagonalizing_covariance,
    split_noise,
)
from kinopsis.core.dynamics.reduction import (
    Reduction,
    Signal,
    centred_blocks,
    checked_count,
    checked_signal,
    principal_components,
)
from kinopsis.core.dynamics.subspace import (
    StateSequence,
    count_correlations,
    estimate_states,
    stacked,
)
from kinopsis.core.dynamics.system import LinearSystem

MAX_FACTORS = 50  # when their number is chosen automatically
_LAGS = 2  # one alone misses a factor that turns by a right angle each sample
_JACKKNIFE_BLOCKS = 8
_SAMPLES_PER_STATE = 20  # with fewer, no eigenvalue stands clear of its error
_KEPT_VARIANCE = 0.85


@dataclass(frozen=True, eq=False)
class FactorModel:
    reduction: Reduction  # the mean, L, and the scores z: f plus white noise
    factors: LinearSystem  # of f
    reduced_noise: Doubles  # the covariance of z - f, (p, p)
    noise: Doubles  # the variance of v, (m,)

    @property
    def dimensions(self) -> tuple[int, int, int]:
        """The numbers of factors, states and inputs: p, n and r."""
        return len(self.factors.C), self.factors.order, self.factors.B.shape[1]


def fit_factor_model(
    signal: ArrayLike,
    factors: int | None = None,
    order: int | None = None,
    inputs: int | None = None,
) -> FactorModel:
    """Fit the model. Each dimension that is left out is as large as the data can show."""
    checked_count("the number of inputs", inputs)
    series = checked_signal(signal)
    mean = series.mean(axis=0, dtype=np.float64)
    loadings = lagged_loadings(series, factors)  # step 1
    scores, noise, leverage = _weighted_scores(series, mean, loadings)  # step 2
    states = estimate_states(scores, order)  # step 3
    model = covariance_model(states)
    P = diagonalizing_covariance(model)
    B, D, reduced_noise = split_noise(model, P, inputs or _count_inputs(states, model, P))  # step 4
    # An output that is nearly a factor by itself leaves no residual to measure its noise by.
    alone = leverage > 0.9
    noise[alone] = np.sum(loadings[alone] @ reduced_noise * loadings[alone], axis=1)
    system = LinearSystem(model.A, B, model.C, D, states.x0, states.mean)
    # A short record can give the factors more variance than the scores that they are a part of.
    excess = np.sqrt(max(1, np.trace(system.covariance()) / np.trace(model.S0)))
    system = replace(system, B=B / excess, D=D / excess)
    return FactorModel(Reduction(mean, loadings, scores), system, reduced_noise, noise)


def lagged_loadings(signal: ArrayLike, factors: int | None = None) -> Signal:
    """Estimate L from the covariances at lags above 0, (VI.3), which white noise does not reach."""
    checked_count("the number of factors", factors)
    series = checked_signal(signal)
    # At unit variance no noisy output can swamp the sample covariances.
    spread = np.sqrt(_variances(series, series.mean(axis=0, dtype=np.float64)))
    spread = spread.astype(np.result_type(series.dtype, np.float32))
    standard = principal_components(series / spread)
    z = standard.scores
    if factors is None:
        leading = z[:, : max(1, min(MAX_FACTORS, len(z) // 6))]
        factors = max(1, count_correlations(leading[_LAGS:], stacked(leading, _LAGS)[:-1]))
    lagged = np.hstack([z[lag:].T @ z[:-lag] for lag in range(1, _LAGS + 1)])
    span = np.linalg.svd(lagged, full_matrices=False)[0][:, :factors]
    span = spread[:, None] * (standard.loadings @ span.astype(spread.dtype))
    loadings: Signal = span @ whitener((span.T @ span).astype(float))[:, ::-1].astype(span.dtype)
    return loadings


def covariance_model(states: StateSequence) -> CovarianceModel:
    """Return A, C, Cbar and S0. The state from the past is the instrument for the noisy one."""
    x, z = states.from_past, states.outputs
    inverse = np.linalg.pinv(states.from_future.T @ x)
    A = states.next_from_future.T @ x @ inverse
    A *= MAX_RADIUS / max(MAX_RADIUS, spectral_radius(A))
    Cbar = z.T @ states.next_from_future / len(z)
    return CovarianceModel(A, z.T @ x @ inverse, Cbar, z.T @ z / len(z))


def _count_inputs(states: StateSequence, model: CovarianceModel, P: Doubles) -> int:
    """Count the eigenvalues of P - A P A' that stand clear of their jackknife error.

    In a short record few do. Even so, the inputs kept must make most of the factors' variance.
    """
    variances, axes = np.linalg.eigh(P - model.A @ P @ model.A.T)
    gramian = power_sum(model.A.T, model.C.T @ model.C, model.A)
    made = np.cumsum((variances.clip(0) * np.sum(gramian @ axes * axes, axis=0))[::-1])
    most = min(len(model.C), len(P))
    least = min(most, 1 + int(np.searchsorted(made, _KEPT_VARIANCE * made[-1])))
    if least == most or len(states.outputs) < _SAMPLES_PER_STATE * len(P):
        return least
    errors = axes.T @ _jackknife_errors(states) @ axes
    for inputs in range(least, most):
        rest = len(P) - inputs
        sizes = np.linalg.norm(errors[:, :rest, :rest], 2, axis=(1, 2))
        if variances[rest - 1] < 3 * np.sqrt(np.mean(sizes**2)):
            return inputs
    return most


def _jackknife_errors(states: StateSequence) -> Doubles:
    """Return draws of the error in P - A P A', one for each block of the samples."""
    samples, replicates = np.arange(len(states.outputs)), []
    for block in np.array_split(samples, _JACKKNIFE_BLOCKS):
        # The block keeps half its weight: a slow mode may live in it alone.
        model = covariance_model(_rows(states, np.append(samples, np.delete(samples, block))))
        P = diagonalizing_covariance(model)
        replicates.append(P - model.A @ P @ model.A.T)
    inflation = (2 * _JACKKNIFE_BLOCKS - 1) / np.sqrt(_JACKKNIFE_BLOCKS - 1)
    errors: Doubles = (replicates - np.mean(replicates, axis=0)) * inflation
    return errors


def _rows(states: StateSequence, rows: Signal) -> StateSequence:
    return replace(
        states,
        from_past=states.from_past[rows],
        from_future=states.from_future[rows],
        next_from_future=states.next_from_future[rows],
        outputs=states.outputs[rows],
    )


def _weighted_scores(series: Signal, mean: Doubles, L: Signal) -> tuple[Doubles, Doubles, Doubles]:
    """Return z, each output's noise, and the share of z that rests on each output.

    This is (VI.4) with each output weighted against its noise. The two agree where the noise is
    equal; otherwise L' y would carry the loudest outputs' noise into every factor.
    """
    variances = noise = _variances(series, mean)
    leverage = np.zeros(len(L))
    for _ in range(30):
        weighted = L / noise[:, None].astype(L.dtype)
        readout = weighted @ np.linalg.inv((L.T @ weighted).astype(float)).astype(L.dtype)
        scores = np.zeros((L.shape[1], len(series)), L.dtype)
        for part, block in centred_blocks(series, mean):
            scores += readout[part].T @ block
        residuals = [
            np.mean((block - L[part] @ scores) ** 2, axis=1)
            for part, block in centred_blocks(series, mean)
        ]
        previous, leverage = leverage, np.einsum("ij,ij->i", L, readout)
        noise = np.maximum(np.concatenate(residuals) / (1 - leverage).clip(0.1), 1e-5 * variances)
        if np.abs(leverage - previous).max() < 0.01 * leverage.max():
            break
    return scores.T.astype(float), noise, leverage


def _variances(series: Signal, mean: Doubles) -> Doubles:
    """Return each output's variance, with a floor so that constant ones can be divided by it."""
    blocks = centred_blocks(series, mean)
    variances = np.concatenate([np.mean(block**2, axis=1, dtype=float) for _, block in blocks])
    return variances.clip(1e-4 * np.median(variances[variances > 0]))
