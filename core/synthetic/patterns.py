"""Dynamic textures in closed form: random fields whose waves each turn at their own rate."""

from typing import Literal

import numpy as np

from kinopsis.core.arrays import Floats

PatternKind = Literal["waves", "flames", "smoke"]

_SHAPE = (96, 128)
_PALETTES = {  # BGR at the lowest and the highest value
    "waves": ((120, 50, 5), (255, 225, 150)),
    "flames": ((0, 10, 110), (110, 235, 255)),
    "smoke": ((45, 45, 50), (225, 225, 230)),
}


class Pattern:
    def __init__(self, kind: PatternKind, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        down, across = np.meshgrid(*map(np.fft.fftfreq, _SHAPE), indexing="ij")
        frequency = np.hypot(across, down)
        jitter = random.standard_normal(_SHAPE)
        amplitude, self._rates = {
            "waves": (np.exp(-((np.hypot(2 * across, down) / 0.12) ** 2)), 22 * np.sqrt(frequency)),
            "flames": (
                np.exp(-((np.hypot(across, 2 * down) / 0.10) ** 2)),
                400 * down + 6 * jitter,
            ),
            "smoke": (np.exp(-frequency / 0.03), 50 * across + 0.7 * jitter),
        }[kind]
        phases = np.exp(2j * np.pi * random.random(_SHAPE))
        self._spectrum = amplitude * phases / np.linalg.norm(amplitude)
        self._dark, self._bright = np.array(_PALETTES[kind])

    def picture(self, time: float) -> Floats:
        """BGR in 0..255."""
        field = np.fft.ifft2(self._spectrum * np.exp(1j * self._rates * time), norm="forward").real
        level = 0.5 + 0.5 * np.tanh(field)
        picture = self._dark + level[..., None] * (self._bright - self._dark)
        return np.ascontiguousarray(picture, np.float32)
