"""A periodic plus a stochastic part, section VI-A (Bissacco, Chiuso and Soatto):

    z(t) = C_d A_d^t x_d(0) + z_s(t),    A_d orthogonal

No input reaches the periodic states, so a synthesised cycle keeps its size for ever.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import nearest_orthogonal, whitener
from kinopsis.core.dynamics.reduction import checked_signal
from kinopsis.core.dynamics.subspace import StateSequence, estimate_states, identify_subspace
from kinopsis.core.dynamics.system import LinearSystem

_COHERENT_SHARE = 0.6  # of a mode's energy, that one sinusoid must hold for it to be periodic


def fit_periodic(
    signal: ArrayLike,
    order: int | None = None,
    fit_stochastic: Callable[[Doubles, int | None], LinearSystem] = identify_subspace,
) -> LinearSystem:
    """Fit (VI.13). `order` counts both parts; the result's `periodic` is the first one's size."""
    series = checked_signal(signal).astype(np.float64)
    states = estimate_states(series, order)  # step 1
    x_d, C_d = _periodic_states(states)  # step 2
    if x_d.size == 0:
        return fit_stochastic(series, order)
    A_d = _tune_frequencies(procrustes(x_d), series)
    x_d0 = initial_state(A_d, C_d, series)  # step 3
    remainder = series - _free_responses(A_d, C_d, len(series)) @ x_d0
    rest = fit_stochastic(remainder, order and max(1, order - len(A_d)))  # step 4
    return LinearSystem(
        A=block_diag(A_d, rest.A),
        B=np.pad(rest.B, ((len(A_d), 0), (0, 0))),
        C=np.hstack([C_d, rest.C]),
        D=rest.D,
        x0=np.concatenate([x_d0, rest.x0]),
        mean=rest.mean,
        periodic=len(A_d),
        quantiles=rest.quantiles,
    )


def procrustes(states: Doubles) -> Doubles:
    """Return the orthogonal A that best maps each row of `states` to the next."""
    return nearest_orthogonal(states[1:].T @ states[:-1])


def initial_state(A: Doubles, C: Doubles, signal: Doubles) -> Doubles:
    """Return the x(0) for which C A^t x(0), plus a constant, is nearest to the signal."""
    responses = _free_responses(A, C, len(signal))
    design = (responses - responses.mean(axis=0)).reshape(-1, len(A))
    state: Doubles = np.linalg.lstsq(design.T @ design, design.T @ signal.ravel(), rcond=None)[0]
    return state


def _free_responses(A: Doubles, C: Doubles, samples: int) -> Doubles:
    """Return C A^t for each t, as (samples, outputs, order)."""
    responses = C[None]
    while len(responses) < samples:
        responses, A = np.concatenate([responses, responses @ A]), A @ A
    return responses[:samples]


def _periodic_states(states: StateSequence) -> tuple[Doubles, Doubles]:
    """Return the modes that lie near the unit circle and that no input moves, and their C."""
    x, samples = states.from_past, len(states.outputs)
    poles, modes = np.linalg.eig(states.next_from_future.T @ x / samples)
    to_modes = np.linalg.pinv(modes)
    courses = x @ to_modes.T
    peaks = (np.abs(np.fft.fft(courses, 4 * samples, axis=0)) ** 2).max(axis=0) / samples
    near_circle = np.abs(poles) > 1 - 1.5 / np.sqrt(samples)
    unreached = peaks > _COHERENT_SHARE * np.sum(np.abs(courses) ** 2, axis=0)
    repeats = np.abs(np.angle(poles)) * samples > 2 * np.pi  # or it is a drift, not a cycle
    chosen = near_circle & unreached & repeats
    projector = (modes[:, chosen] @ to_modes[chosen]).real
    white = whitener(projector @ projector.T)
    return x @ projector.T @ white, states.outputs.T @ x / samples @ np.linalg.pinv(white.T)


def _tune_frequencies(A: Doubles, signal: Doubles) -> Doubles:
    """Fit the frequencies to the whole signal: over many cycles a small error is a large phase."""
    poles, modes = np.linalg.eig(A)
    turning = poles.imag > 1e-9
    if not turning.any():
        return A
    planes, times = modes[:, turning], np.arange(len(signal))
    centred = signal - signal.mean(axis=0)

    def misfit(angles: Doubles) -> Doubles:
        phases = np.outer(times, angles)
        waves = np.column_stack([np.cos(phases), np.sin(phases), np.ones(len(times))])
        return np.ravel(centred - waves @ np.linalg.lstsq(waves, centred, rcond=None)[0])

    start, reach = np.angle(poles[turning]), np.pi / len(signal)
    angles = least_squares(misfit, start, bounds=(start - reach, start + reach), max_nfev=6).x
    turn = (planes * (np.exp(1j * angles) - poles[turning])) @ planes.conj().T
    return nearest_orthogonal(A + 2 * turn.real)
