"""The camera's motion between two small grey images, as a homography fitted to their pixels.

Gauss-Newton from coarse to fine, with weights that disregard what moves by itself.
"""

from typing import Any

import cv2
import numpy as np

from kinopsis.core.arrays import Bytes2, Doubles, Doubles2, Image, Mutable
from kinopsis.core.compiled import kernel

# From coarse to fine: pyramid level, step between the pixels read, parameters (2 is a shift).
STAGES = ((3, 1, 2), (2, 2, 6), (1, 3, 8))
ITERATIONS = 5
TOLERANCE = 6.0  # grey levels: the residual at which a pixel's weight has fallen to a quarter
SETTLED = 0.06  # pixels of the level
LEAST_MOTION = 0.2  # pixels
SIGNIFICANT = 250  # the chi-squared that noise and things that move may feign


def camera_motion(before: Image, after: Image) -> Doubles | None:
    """The homography from pixels of `before` to `after`, or None if the camera stood still."""
    pyramid: list[tuple[Any, Any]] = [(before, after)]
    for _ in range(STAGES[0][0]):
        pyramid.append((cv2.pyrDown(pyramid[-1][0]), cv2.pyrDown(pyramid[-1][1])))
    half = max(before.shape) / 2
    motion = np.eye(3)  # between coordinates that run from about -1 to 1
    for level, step, parameters in STAGES:
        moved = _refine(*pyramid[level], half / 2**level, step, parameters, motion) * 2**level
    if moved < LEAST_MOTION:
        return None
    to_pixels = np.array([[half, 0, half], [0, half, half], [0, 0, 1]])
    return np.asarray(to_pixels @ motion @ np.linalg.inv(to_pixels))


@kernel
def _refine(
    before: Bytes2, after: Bytes2, half: float, step: int, count: int, motion: Mutable[Doubles2]
) -> float:
    """Improve the first `count` parameters. Return how far the edges that fit have moved."""
    height, width = before.shape
    row = np.zeros(10)  # the derivatives by brightness and by 8 parameters, then the residual
    brightness = 0.0
    for _ in range(ITERATIONS):
        normal = np.zeros((10, 10))
        moved, slopes, noise, seen = 0.0, 1e-9, 0.0, 1e-9
        for y in range(1, height - 1, step):
            for x in range(1 + y % step, width - 1, step):
                dx = 0.5 * (float(before[y, x + 1]) - float(before[y, x - 1]))
                dy = 0.5 * (float(before[y + 1, x]) - float(before[y - 1, x]))
                if dx * dx + dy * dy < 4:
                    continue
                a, b = x / half - 1, y / half - 1
                depth = motion[2, 0] * a + motion[2, 1] * b + motion[2, 2]
                u = ((motion[0, 0] * a + motion[0, 1] * b + motion[0, 2]) / depth + 1) * half
                v = ((motion[1, 0] * a + motion[1, 1] * b + motion[1, 2]) / depth + 1) * half
                if not (0 <= u < width - 1 and 0 <= v < height - 1):
                    continue
                i, j = int(v), int(u)
                upper = after[i, j] * (j + 1 - u) + after[i, j + 1] * (u - j)
                lower = after[i + 1, j] * (j + 1 - u) + after[i + 1, j + 1] * (u - j)
                residual = before[y, x] + brightness - upper * (i + 1 - v) - lower * (v - i)
                spread = TOLERANCE**2 + 0.5 * (dx * dx + dy * dy)
                fit = spread / (spread + residual * residual)
                weight = fit * fit / spread
                moved += weight * (dx * (u - x) + dy * (v - y)) ** 2
                slopes += weight * (dx * dx + dy * dy) / 2
                noise += weight * residual * residual
                seen += 1
                outward = dx * a + dy * b
                row[0], row[1], row[2] = -1, dx, dy
                row[3], row[4], row[5], row[6] = dx * a, dx * b, dy * a, dy * b
                row[7], row[8], row[9] = -outward * a, -outward * b, residual
                for m in range(count + 1):
                    weighted = row[m] * weight
                    for n in range(10):
                        normal[m, n] += weighted * row[n]
        change = np.zeros(9)
        for m in range(count + 1):  # Gauss-Jordan, damped so that a blank image stands still
            normal[m, m] += 0.05
            for other in range(count + 1):
                ratio = normal[other, m] / normal[m, m] * (other != m)
                for n in range(10):
                    normal[other, n] -= ratio * normal[m, n]
        largest = 0.0
        for m in range(count + 1):
            change[m] = normal[m, 9] / normal[m, m]
            largest = max(largest, abs(change[m]) / (1 if m else 30))
        brightness += change[0]
        for m in range(3):
            p, q, r = motion[m, 0], motion[m, 1], motion[m, 2]
            motion[m, 0] += (p * change[3] + q * change[5] + r * change[7]) / half
            motion[m, 1] += (p * change[4] + q * change[6] + r * change[8]) / half
            motion[m, 2] += (p * change[1] + q * change[2]) / half
        if largest < SETTLED:
            break
    return float(np.sqrt(max(moved - SIGNIFICANT * noise / seen, 0) / slopes))
