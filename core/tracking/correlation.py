"""A correlation filter that is trained on every past sample, and confined to the target.

The filter w minimises  E |w * x - y|^2 + |s w|^2,  where x is a window's features, y is a narrow
Gaussian, and the penalty s grows away from the target (Danelljan et al., 2015). The expectation
needs only the mean and the covariance of x at each frequency, so no sample is stored. ADMM
alternates between the two terms: the first is diagonal in frequency, and the second in space.
"""

import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.tracking import hermitian
from kinopsis.core.tracking.fourier import Fourier

LABEL_WIDTH = 0.115  # of the target's size
PENALTY, GROWTH = 0.8, 2.8  # at the target's centre, and its growth to the target's edge
COUPLING = 5.0  # ADMM's rho


class CorrelationFilter:
    def __init__(self, fourier: Fourier, channels: int, target: Doubles) -> None:
        """`target` is the width and height in cells."""
        self._fourier = fourier
        frequencies = fourier.frequencies
        variance = LABEL_WIDTH**2 * target.prod()
        label = 2 * np.pi * variance * np.exp(-variance / 2 * (frequencies**2).sum(axis=0))
        self._label = label.astype(np.float32)
        across, down = ((2 * np.arange(fourier.side) + 1 - fourier.side) / target[:, None]) ** 2
        penalty = PENALTY + GROWTH * (across + down[:, None])
        self._shrinkage = (COUPLING / (COUPLING + penalty**2)).astype(np.float32)
        self._covariance = np.zeros((channels, channels, len(label)), np.float32)
        self._mean, self.spectrum, self._dual = np.zeros((3, 2, channels, len(label)), np.float32)

    def learn(self, sample: Floats, offset: Doubles, rate: float) -> None:
        """Take in the spectrum of a window whose target is `offset` cells from its centre."""
        hermitian.blend_outer(self._covariance, sample, rate)
        phase = offset.astype(np.float32) @ self._fourier.frequencies
        hermitian.blend_turned(self._mean, sample, np.cos(phase), np.sin(phase), rate)

    def avoid(self, sample: Floats, rate: float) -> None:
        """Take in the spectrum of a window that should score 0 everywhere."""
        hermitian.blend_outer(self._covariance, sample, rate)
        self._mean *= np.float32(1 - rate)

    def solve(self, steps: int) -> tuple[Floats, Floats]:
        """Go on from the last solution, and return the weights and their spectrum."""
        factor = self._covariance.copy()
        hermitian.factorise(factor, COUPLING)
        for _ in range(steps):
            free = self._mean * self._label + np.float32(COUPLING) * (self.spectrum - self._dual)
            hermitian.solve(factor, free)
            free += self._dual
            weights = self._shrinkage * self._fourier.inverse(free)
            self.spectrum = self._fourier.forward(weights)
            self._dual = free - self.spectrum
        return weights, self.spectrum


def correlate(fourier: Fourier, template: Floats, sample: Floats) -> Floats:
    """From two spectra to the response at every half cell, summed over the channels."""
    product = np.zeros((2, 1, sample.shape[2]), np.float32)
    hermitian.inner(template, sample, product)
    return np.asarray(fourier.doubled(product)[0])
