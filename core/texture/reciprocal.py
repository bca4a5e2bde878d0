"""Stationary reciprocal processes on a ring, sections III and IV.

    sum over k from -v to v of M_k z(t - k) = e(t),    M_-k = M_k'        (IV.4)
    x(t) = sum over d of taps[d] z(t - d)

With one lag this is (III.2), with M = M_0 and F = -M_1'. A process x of full rank is its own z;
otherwise some of its components are delayed copies of a smaller z.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from scipy.special import chdtri

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.dynamics.algebra import whitener
from kinopsis.core.dynamics.reduction import checked_signal
from kinopsis.core.errors import InputError
from kinopsis.core.texture.band_extension import Line, extend_band, ring
from kinopsis.core.texture.circulant import NotPositive, cyclic_lags

MAX_CHOSEN_LAGS = 12
_EXACT = 1e-9  # a share of variance that only rounding leaves
_DITHER = 1e-3
_ENDLESS = 2048  # a longer ring is as good as a line


@dataclass(frozen=True, eq=False)
class ReciprocalProcess:
    potentials: Doubles  # M_0..M_v, (v + 1, r, r)
    lags: Doubles  # the sample lags of z that they were fitted to, E z(t + k) z(t)'
    indices: Ints  # v_j, the reach of each component of z
    taps: Doubles  # (delays, n, r)
    length: int

    def covariances(self) -> Doubles:
        """Return the model's own lags of z."""
        return ring(self.length, len(self.lags) - 1).covariances(self.potentials)

    def misfit(self) -> float:
        """Return the largest gap between model and sample lags in the band, as a correlation."""
        spread = np.sqrt(np.diag(self.lags[0]))
        gaps = Line(self.lags, self.indices).free * (self.covariances() - self.lags)
        return float(np.abs(gaps / np.outer(spread, spread)).max())

    def log_likelihood(self, z: Doubles) -> float:
        """Return the log density of one (length, r) of z, (IV.3)."""
        lags = cyclic_lags(z[None], np.arange(len(self.lags))[:, None])
        potentials = self._potentials_at(len(z))
        return len(z) * ring(len(z), len(lags) - 1).log_likelihood(potentials, lags)

    def conjugate(self, z: Doubles) -> Doubles:
        """Return e of (IV.4): the part of each z(t) that all the others leave open, times M_0."""
        precision = ring(len(z), len(self.lags) - 1).precision(self._potentials_at(len(z)))
        return np.fft.irfft(np.einsum("wij,wj->wi", precision, np.fft.rfft(z, axis=0)), len(z), 0)

    def sample(self, length: int | None = None, seed: int = 0) -> Doubles:
        """Return (length, n) of a new x, whose last row leads on to its first."""
        length = self.length if length is None else length
        if length < 1:
            raise InputError(f"the length must be at least 1, not {length}")
        z = ring(length, len(self.lags) - 1).sample(self._potentials_at(length), seed)
        return _delayed(z[None], len(self.taps)) @ np.concatenate(self.taps.transpose(0, 2, 1))

    def _potentials_at(self, length: int) -> Doubles:
        """Potentials that are positive on one ring need not be so on another; a line's are.

        A short ring's frequencies can miss a narrow peak of the line's spectrum, or sit on it.
        So the spectrum is blurred, by a window on the lags, until the ring has the right variances.
        """
        if length == self.length:
            return self.potentials
        lattice, delays = ring(min(length, _ENDLESS), len(self.lags) - 1), np.arange(len(self.lags))
        for blur in (0, *2.0 ** np.arange(-2, 16) / lattice.shape[0]):
            window = np.exp(-((blur * delays) ** 2) / 2)[:, None, None]
            potentials = Line(self.lags * window, self.indices).potentials
            ratios = np.diag(lattice.covariances(potentials)[0]) / np.diag(self.lags[0])
            if np.abs(ratios - 1).mean() < 0.05:
                break
        return potentials


def fit_reciprocal(
    samples: ArrayLike, lags: int | Sequence[int] | None = 1, endless: bool = False
) -> ReciprocalProcess:
    """Fit by maximum likelihood to a zero-mean (length, n), or several as (samples, length, n).

    `lags` is one number, one for each component, or None to choose each from the data.
    `endless` fits a line instead of the ring, in closed form, which is all that other lengths need.
    """
    x = np.array(samples, np.float64)
    x = x.reshape(-1, *x.shape[-2:]) if x.ndim > 1 else x.reshape(1, -1, 1)
    checked_signal(x.transpose(1, 0, 2))
    z, taps = full_rank_part(x)
    indices = choose_indices(z) if lags is None else _checked_indices(lags, x, z, len(taps) - 1)
    covariances = cyclic_lags(z, np.arange(indices.max() + 1)[:, None])
    window = _delayed(z / np.sqrt(np.diag(covariances[0])), len(covariances))
    window = window[:, (np.arange(len(covariances))[:, None] <= indices).ravel()]

    def extended() -> ReciprocalProcess:
        if endless:
            potentials, length = Line(covariances, indices).potentials, _ENDLESS
        else:
            potentials, length = extend_band(covariances, x.shape[1], indices), x.shape[1]
        return ReciprocalProcess(potentials, covariances, indices, taps, length)

    if np.linalg.eigvalsh(window.T @ window / len(window))[0] > 1e-6:
        with suppress(NotPositive):
            return extended()
    # A pattern that repeats exactly has no density, until a trace of noise is added.
    covariances[0] += _DITHER * np.diag(np.diag(covariances[0]))
    return extended()


def full_rank_part(x: Doubles) -> tuple[Doubles, Doubles]:
    """Return z and the taps that make x of it, leaving out what is a copy or a delayed copy."""
    z, delays = x, 1
    if (white := _whitener(x)).shape[1] < x.shape[2]:
        z = x @ white
    while 2 * z.shape[2] < x.shape[0] * x.shape[1]:
        white = z @ _whitener(z)
        late, correlations, early = np.linalg.svd(cyclic_lags(white, np.array([[1]]))[0])
        copied = correlations > 1 - _EXACT  # late' z(t) = early z(t - 1)
        late, early = late[:, copied].T, early[copied]
        kept = np.hstack([early.T, null_space(np.vstack([late, early]), 1e-4)])
        if kept.shape[1] == z.shape[2]:
            break
        z, delays = white @ kept, delays + 1
    if z is x:
        return x, np.eye(x.shape[2])[None]
    taps = np.linalg.lstsq(_delayed(z, delays), x.reshape(-1, x.shape[2]), rcond=1e-7)[0]
    return z, taps.astype(np.float64).reshape(delays, z.shape[2], -1).transpose(0, 2, 1)


def choose_indices(z: Doubles) -> Ints:
    """Estimate the structural indices: how far back each component still helps to predict z."""
    n, rows = z.shape[2], z.shape[0] * z.shape[1]
    most = max(1, min(MAX_CHOSEN_LAGS, z.shape[1] // 4, rows // (3 * n)))
    now, past = np.hsplit(_delayed(z, most + 1), [n])
    indices, moments, overlaps = np.full(n, most), past.T @ past, past.T @ now
    # From the furthest lag inward, drop each component's last lag while Wald's test allows.
    for lag in range(most, 1, -1):
        used = (np.arange(1, most + 1)[:, None] <= indices).ravel()
        if (freedom := rows - used.sum() - n) < n:
            indices[indices == lag] -= 1
            continue
        inverse = np.linalg.pinv(moments[np.ix_(used, used)], hermitian=True)
        gains = inverse @ overlaps[used]
        residuals = now - past[:, used] @ gains
        wald = np.sum((gains @ whitener(residuals.T @ residuals)) ** 2, axis=1) / np.diag(inverse)
        last = (np.cumsum(used) - 1)[(lag - 1) * n : lag * n]
        indices[(indices == lag) & (freedom * wald[last] < chdtri(n, 1e-4))] -= 1
    return indices


def _checked_indices(lags: int | Sequence[int], x: Doubles, z: Doubles, delays: int) -> Ints:
    indices = np.array(lags, np.int64, ndmin=1)
    if len(indices) not in (1, x.shape[2]) or indices.min() < 0:
        raise InputError(f"give one number of lags from 0 up, or {x.shape[2]}: not {lags}")
    if z is not x:  # the components of z are others, and the delays moved into its lags
        indices = indices.max() + delays
    indices = np.broadcast_to(indices, z.shape[2]).copy()
    if 2 * indices.max() >= x.shape[1] or np.sum(indices + 1) >= x.shape[0] * x.shape[1]:
        raise InputError(
            f"too short: {x.shape[1]} rows cannot fix {indices.max()} lags "
            f"of {z.shape[2]} components"
        )
    return indices


def _delayed(z: Doubles, count: int) -> Doubles:
    """Return the rows z(t), z(t - 1), ... side by side, round each ring."""
    copies = np.concatenate([np.roll(z, delay, axis=1) for delay in range(count)], axis=2)
    return copies.reshape(-1, copies.shape[2])


def _whitener(z: Doubles) -> Doubles:
    return whitener(cyclic_lags(z, np.array([[0]]))[0])
