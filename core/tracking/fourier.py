"""The 2-D Fourier transform of small square grids, as matrix products.

At this size that is several times faster than an FFT, and each product is too small for BLAS to
start threads. A spectrum is (2, channels, frequencies): its real and imaginary parts, over half of
the plane.
"""

import numpy as np

from kinopsis.core.arrays import Doubles, Floats


class Fourier:
    def __init__(self, side: int, band: int) -> None:
        """Only waves of up to `band` periods a side are kept, which must be under `side / 2`."""
        self.side = side
        self._down = 2 * np.pi * np.arange(band + 1) / side
        self._across = 2 * np.pi * np.arange(-band, band + 1) / side
        self.frequencies = np.array(
            [axis.ravel() for axis in np.meshgrid(self._across, self._down)], np.float32
        )  # (2, frequencies): across and down, in radians a cell
        self._forward_down, self._forward_across = self._waves(np.arange(side, dtype=float))
        self._inverse = self._synthesis(np.arange(side, dtype=float))
        self._doubled = self._synthesis(np.arange(-side, side) / 2)

    def forward(self, grids: Floats) -> Floats:
        """Transform (channels, side, side)."""
        halves = (self._forward_down @ grids).reshape(-1, 2 * self.side)
        return np.asarray(halves @ self._forward_across).reshape(2, len(grids), -1)

    def inverse(self, spectrum: Floats) -> Floats:
        return self._synthesise(spectrum, *self._inverse)

    def doubled(self, spectrum: Floats) -> Floats:
        """The inverse at every half cell, with the origin in the middle, at index `side`."""
        return self._synthesise(spectrum, *self._doubled)

    def _synthesise(self, spectrum: Floats, down: Floats, across: Floats) -> Floats:
        channels = spectrum.shape[1]
        parts = spectrum.reshape(2, -1, len(self._across)) @ across
        return np.asarray(down @ (parts[0] + parts[1]).reshape(channels, -1, len(down)))

    def _waves(self, places: Doubles) -> tuple[Floats, Floats]:
        down, across = np.outer(self._down, places), np.outer(places, self._across)
        cos, sin = np.cos(across), np.sin(across)
        return (
            np.stack([np.cos(down), -np.sin(down)], 1, dtype=np.float32).reshape(-1, len(places)),
            np.array([np.r_[cos, sin], np.r_[-sin, cos]], np.float32),
        )

    def _synthesis(self, places: Doubles) -> tuple[Floats, Floats]:
        down, across = self._waves(places)
        copies = np.where(self._down == 0, 1, 2).repeat(2)
        return (
            np.ascontiguousarray(down.T * copies / self.side**2, np.float32),
            np.ascontiguousarray(across.swapaxes(1, 2)),
        )
