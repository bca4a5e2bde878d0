"""The Gauss-Markov field with four neighbours, section III, on a torus:

    M x(k, h) = F_down x(k+1, h) + F_down' x(k-1, h) + F_right x(k, h+1) + F_right' x(k, h-1) + e

Dividing by M gives the paper's four matrices F, and its conjugate process d.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.reduction import checked_signal
from kinopsis.core.errors import InputError
from kinopsis.core.texture.circulant import Circulant, NotPositive, Spectrum, cyclic_lags

OFFSETS = np.array([[0, 0], [1, 0], [0, 1]])
_DITHER = 1e-2
_MAX_SIDE = 512  # of a grey fit's torus; a larger field gives only its lags


@dataclass(frozen=True, eq=False)
class GaussMarkovField:
    potentials: Doubles  # M, -F_down' and -F_right', (3, n, n)
    lags: Doubles  # the sample lags at `OFFSETS` that they were fitted to
    shape: tuple[int, int]  # of the torus

    def covariances(self) -> Doubles:
        """Return the model's lags at `OFFSETS`."""
        return Circulant(self.shape, OFFSETS).covariances(self.potentials)

    def sample(self, shape: tuple[int, int] | None = None, seed: int = 0) -> Doubles:
        """Return (height, width, n) of a new field, whose opposite edges meet."""
        torus, potentials = Circulant(shape or self.shape, OFFSETS), self.potentials.copy()
        # A frequency of a new size may fall where the fitted one had none, and not be positive.
        for stiffening in 10.0 ** np.arange(-6, 1):
            try:
                return torus.sample(potentials, seed)
            except NotPositive:
                potentials[0] *= 1 + stiffening
        return torus.sample(potentials, seed)


def fit_gauss_markov(field: ArrayLike) -> GaussMarkovField:
    """Fit by maximum likelihood to a zero-mean (height, width) or (height, width, n)."""
    x = np.atleast_3d(np.array(field, np.float64))
    if min(x.shape[:2]) < 8:
        raise InputError(f"too small: {x.shape[1]}x{x.shape[0]}, and a field needs 8x8")
    checked_signal(x.reshape(-1, x.shape[2]))
    sampled = cyclic_lags(x[None], OFFSETS)
    variances, axes = np.linalg.eigh(sampled[0])
    if variances[0] < 1e-12 * variances[-1]:
        raise InputError("the field's components depend on each other: leave one out")
    white = axes / np.sqrt(variances)
    lags = white.T @ sampled @ white
    side = _MAX_SIDE // min(len(white), 4)
    shape = min(x.shape[0], side), min(x.shape[1], side)
    torus, potentials = Circulant(shape, OFFSETS), None
    if np.linalg.norm(lags[1:], 2, axis=(1, 2)).max() < 1 - 1e-7:
        with suppress(NotPositive):
            potentials = _fit_torus(torus, lags)
    if potentials is None:
        lags[1:] *= 1 - _DITHER  # perfect stripes and ramps have no density without some noise
        potentials = _fit_torus(torus, lags)
    return GaussMarkovField(white @ potentials @ white.T, sampled, shape)


def _fit_torus(torus: Circulant, lags: Doubles) -> Doubles:
    solve = partial(_newton_step, torus)
    start = np.zeros(lags.shape)
    for i in range(lags.shape[1]):  # each component alone is quick, and nearly right
        alone = np.s_[:, i : i + 1, i : i + 1]
        start[alone] = torus.fit(lags[alone], np.eye(3, 1)[..., None], solve)
    return torus.fit(lags, start, solve)


def _newton_step(torus: Circulant, spectrum: Spectrum, misfit: Doubles) -> Doubles:
    """Solve with the Hessian written out: a change dM moves the lags by those of S dLambda S."""
    count, n, _ = misfit.shape
    weighted = torus.phases.T * np.sqrt(torus.shares)
    terms = (weighted[:, None, None] * spectrum.transpose(1, 2, 0)).reshape(misfit.size, -1)
    real, imaginary = (part @ part.T for part in (terms.real.copy(), terms.imag.copy()))
    direct = np.einsum("kabldc->kadlbc", (real + imaginary).reshape(2 * misfit.shape))
    mirrored = np.einsum("kablcd->kadlcb", (real - imaginary).reshape(2 * misfit.shape))
    hessian = (direct + mirrored) * (torus.counts / 2)[:, None, None]
    # M_0 is symmetric: pin the part of the step that is not.
    same = np.eye(n * n).reshape(n, n, n, n)
    hessian[0, :, :, 0] += same - same.transpose(0, 1, 3, 2)
    step = np.linalg.solve(hessian.reshape(misfit.size, -1), misfit.ravel()).reshape(count, n, n)
    step[0] = (step[0] + step[0].T) / 2
    return step
