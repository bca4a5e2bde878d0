"""Coarse motion between two frames: Lucas-Kanade for a shift and a change of brightness."""

import cv2
import numpy as np

from kinopsis.core.arrays import Bools1, Bytes2, Doubles, Doubles2, Floats2, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.features.pyramid import BORDER, LEVELS, Pyramid, sample, square_grid

_SIDE = 8
_AREA = _SIDE * _SIDE
_DAMPING = 150.0  # keeps a flat or straight-edged window from sliding
_NEIGHBOURS = 5
_GRIDS = square_grid(_SIDE + 2), square_grid(_SIDE)


def refine_flow(before: Pyramid, after: Pyramid, points: Doubles, flow: Doubles, top: int) -> None:
    """Improve `flow` in place, from level `top` down to half resolution."""
    for level in range(top, 0, -1):
        _refine_level(before.levels[level], after.levels[level], 0.5**level, _GRIDS, points, flow)


def global_shift(before: Pyramid, after: Pyramid) -> Doubles:
    """The shift of the whole image, however large, by correlating its middle."""
    old, new = before.inside(LEVELS - 1), after.inside(LEVELS - 1)
    top, left = old.shape[0] // 4, old.shape[1] // 4
    middle = old[top : old.shape[0] - top, left : old.shape[1] - left]
    peak = cv2.minMaxLoc(cv2.matchTemplate(new, middle, cv2.TM_CCOEFF_NORMED))[3]
    return np.asarray(np.subtract(peak, (left, top)) * 2.0 ** (LEVELS - 1))


@kernel
def borrow_motion(points: Doubles2, known: Bools1, motion: Mutable[Doubles2]) -> None:
    """Give each other point the motion of the most typical of its nearest `known` ones."""
    nearest, distances = np.empty(_NEIGHBOURS, np.int64), np.empty(_NEIGHBOURS)
    for i in range(len(points)):
        if known[i]:
            continue
        count = 0
        for j in range(len(points)):
            distance = (points[i, 0] - points[j, 0]) ** 2 + (points[i, 1] - points[j, 1]) ** 2
            if known[j] and (count < _NEIGHBOURS or distance < distances[count - 1]):
                count = min(count + 1, _NEIGHBOURS)
                k = count - 1
                while k > 0 and distances[k - 1] > distance:
                    nearest[k], distances[k] = nearest[k - 1], distances[k - 1]
                    k -= 1
                nearest[k], distances[k] = j, distance
        least = np.inf
        for k in range(count):
            spread = 0.0
            for m in range(count):
                a, b = nearest[k], nearest[m]
                spread += abs(motion[a, 0] - motion[b, 0]) + abs(motion[a, 1] - motion[b, 1])
            if spread < least:
                least = spread
                for column in range(motion.shape[1]):
                    motion[i, column] = motion[nearest[k], column]


@kernel
def _refine_level(
    before: Bytes2,
    after: Bytes2,
    scale: float,
    grids: tuple[Floats2, Floats2],
    points: Doubles2,
    flow: Mutable[Doubles2],
) -> None:
    wide = _SIDE + 2
    framed, window = np.empty(wide * wide, np.float32), np.empty(_AREA, np.float32)
    across, down = np.empty(_AREA, np.float32), np.empty(_AREA, np.float32)
    words = np.empty(wide * wide, np.uint32)
    right, bottom, area = (
        after.shape[1] - 2 * BORDER + 2,
        after.shape[0] - 2 * BORDER + 2,
        grids[1].shape[1],
    )
    zero, half = np.float32(0), np.float32(0.5)
    for i in range(len(points)):
        x, y = points[i, 0] * scale, points[i, 1] * scale
        sample(before, (x, y, 1.0, 0.0, 0.0, 1.0), grids[0], words, framed)
        for row in range(_SIDE):
            for column in range(_SIDE):
                at, k = (row + 1) * wide + column + 1, row * _SIDE + column
                window[k] = framed[at]
                across[k] = half * (framed[at + 1] - framed[at - 1])
                down[k] = half * (framed[at + wide] - framed[at - wide])
        mean_x = mean_y = xx = xy = yy = target_x = target_y = zero
        for k in range(area):
            mean_x += across[k]
            mean_y += down[k]
        for k in range(area):  # gradients of zero mean are blind to brightness
            across[k] -= mean_x * np.float32(1 / _AREA)
            down[k] -= mean_y * np.float32(1 / _AREA)
            xx += across[k] * across[k]
            xy += across[k] * down[k]
            yy += down[k] * down[k]
            target_x += across[k] * window[k]
            target_y += down[k] * window[k]
        hxx, hyy = xx + _DAMPING, yy + _DAMPING
        inverse = 1 / (hxx * hyy - xy * xy)
        dx, dy = flow[i, 0] * scale, flow[i, 1] * scale
        for _ in range(8):
            if not (-3 < x + dx < right and -3 < y + dy < bottom):
                break
            sample(after, (x + dx, y + dy, 1.0, 0.0, 0.0, 1.0), grids[1], words, window)
            ex, ey = target_x, target_y
            for k in range(area):
                ex -= across[k] * window[k]
                ey -= down[k] * window[k]
            step_x, step_y = (hyy * ex - xy * ey) * inverse, (hxx * ey - xy * ex) * inverse
            dx, dy = dx + step_x, dy + step_y
            if step_x * step_x + step_y * step_y < 0.02:
                break
        flow[i, 0], flow[i, 1] = dx / scale, dy / scale
