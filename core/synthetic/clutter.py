"""A leaf that swings before a heap of leaves of the same kind, with its true outline."""

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Image

RATE = 30
_SIZE = (320, 240)


class LeafFilm:
    """The seed sets the heap and the gusts. With no `clutter`, the leaf is alone."""

    def __init__(self, frames: int, seed: int = 0, clutter: int = 90) -> None:
        rng = np.random.default_rng(seed)
        self._heap = np.full((*_SIZE[::-1], 3), (35, 50, 40), np.uint8)
        for x, y, turn, growth in rng.uniform((0, 0, 0, 0.6), (*_SIZE, 6.3, 1.3), (clutter, 4)):
            _paint(self._heap, _leaf(x, y, turn, growth), rng.uniform(0.35, 1.1))
        state, speed, self.outlines = np.zeros(4), np.zeros(4), []
        for _ in range(frames):  # a damped spring, driven by gusts
            x, y, turn, growth = np.add(state, (160, 120, 0, 1))
            self.outlines.append(_leaf(x, y, turn, growth))
            speed += -0.06 * state - 0.2 * speed + rng.normal(0, (4.5, 3.5, 0.025, 0.008))
            state = state + speed

    def image(self, frame: int) -> Image:
        image = self._heap.copy()
        _paint(image, self.outlines[frame], 1.0)
        return image


def _leaf(x: float, y: float, turn: float, growth: float) -> Doubles:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    radii = 24 * growth * (1 + 0.22 * np.cos(2 * angles) + 0.14 * np.cos(3 * angles))
    return np.column_stack([x + radii * np.cos(angles + turn), y + radii * np.sin(angles + turn)])


def _paint(image: Image, outline: Doubles, shade: float) -> None:
    corners = np.rint((outline - 0.5) * 16).astype(np.int32)
    cv2.fillPoly(image, [corners], (60 * shade, 190 * shade, 110 * shade), cv2.LINE_AA, shift=4)
