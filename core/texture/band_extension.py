"""Block-circulant band extension, section IV: from lags R_0..R_v to the potentials M_0..M_v.

On an endless line the answer has a closed form, that of Yule and Walker. A ring differs from it
only by the correlation that reaches all the way round, so the line gives Newton's method both its
start and its preconditioner, and a texture of short memory needs no step at all.
"""

import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.texture.circulant import Circulant, NotPositive, Spectrum


def ring(length: int, lags: int) -> Circulant:
    return Circulant((length,), np.arange(lags + 1)[:, None])


def extend_band(lags: Doubles, length: int, indices: Ints | None = None) -> Doubles:
    """Return the banded inverse of the circulant of this length that has these (v+1, n, n) lags.

    With `indices`, component j acts over only `indices[j]` sites: column j of M_k is zero beyond.
    Raises `NotPositive` where no such circulant exists.
    """
    spread = np.sqrt(np.diag(lags[0]))
    units = np.outer(spread, spread)
    line, lattice = Line(lags / units, indices), ring(length, len(lags) - 1)

    def solve(spectrum: Spectrum, misfit: Doubles) -> Doubles:
        """Conjugate gradients, since the Hessian has too many entries to write down."""
        step, residual = np.zeros(misfit.shape), misfit
        direction = line.inverse_hessian(residual)
        size = lattice.inner(residual, direction)
        goal = size * np.clip(size, 1e-8, 0.01)
        for _ in range(100):
            change = lattice.precision(direction)
            bent = line.free * lattice.lags(spectrum @ change @ spectrum)
            stride = size / lattice.inner(direction, bent)
            step, residual = step + stride * direction, residual - stride * bent
            conditioned = line.inverse_hessian(residual)
            previous, size = size, lattice.inner(residual, conditioned)
            if size < goal:
                break
            direction = conditioned + size / previous * direction
        return step

    potentials: Doubles = lattice.fit(lags / units, line.potentials, solve, line.free) / units
    return potentials


class Line:
    """The band extension on an endless line. Its potentials are positive on every ring.

    With G the covariance of z(t) and the earlier values that it depends on, and G_p that of the
    earlier values alone, the inverse covariance is the sum over t of inv(G) - inv(G_p).
    """

    def __init__(self, lags: Doubles, indices: Ints | None = None) -> None:
        self._shape = count, n, _ = lags.shape
        reach = np.full(n, count - 1) if indices is None else indices
        delays, components = np.nonzero(np.arange(count)[:, None] <= reach)
        later, earlier = np.meshgrid(delays, delays, indexing="ij")
        rows, columns = np.meshgrid(components, components, indexing="ij")
        self._above = later <= earlier
        entries = np.ravel_multi_index((np.abs(earlier - later), rows, columns), lags.shape)
        self._entries = np.where(self._above, entries, entries.T)
        self.free = (self._fold(np.ones(entries.shape)) > 0).astype(float)

        joint = lags.ravel()[self._entries]
        if np.linalg.eigvalsh(joint)[0] <= 0:
            raise NotPositive("these lags are those of no process of full rank")
        self._joint = np.linalg.inv(joint)
        self._past = np.pad(np.linalg.inv(joint[n:, n:]), (n, 0))
        self.potentials = self._fold(self._joint - self._past)

    def inverse_hessian(self, misfit: Doubles) -> Doubles:
        """Return the change of potentials that takes this misfit out of the lags."""
        change = misfit.ravel()[self._entries]
        return self._fold(self._joint @ change @ self._joint - self._past @ change @ self._past)

    def _fold(self, matrix: Doubles) -> Doubles:
        """Sum a matrix over the values of one window into blocks by lag."""
        entries, values = self._entries[self._above], ((matrix + matrix.T) / 2)[self._above]
        sums = np.bincount(entries, values, int(np.prod(self._shape)))
        return np.asarray(sums, np.float64).reshape(self._shape)
