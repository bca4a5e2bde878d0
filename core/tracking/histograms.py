"""Inner loops of the colour model. A colour's bin is the top four bits of each of its channels."""

import numpy as np

from kinopsis.core.arrays import Bytes3, Floats1, Floats2, Mutable
from kinopsis.core.compiled import kernel, subroutine

BINS = 16**3


@subroutine
def _bin(pixels: Bytes3, y: int, x: int) -> np.uint16:
    blue, green, red = pixels[y, x, 0] >> 4, pixels[y, x, 1] >> 4, pixels[y, x, 2] >> 4
    return np.uint16(256 * blue + 16 * green + red)


@kernel
def count_colours(
    pixels: Bytes3,
    inside: Floats2,
    box: tuple[float, float, float, float],
    ring: tuple[float, float],
    counts: Mutable[Floats2],
) -> None:
    """Count the box's pixels in row 0, most at its centre, and those in a ring around it in row 1.

    The box is its centre and half sides, and the ring its nearest and farthest distance.
    """
    centre_x, centre_y, half_width, half_height = box
    near, far = ring
    for y in range(len(pixels)):
        down = abs(y + 0.5 - centre_y)
        for x in range(pixels.shape[1] if down < half_height + far else 0):
            across = abs(x + 0.5 - centre_x)
            if across < half_width and down < half_height:
                weight = 1 - (across / half_width) ** 2 - (down / half_height) ** 2
                counts[0, _bin(pixels, y, x)] += max(weight, 0.0) * inside[y, x]
            elif across < half_width + far and (
                across > half_width + near or down > half_height + near
            ):
                counts[1, _bin(pixels, y, x)] += inside[y, x]


@kernel
def look_up(pixels: Bytes3, table: Floats1, values: Mutable[Floats2]) -> None:
    for y in range(len(pixels)):
        for x in range(pixels.shape[1]):
            values[y, x] = table[_bin(pixels, y, x)]
