"""How far the whole picture has slid since the last frame, by phase correlation of thumbnails."""

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Image
from kinopsis.core.tracking.correlation import correlate
from kinopsis.core.tracking.curves import vertex
from kinopsis.core.tracking.fourier import Fourier
from kinopsis.core.tracking.window import halved, in_grey

_SIDE = 48
_FOURIER = Fourier(_SIDE, 18)
_TAPER = np.outer(*2 * [np.hanning(_SIDE + 2)[1:-1] ** 0.5]).astype(np.float32)
_BAND = np.exp(-0.25 * (_FOURIER.frequencies**2).sum(axis=0))
_BAND = (_BAND * _SIDE**2 / (2 * _BAND.sum() - _BAND[_FOURIER.frequencies[1] == 0].sum())).astype(
    np.float32
)
CLEAR = 0.3  # the least peak, of 1, that is believed


class Panning:
    def __init__(self) -> None:
        self._last: Floats | None = None

    def update(self, image: Image) -> Doubles:
        """In pixels; zero when it cannot be told."""
        samples = cv2.resize(image, (2 * _SIDE, 2 * _SIDE), interpolation=cv2.INTER_NEAREST)
        grey = halved(in_grey(np.asarray(samples)))
        spectrum = _FOURIER.forward(((grey - np.float32(cv2.mean(grey)[0])) * _TAPER)[None])
        spectrum /= np.sqrt(spectrum[0] ** 2 + spectrum[1] ** 2 + 1)
        last, self._last = self._last, spectrum
        if last is None:
            return np.zeros(2)
        match = correlate(_FOURIER, last * _BAND, spectrum)
        row, column = divmod(int(match.argmax()), 2 * _SIDE)
        if match[row, column] < CLEAR or max(abs(row - _SIDE), abs(column - _SIDE)) > _SIDE - 2:
            return np.zeros(2)
        x = column + vertex(*match[row, column - 1 : column + 2].tolist())
        y = row + vertex(*match[row - 1 : row + 2, column].tolist())
        return np.array(
            [(x / _SIDE - 1) / 2 * image.shape[1], (y / _SIDE - 1) / 2 * image.shape[0]]
        )
