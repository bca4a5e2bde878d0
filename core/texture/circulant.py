"""Stationary Gaussian vector fields on a ring or a torus, and their maximum likelihood.

The inverse covariance is block-circulant, with block M_k between sites t + d_k and t for a few
offsets d_k (d_0 = 0) and zero elsewhere. The DFT splits it into one small matrix per frequency,

    Lambda(w) = M_0 + sum_k M_k exp(-i w d_k) + M_k' exp(i w d_k),

and the negative log-likelihood of a site, (IV.3), is convex in the M_k:

    trace(M_0 R_0) + 2 sum_k trace(M_k' R_k) - mean_w log det Lambda(w).

At its minimum the model's lags E z(t + d_k) z(t)' equal the sample lags R_k (Dempster's
covariance selection; Carli, Ferrante, Pavon and Picci, arXiv 1107.2465).
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.linalg import lapack

from kinopsis.core.arrays import Doubles, Ints

Spectrum = NDArray[np.complex128]  # (frequencies, n, n), over the half that a real DFT keeps
NewtonStep = Callable[[Spectrum, Doubles], Doubles]

TOLERANCE = 1e-7  # on the lags, of a field with unit variances
_BLOCK = 2**18  # entries of a spectrum that sampling holds at a time


class NotPositive(ArithmeticError):
    """No covariance on this lattice has these potentials, or these lags."""


def cyclic_lags(fields: Doubles, offsets: Ints) -> Doubles:
    """Return R_k of (samples, *lattice, n). They wrap round, so a circulant always has them."""
    axes, sites = tuple(range(1, fields.ndim - 1)), fields.reshape(-1, fields.shape[-1])
    shifted = (np.roll(fields, tuple(-offset), axes).reshape(sites.shape) for offset in offsets)
    return np.array([ahead.T @ sites for ahead in shifted]) / len(sites)


class Circulant:
    def __init__(self, shape: tuple[int, ...], offsets: Ints) -> None:
        self.shape = shape
        axes = [*map(np.fft.fftfreq, shape[:-1]), np.fft.rfftfreq(shape[-1])]
        cycles = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(shape))
        self.phases = np.exp(2j * np.pi * (cycles @ offsets.T))  # (frequencies, offsets)
        self.shares = np.where(cycles[:, -1] % 0.5 == 0, 1, 2) / np.prod(shape)
        self.counts = np.where(offsets.any(axis=1), 2.0, 1.0)  # M_k stands twice in Lambda

    def precision(self, potentials: Doubles, frequencies: slice = np.s_[:]) -> Spectrum:
        half = self.phases[frequencies].conj() * self.counts / 2
        both = np.concatenate([potentials, potentials.transpose(0, 2, 1)])
        return np.tensordot(np.hstack([half, half.conj()]), both, 1)

    def lags(self, spectrum: Spectrum) -> Doubles:
        return np.tensordot(self.phases.T * self.shares, spectrum, 1).real

    def covariances(self, potentials: Doubles) -> Doubles:
        return self.lags(_invert(self.precision(potentials))[0])

    def log_likelihood(self, potentials: Doubles, lags: Doubles) -> float:
        """Return (IV.3): the log density, for each site, of samples that have these lags."""
        return -(self._cost(potentials, lags)[0] + len(lags[0]) * math.log(2 * math.pi)) / 2

    def inner(self, first: Doubles, second: Doubles) -> float:
        return float(np.einsum("k,kij,kij", self.counts, first, second))

    def fit(
        self, lags: Doubles, start: Doubles, solve: NewtonStep, free: Doubles | float = 1.0
    ) -> Doubles:
        """Return the potentials of most likelihood, by damped Newton steps from a positive start.

        `solve(spectrum, misfit)` divides by the Hessian. `free` is 0 where M_k is held at zero.
        """
        potentials, size, error = start, 1.0, np.inf
        cost, spectrum = self._cost(start, lags)
        for _ in range(80):
            misfit = free * (self.lags(spectrum) - lags)
            # Go on to the limit of rounding, where the steps stop gaining.
            previous, error = error, np.abs(misfit).max()
            if error < 1e-13 or previous / 2 < error < TOLERANCE:
                return potentials
            if self.inner(potentials, lags) <= 0:
                break  # two positive matrices have a positive product
            step = solve(spectrum, misfit)
            descent, size = self.inner(step, misfit), min(1.0, 4 * size)
            if descent < -1e-12:
                break  # rounding has swamped the Hessian
            # A step that all but leaves the positive matrices takes many more to undo.
            ceiling = 4 * np.einsum("wii->w", spectrum.real)
            while size > 1e-12:
                try:
                    trial, spectrum = self._cost(potentials + size * step, lags)
                    gains = trial <= cost - 0.1 * size * descent or descent < 1e-9
                    if gains and (np.einsum("wii->w", spectrum.real) < ceiling).all():
                        break
                except NotPositive:
                    pass
                size /= 2
            else:
                break
            potentials, cost = potentials + size * step, trial
        raise NotPositive(f"no covariance of size {self.shape} has these lags")

    def sample(self, potentials: Doubles, seed: int) -> Doubles:
        """Return (*shape, n), drawn from the field."""
        n, axes = potentials.shape[1], range(len(self.shape))
        step = max(1, _BLOCK // n**2)
        for lowest in np.s_[:step], np.s_[-step:]:  # which fail first: spare the noise
            self._roots(potentials, lowest)
        noise = fft.rfftn(np.random.default_rng(seed).normal(size=(*self.shape, n)), axes=axes)
        field = noise.reshape(-1, n)
        for start in range(0, len(field), step):
            part = field[start : start + step]
            roots = self._roots(potentials, np.s_[start : start + step])
            for i in reversed(range(n)):  # solve root^H field = noise at every frequency
                part[:, i] /= roots[:, i, i].real
                part[:, :i] -= roots[:, i, :i].conj() * part[:, i, None]
        return np.asarray(fft.irfftn(field.reshape(noise.shape), self.shape, axes))

    def _roots(self, potentials: Doubles, frequencies: slice) -> Spectrum:
        try:
            return np.asarray(np.linalg.cholesky(self.precision(potentials, frequencies)))
        except np.linalg.LinAlgError:
            raise NotPositive(f"the potentials are not positive at size {self.shape}") from None

    def _cost(self, potentials: Doubles, lags: Doubles) -> tuple[float, Spectrum]:
        spectrum, log_determinants = _invert(self.precision(potentials))
        return self.inner(potentials, lags) - float(self.shares @ log_determinants), spectrum


def _invert(matrices: Spectrum) -> tuple[Spectrum, Doubles]:
    """Return the inverses and log determinants of positive matrices, which it overwrites."""
    count, n, _ = matrices.shape
    pivots = np.empty((n, count))
    if n > 6:
        for i, matrix in enumerate(matrices):
            root, failed = lapack.zpotrf(matrix.T, lower=True, overwrite_a=True)
            if failed:
                raise NotPositive
            pivots[:, i] = root.diagonal().real ** 2
            half = lapack.zpotri(root, lower=True, overwrite_c=True)[0]
            matrix[:] = half.T + half.conj()
            matrix.flat[:: n + 1] /= 2
        return matrices, np.log(pivots).sum(axis=0)
    # A call for each of many tiny matrices is slow: eliminate in all of them at once.
    entries = np.ascontiguousarray(matrices.transpose(1, 2, 0))
    for i, row in enumerate(entries):
        pivots[i] = row[i].real
        if not pivots[i].min() > 0:
            raise NotPositive
        row[i] = 1
        row *= 1 / pivots[i]
        for other in (*entries[:i], *entries[i + 1 :]):
            factor, other[i] = other[i].copy(), 0
            other -= factor * row
    return entries.transpose(2, 0, 1), np.log(pivots).sum(axis=0)
