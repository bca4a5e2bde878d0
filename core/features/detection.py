"""New corners (Shi and Tomasi, 1994), first where the image has fewest."""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Doubles2, Floats2, Ints1, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.features.pyramid import Pyramid

_WEAKEST = 1e-4  # OpenCV's smaller eigenvalue; sensor noise stays under it
_MARGIN = 4  # half-resolution pixels
_TILES = 40


def detect_corners(pyramid: Pyramid, existing: Doubles, total: int) -> Doubles:
    """Working pixels (n, 2) that bring the `existing` ones up to at most `total`."""
    response = np.asarray(cv2.cornerMinEigenVal(pyramid.inside(1), 3), np.float32)
    peaks = np.empty((response.size // 4 + 1, 3))
    peaks = peaks[: _find_peaks(response, peaks)]
    corners = np.concatenate([existing, np.empty((total - len(existing), 2))])
    strongest = np.argsort(-peaks[:, 2], kind="stable")
    count = _spread(peaks, strongest, *pyramid.size, len(existing), corners)
    return corners[len(existing) : count]


@kernel
def _find_peaks(response: Floats2, peaks: Mutable[Doubles2]) -> int:
    count = 0
    for y in range(_MARGIN, response.shape[0] - _MARGIN):
        for x in range(_MARGIN, response.shape[1] - _MARGIN):
            peak, left, right = response[y, x], response[y, x - 1], response[y, x + 1]
            up, down = response[y - 1, x], response[y + 1, x]
            if (peak > _WEAKEST) & (peak > max(left, up)) & (peak >= max(right, down)):
                above = max(response[y - 1, x - 1], response[y - 1, x + 1])
                if peak > max(above, response[y + 1, x - 1], response[y + 1, x + 1]):
                    peaks[count, 0] = 2 * x + (right - left) / (2 * peak - left - right)
                    peaks[count, 1] = 2 * y + (down - up) / (2 * peak - up - down)
                    peaks[count, 2] = peak
                    count += 1
    return count


@kernel
def _spread(
    peaks: Doubles2, order: Ints1, width: int, height: int, count: int, corners: Mutable[Doubles2]
) -> int:
    """Raise a quota for each tile until `corners` is full, keeping corners apart."""
    tile = math.sqrt(width * height / _TILES)
    cell = max(1.5, math.sqrt(width * height / len(corners)) / 7)
    crowds = np.zeros((int(height / tile) + 1, int(width / tile) + 1), np.int64)
    taken = np.zeros((int(height / cell) + 6, int(width / cell) + 6), np.int64)
    marked = 0
    for quota in (3, 5, 7, 9, 12, 16, 24, 48):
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
