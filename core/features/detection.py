"""New corners (Shi and Tomasi, 1994), first where the image has fewest."""

import math

import numpy as np

from kinopsis.core.arrays import Bytes2, Doubles, Doubles2, Ints1, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.features.pyramid import BORDER, Pyramid

_WEAKEST = 1900.0  # a response; that of sensor noise stays under it
_MARGIN = 4  # half-resolution pixels
_TILES = 40
_CELLS = 5.5  # in the mean spacing of corners, which keep two cells apart
_ENOUGH = 120  # corners


def detect_corners(pyramid: Pyramid, existing: Doubles, total: int) -> Doubles:
    """Working pixels (n, 2) that bring the `existing` ones up to at most `total`."""
    peaks = np.empty((pyramid.inside(1).size // 4 + 1, 3))
    peaks = peaks[: _find_peaks(pyramid.levels[1], peaks)]
    corners = np.concatenate([existing, np.empty((total - len(existing), 2))])
    strongest = np.argsort((-1000 * np.log(peaks[:, 2])).astype(np.int16), kind="stable")
    cell = max(1.5, math.sqrt(math.prod(pyramid.size) / total) / _CELLS)
    count = _spread(peaks, strongest, *pyramid.size, cell, len(existing), corners)
    return corners[len(existing) : count]


@kernel
def _find_peaks(image: Bytes2, peaks: Mutable[Doubles2]) -> int:
    """Local maxima of the smaller eigenvalue of the 3x3 structure tensor, a row at a time."""
    width, count = image.shape[1], 0
    xx, xy, yy = (
        np.zeros((3, width), np.float32),
        np.zeros((3, width), np.float32),
        np.zeros((3, width), np.float32),
    )
    response, sums = np.zeros((3, width), np.float32), np.zeros((3, width), np.float32)
    margin = BORDER + _MARGIN
    for y in range(margin - 2, image.shape[0] - margin + 2):
        above, row, below, k = image[y - 1], image[y], image[y + 1], y % 3
        for x in range(width - 2):  # Sobel's gradients of row y
            falling, rising = np.int32(below[x + 2]) - above[x], np.int32(above[x + 2]) - below[x]
            gx = np.float32(np.int32(falling + rising + 2 * (np.int32(row[x + 2]) - row[x])))
            gy = np.float32(
                np.int32(falling - rising + 2 * (np.int32(below[x + 1]) - above[x + 1]))
            )
            xx[k, x], xy[k, x], yy[k, x] = gx * gx, gx * gy, gy * gy
        for m, products in enumerate((xx, xy, yy)):
            for x in range(width):
                sums[m, x] = products[0, x] + products[1, x] + products[2, x]
        for x in range(width - 2):  # the response of row y - 1
            a, c = (
                sums[0, x] + sums[0, x + 1] + sums[0, x + 2],
                sums[2, x] + sums[2, x + 1] + sums[2, x + 2],
            )
            b = np.float32(2) * (sums[1, x] + sums[1, x + 1] + sums[1, x + 2])
            response[k, x + 2] = a + c - np.sqrt((a - c) * (a - c) + b * b)
        if y < margin + 2:
            continue
        up, middle, down = response[(y + 1) % 3], response[(y + 2) % 3], response[k]
        for x in range(width - 2):  # and the peaks of row y - 2
            before = max(up[x], up[x + 1], up[x + 2], middle[x], np.float32(_WEAKEST))
            after = max(down[x], down[x + 1], down[x + 2], middle[x + 2])
            sums[0, x + 1] = (middle[x + 1] > before) & (middle[x + 1] >= after)
        for x in range(margin, width - margin):
            if sums[0, x]:
                peak, left, right = middle[x], middle[x - 1], middle[x + 1]
                peaks[count, 0] = 2 * (x - BORDER) + (right - left) / (2 * peak - left - right)
                peaks[count, 1] = 2 * (y - 2 - BORDER) + (down[x] - up[x]) / (
                    2 * peak - up[x] - down[x]
                )
                peaks[count, 2] = peak
                count += 1
    return count


@kernel
def _spread(
    peaks: Doubles2,
    order: Ints1,
    width: int,
    height: int,
    cell: float,
    count: int,
    corners: Mutable[Doubles2],
) -> int:
    """Raise a quota for each tile until `corners` is full, keeping corners apart."""
    tile = math.sqrt(width * height / _TILES)
    crowds = np.zeros((int(height / tile) + 1, int(width / tile) + 1), np.int64)
    taken = np.zeros((int(height / cell) + 6, int(width / cell) + 6), np.int64)
    marked = 0
    for quota in (3, 5, 7, 9, 11, 13, 20, 48):
        if quota > 13 and count > _ENOUGH:  # or one rich thing that moves could outvote the scene
            break
        for i in order:
            while marked < count:
                x, y = corners[marked, 0], corners[marked, 1]
                crowds[int(y / tile), int(x / tile)] += 1
                for row in range(5):
                    for column in range(5):
                        taken[int(y / cell) + row, int(x / cell) + column] = 1
                marked += 1
            if count == len(corners):
                return count
            x, y = peaks[i, 0], peaks[i, 1]
            free = not taken[int(y / cell) + 2, int(x / cell) + 2]
            if free and crowds[int(y / tile), int(x / tile)] < quota:
                corners[count, 0], corners[count, 1] = x, y
                count += 1
    return count
