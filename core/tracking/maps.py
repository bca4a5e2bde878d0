"""Operations on maps of scores."""

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Doubles2, Floats, Floats2, Mutable
from kinopsis.core.compiled import kernel


def standing_out(values: Floats, shape: Doubles, larger: float, weight: float) -> Floats:
    """At each point, the mean over a box of this shape, less `weight` times a larger box's."""
    width, height = shape.tolist()
    inner = round(width / 2), round(height / 2)
    across, down = outer = round(larger * width / 2), round(larger * height / 2)
    padded = cv2.copyMakeBorder(values, down, down, across, across, cv2.BORDER_CONSTANT)
    result = np.empty_like(values)
    _box_difference(
        np.asarray(cv2.integral(padded, sdepth=cv2.CV_32F)), inner, outer, weight, result
    )
    return result


@kernel
def _box_difference(
    sums: Floats2,
    inner: tuple[int, int],
    outer: tuple[int, int],
    weight: float,
    out: Mutable[Floats2],
) -> None:
    out.fill(0)
    for (across, down), factor in ((inner, 1.0), (outer, -weight)):
        gain, left, right = (
            np.float32(factor / (4 * across * down)),
            outer[0] - across,
            outer[0] + across,
        )
        for y in range(len(out)):
            top, bottom = sums[y + outer[1] - down], sums[y + outer[1] + down]
            a, b, c, d = top[left:], top[right:], bottom[left:], bottom[right:]
            for x in range(out.shape[1]):
                out[y, x] += gain * (a[x] - b[x] - c[x] + d[x])


@kernel
def find_peaks(scores: Floats2, least: float, peaks: Mutable[Doubles2]) -> int:
    """Fill in the column, row and score of local maxima, and return how many there are."""
    count = 0
    for y in range(2, len(scores) - 2):
        for x in range(2, scores.shape[1] - 2):
            if scores[y, x] > least and count < len(peaks):
                higher = 0
                for k in range(25):
                    higher += scores[y + k // 5 - 2, x + k % 5 - 2] >= scores[y, x]
                if higher == 1:
                    peaks[count, 0], peaks[count, 1], peaks[count, 2] = x, y, scores[y, x]
                    count += 1
    return count
