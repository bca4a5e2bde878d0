"""What optical flow says of a target: how it has turned, and what moves against the scene.

This needs no model of the target, so it keeps up with changes that the filter has yet to learn.
Flow's change of scale is not used: anything that turns in depth seems to shrink.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from kinopsis.core.arrays import Bytes1, Doubles, Doubles2, Floats, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.maps import standing_out
from kinopsis.core.tracking.window import MAP, Window

# In target sides: points on the target, and on a ring around it.
_GRID = np.mgrid[-1:1:6j, -1:1:6j].reshape(2, -1).T
_ON = 0.4 * _GRID[np.hypot(*_GRID.T) < 1.1]
_AROUND = 1.15 * np.array([(math.cos(a), math.sin(a)) for a in np.arange(12) * np.pi / 6])
_POINTS = np.r_[_ON, _AROUND]
RIGID = 0.04  # the residual, in target sizes, at which a turn is half believed
_CHANGE = (np.arange(256, dtype=np.float32).clip(3, 20) - 3) / 17  # by difference in grey levels


class Flow(NamedTuple):
    centre: Doubles  # where the flow has carried the target
    turn: float  # radians
    moving: Floats  # a map: how much more has changed within a box there than around it


def flow(
    before: Window, was: Placement, after: Window, guess: Doubles, pan: Doubles, shape: Doubles
) -> Flow:
    """From a window and the target in it to a later one, where the target is near `guess`."""
    on, around = slice(len(_ON)), slice(len(_ON), None)
    axes = was.axes(np.ones(2))
    old = 2 * (before.on_map(was.centre) + _POINTS @ (before.map_from_image[:, :2] @ axes).T) - 0.5
    new = _POINTS * shape - 0.5
    new[on] += 2 * after.on_map(guess)
    new[around] += 2 * after.on_map(was.centre + pan)
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        before.grey,
        after.grey,
        old.astype(np.float32),
        new.astype(np.float32),
        winSize=(8, 8),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    valid, sides = np.asarray(status, np.uint8).ravel(), np.array(was[2:4]) / was.size
    own, scene = np.zeros((2, 2, 3))
    error = _fit(_ON * sides, (found - new)[on] / shape * sides, valid[on], 0.1, own)
    _fit(old[around] / 2 - 0.25, (found - old)[around] / 2, valid[around], 4.0, scene)

    scene[:, :2] += np.eye(2)
    now = after.coarse_grey
    expected = cv2.warpAffine(
        before.coarse_grey, scene, (MAP, MAP), now.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
    changed = after.inside * np.asarray(cv2.LUT(cv2.absdiff(now, expected), _CHANGE))
    return Flow(
        guess + axes @ (own[:, 2] / sides),
        (own[1, 0] - own[0, 1]) / 2 / (1 + (error / RIGID) ** 2),
        np.maximum(standing_out(changed, shape / 2, 1.7, 1.0), 0),
    )


@kernel
def _fit(
    points: Doubles2, flow: Doubles2, valid: Bytes1, tolerance: float, affine: Mutable[Doubles2]
) -> float:
    """Fit flow = affine @ (x, y, 1), disregarding outliers. Return the typical residual."""
    rest, weights, least = flow.copy(), np.empty(len(points)), (0.03 * tolerance) ** 2
    for _ in range(6):
        total, mean_x, mean_y = 1e-9, 0.0, 0.0
        for i in range(len(points)):
            weights[i] = valid[i] / (1 + (rest[i, 0] ** 2 + rest[i, 1] ** 2) / tolerance**2) ** 2
            total += weights[i]
            mean_x, mean_y = mean_x + weights[i] * points[i, 0], mean_y + weights[i] * points[i, 1]
        for term in range(6):  # one at a time: about their mean they are nearly independent
            row, column = term % 2, 2 - term // 2
            origin = (mean_x if column == 0 else mean_y) / total
            along, norm = 0.0, 1e-9
            for i in range(len(points)):
                basis = 1.0 if column == 2 else points[i, column] - origin
                along += weights[i] * basis * rest[i, row]
                norm += weights[i] * basis * basis
            affine[row, column] += along / norm
            affine[row, 2] -= 0.0 if column == 2 else along / norm * origin
            for i in range(len(points)):
                rest[i, row] -= along / norm * (1.0 if column == 2 else points[i, column] - origin)
        spread = 0.0
        for i in range(len(points)):
            spread += math.log(rest[i, 0] ** 2 + rest[i, 1] ** 2 + least * (1 if valid[i] else 1e3))
        tolerance = 2.5 * math.exp(spread / len(points) / 2)
    return tolerance / 2.5
