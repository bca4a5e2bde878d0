"""Non-Gaussian inputs and non-minimum phase, section VI-B.

A spectrum fixes a system only up to a rotation of its inputs, and up to mirroring any of its
zeros in the unit circle. All those systems turn the signal into white inputs, but only the true
one into independent inputs; any other mixes them, and a mixture is nearer to a Gaussian.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.fft import next_fast_len

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import nearest_orthogonal, power_sum, square_root
from kinopsis.core.dynamics.reduction import checked_signal
from kinopsis.core.dynamics.subspace import identify_subspace
from kinopsis.core.dynamics.system import LinearSystem

QUANTILE_LEVELS = 256
_EXHAUSTIVE_ZEROS = 5  # with more, the search mirrors one at a time


def fit_non_gaussian(signal: ArrayLike, order: int | None = None) -> LinearSystem:
    """Fit the spectrum, then choose its factor, the inputs and their distributions."""
    series = checked_signal(signal).astype(np.float64)
    factor = choose_spectral_factor(identify_subspace(series, order), series)
    inputs = recover_inputs(factor, series)
    rotation = independent_rotation(inputs)
    quantiles = input_quantiles(inputs @ rotation)
    return replace(factor, B=factor.B @ rotation, D=factor.D @ rotation, quantiles=quantiles)


def choose_spectral_factor(innovation: LinearSystem, signal: Doubles) -> LinearSystem:
    """Return the system of this spectrum whose inputs are furthest from Gaussian.

    A zero is mirrored only for a gain that chance does not explain, so that a Gaussian signal
    keeps the minimum phase.
    """
    # Mirroring a zero near the origin only delays the input; near the circle it does nothing.
    zeros = [z for z in system_zeros(innovation) if z.imag >= 0 and 0.1 < abs(z) < 0.99]
    price: float = 5 * np.sqrt(innovation.B.shape[1]) / len(signal)

    def merit(mirrored: frozenset[complex]) -> float:
        inputs = recover_inputs(mirror_zeros(innovation, list(mirrored)), signal)
        return non_gaussianity(inputs @ independent_rotation(inputs)) - price * len(mirrored)

    if len(zeros) <= _EXHAUSTIVE_ZEROS:
        subsets = (combinations(zeros, size) for size in range(len(zeros) + 1))
        best = max((frozenset(subset) for group in subsets for subset in group), key=merit)
    else:
        best, changed = frozenset(), True
        record = merit(best)
        while changed:
            changed = False
            for zero in zeros:
                if (trial := merit(best ^ {zero})) > record:
                    best, record, changed = best ^ {zero}, trial, True
    return mirror_zeros(innovation, list(best))


def system_zeros(system: LinearSystem) -> NDArray[np.complex128]:
    """Return the poles of the inverse system. D must have full column rank."""
    return np.linalg.eigvals(_inverse(system)[0]).astype(np.complex128)


def mirror_zeros(innovation: LinearSystem, zeros: list[complex]) -> LinearSystem:
    """Return the system of the same spectrum with these zeros, and their conjugates, at 1 / z.

    Each choice is one solution of (VI.7): the least P plus the inverse of the inverse system's
    observability Gramian on the chosen modes.
    """
    if not zeros:
        return innovation
    A, C = innovation.A, innovation.C
    inverse_A, inverse_C = _inverse(innovation)
    values, modes = np.linalg.eig(inverse_A)
    chosen = modes[:, sorted({int(np.abs(values - zero).argmin()) for zero in zeros})]
    span = np.hstack([chosen.real, chosen.imag[:, chosen.imag.any(axis=0)]])
    basis = np.linalg.qr(span)[0]
    within, seen = basis.T @ inverse_A @ basis, inverse_C @ basis
    extra = basis @ np.linalg.pinv(power_sum(within.T, seen.T @ seen, within)) @ basis.T

    gains, readouts = np.vstack([innovation.B, innovation.D]), np.vstack([A, C])
    noise = gains @ gains.T - readouts @ extra @ readouts.T
    noise[: len(A), : len(A)] += extra
    units = np.linalg.norm(gains, axis=1, keepdims=True).clip(1e-150)
    B, D = np.vsplit(units * square_root(noise / units / units.T, gains.shape[1]), [len(A)])
    return replace(innovation, B=B, D=D)


def recover_inputs(system: LinearSystem, signal: Doubles) -> Doubles:
    """Return the inputs that made the signal, standardised, less a few samples at either end.

    The inverse of a mirrored zero runs backward in time, so it is applied by the DFT.
    """
    inverse_A, inverse_C = _inverse(system)
    length = next_fast_len(len(signal) + 64, real=True)
    direct = np.fft.rfft(signal - system.mean, length, axis=0) @ np.linalg.pinv(system.D).T
    poles, modes = np.linalg.eig(inverse_A)
    circle = np.exp(2j * np.pi * np.fft.rfftfreq(length) + 1e-8)  # a zero may lie right on it
    states = direct @ (np.linalg.pinv(modes) @ system.B).T / np.subtract.outer(circle, poles)
    inputs = np.fft.irfft(direct + states @ (inverse_C @ modes).T, length, axis=0)
    edge = min(len(signal) // 10, 20)
    inputs = inputs[edge : len(signal) - edge]
    white: Doubles = np.sqrt(len(inputs)) * nearest_orthogonal(inputs - inputs.mean(axis=0))
    return white


def independent_rotation(inputs: Doubles) -> Doubles:
    """Return the rotation R that makes white `inputs @ R` most independent, by fixed points."""
    energies = np.sum(inputs**2, axis=1)
    rotation: Doubles = np.linalg.eigh((inputs.T * energies) @ inputs)[1]
    for _ in range(60):
        turned = inputs @ rotation
        squares = turned * turned
        skew, kurtosis = _cumulants(turned)
        slopes = skew * squares / 2 + kurtosis * turned * (squares - 3) / 6
        previous, rotation = rotation, nearest_orthogonal(inputs.T @ slopes)
        if np.abs(np.sum(previous * rotation, axis=0)).min() > 1 - 1e-6:
            break
    return rotation


def non_gaussianity(inputs: Doubles) -> float:
    """Sum the negentropies of standardised inputs, from their third and fourth cumulants."""
    skew, kurtosis = _cumulants(inputs)
    # The logarithm keeps one wild sample from outweighing all the others.
    return float(np.log1p(skew**2 / 12 + kurtosis**2 / 48).sum())


def input_quantiles(inputs: Doubles) -> Doubles:
    """Return (inputs, levels): the means of equally likely slices of each input, standardised."""
    ordered = np.sort(inputs, axis=0)
    ordered = np.repeat(ordered, -(-QUANTILE_LEVELS * 8 // len(ordered)), axis=0)
    slices = np.array([part.mean(axis=0) for part in np.array_split(ordered, QUANTILE_LEVELS)])
    quantiles: Doubles = ((slices - slices.mean(axis=0)) / slices.std(axis=0).clip(1e-12)).T
    return quantiles


def _cumulants(inputs: Doubles) -> tuple[Doubles, Doubles]:
    squares = inputs * inputs
    return np.mean(squares * inputs, axis=0), np.mean(squares * squares, axis=0) - 3


def _inverse(system: LinearSystem) -> tuple[Doubles, Doubles]:
    """Return A and C of the system that turns the output back into the input."""
    readout = -np.linalg.pinv(system.D) @ system.C
    return system.A + system.B @ readout, readout
