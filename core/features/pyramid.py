"""The grey image at the resolution that corners need, and at halves of it."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from kinopsis.core.arrays import Bytes2, Floats1, Floats2, Image
from kinopsis.core.compiled import subroutine

BORDER = 16  # replicated pixels around every level, so that patches need no clipping
LEVELS = 4
MAX_WORKING_PIXELS = 600_000

Warp = tuple[float, float, float, float, float, float]  # x, y, then a 2x2 matrix by rows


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


def square_grid(side: int) -> Floats2:
    """The x and y, (2, side²), of a window's pixels from its centre, row by row."""
    steps = np.arange(side) - (side - 1) / 2
    return np.array([np.tile(steps, side), steps.repeat(side)], np.float32)


@subroutine
def sample(
    image: Bytes2, warp: Warp, grid: Floats2, words: NDArray[np.uint32], out: Floats1
) -> None:
    """Interpolate at a warped grid, which must lie within the border. `words` is scratch space.

    The loads have a loop to themselves, so that the other two vectorise.
    """
    x, y = np.float32(warp[0] + BORDER), np.float32(warp[1] + BORDER)
    a, b, c, d = np.float32(warp[2]), np.float32(warp[3]), np.float32(warp[4]), np.float32(warp[5])
    width, pixels, one = np.uint64(image.shape[1]), image.flat, np.uint64(1)
    for k in range(grid.shape[1]):
        # In 1/256 of a pixel. The fractions wait in `out`.
        u = np.int32((x + a * grid[0, k] + b * grid[1, k]) * np.float32(256) + np.float32(0.5))
        v = np.int32((y + c * grid[0, k] + d * grid[1, k]) * np.float32(256) + np.float32(0.5))
        words[k] = np.int32(v >> 8) * np.int32(width) + np.int32(u >> 8)
        out[k] = np.int32((u & 255) | (v & 255) << 8)
    for k in range(grid.shape[1]):
        top = np.uint64(words[k])
        upper = np.uint32(pixels[top]) | np.uint32(pixels[top + one]) << 8
        lower = np.uint32(pixels[top + width]) | np.uint32(pixels[top + width + one]) << 8
        words[k] = upper | lower << 16
    for k in range(grid.shape[1]):
        word, fractions = words[k], np.int32(out[k])
        right = np.float32(np.int32(fractions & 255)) * np.float32(1 / 256)
        down = np.float32(np.int32(fractions >> 8)) * np.float32(1 / 256)
        p, q = np.float32(np.int32(word & 255)), np.float32(np.int32(word >> 8 & 255))
        r, s = np.float32(np.int32(word >> 16 & 255)), np.float32(np.int32(word >> 24))
        p += right * (q - p)
        out[k] = p + down * (r + right * (s - r) - p)
