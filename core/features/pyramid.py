"""The grey image at the resolution that corners need, and at halves of it."""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Bytes2, Image
from kinopsis.core.compiled import subroutine

BORDER = 16  # replicated pixels around every level, so that patches need no clipping
LEVELS = 4
MAX_WORKING_PIXELS = 600_000


class Pyramid:
    """A working pixel x is at x / 2**level + BORDER in `levels[level]`."""

    def __init__(self, image: Image) -> None:
        height, width = image.shape[:2]
        self.source_size = width, height
        self.step = math.ceil(math.sqrt(width * height / MAX_WORKING_PIXELS))
        self.size = max(width // self.step, 1), max(height // self.step, 1)
        image = image[: self.size[1] * self.step, : self.size[0] * self.step]
        if self.step > 2:  # four samples a working pixel are enough
            image = np.asarray(cv2.resize(image, (2 * self.size[0], 2 * self.size[1])))
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
        if self.step > 1:
            grey = cv2.resize(grey, self.size, interpolation=cv2.INTER_AREA)
        self.levels: list[Image] = []
        for level in range(LEVELS):
            grey = cv2.pyrDown(grey) if level else grey
            padded = cv2.copyMakeBorder(grey, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REPLICATE)
            self.levels.append(np.asarray(padded, np.uint8))

    def inside(self, level: int) -> Image:
        return self.levels[level][BORDER:-BORDER, BORDER:-BORDER]


@subroutine
def sample(image: Bytes2, x: np.float32, y: np.float32) -> np.float32:
    """Bilinear, unchecked. Unsigned indices spare numba its test for negative ones."""
    column, row = np.int32(x), np.int32(y)
    right, down = x - np.float32(column), y - np.float32(row)
    x0, x1, y0, y1 = np.uint32(column), np.uint32(column + 1), np.uint32(row), np.uint32(row + 1)
    a, b = np.float32(image[y0, x0]), np.float32(image[y0, x1])
    c, d = np.float32(image[y1, x0]), np.float32(image[y1, x1])
    top = a + right * (b - a)
    return top + down * (c + right * (d - c) - top)
