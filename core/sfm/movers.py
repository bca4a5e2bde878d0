"""Keeps the corners of moving things out of the map.

A robust loss alone is not enough: a rejected corner would come back as a new point, whose free
depth explains part of its motion, and a thing that stays in view would win in the end. So where
most corners have lately moved against the scene, all are barred, and watched from keyframe to
keyframe until they have stood still for a while.
"""

import numpy as np

from kinopsis.core.arrays import Bools, Doubles, Floats
from kinopsis.core.sfm.optics import Optics, View
from kinopsis.core.sfm.reprojection import OUTLIER

_NEIGHBOURS = 8
_SPAN = 2.0  # seconds: corners are neighbours if they stay near each other for so long
_RISE = 0.7  # of a corner's suspicion, when it moves
_FADING = 0.9, 0.2  # and when it does not, while none or all of the barred move
_SUSPECT = 0.25
_MOST_BARRED = 0.6
_FEWEST_FREE = 130  # corners: with fewer the pose errs, and still ones would seem to move


def bar_movers(optics: Optics, view: View, pose: Doubles, last: View, last_pose: Doubles) -> None:
    """Set `suspicion` and `barred`, given the last keyframe. The view's outliers have no point."""
    now, then = view.shared_with(last)
    if len(now) <= _NEIGHBOURS:
        return
    lost = np.flatnonzero(view.points[now] < 0)
    before, after = last.sightings[then[lost]], view.sightings[now[lost]]
    moved = lost[unexplained(optics, before, last_pose, after, pose)]
    # Standing still proves little while the other suspects stand still too.
    stirring = np.count_nonzero(last.barred[then[moved]]) / (last.barred[then].sum() + 1)
    suspicion = np.interp(stirring, (0, 1), _FADING) * last.suspicion[then]
    suspicion[moved] += _RISE * (1 - suspicion[moved])

    places = np.hstack([view.sightings[:, :2], _SPAN * view.velocities])
    distances = np.square(places[now]).sum(1) - 2 * places @ places[now].T
    nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    agreed = np.sort(suspicion[nearest])[:, _NEIGHBOURS // 2 - 1]  # what most neighbours reach
    view.suspicion = agreed.copy()
    view.suspicion[now] = suspicion
    free = max(int((1 - _MOST_BARRED) * len(agreed)), _FEWEST_FREE)
    view.barred = agreed > max(_SUSPECT, np.sort(agreed)[:free][-1])
    view.points[view.barred] = -1


def follows_a_mover(view: View) -> bool:
    """Barred corners that lie all around the mapped ones are the real scene."""
    barred, mapped = view.sightings[view.barred, :2], view.sightings[view.points >= 0, :2]
    if not len(barred) > 0.3 * len(mapped) > 0:
        return False
    return bool(_area(barred) > 2 * _area(mapped))


def _area(pixels: Floats) -> float:
    """Of the box around the middle three quarters."""
    ordered, cut = np.sort(pixels, axis=0), len(pixels) // 8
    return float(np.prod(ordered[-1 - cut] - ordered[cut]))


def unexplained(
    optics: Optics, before: Floats, then: Doubles, after: Floats, now: Doubles
) -> Bools:
    """Whether no point in front of the cameras explains sightings from these two poses."""
    first, second = optics.rays(before) @ then[:3, :3].T, optics.rays(after) @ now[:3, :3].T
    travel = now[:3, 3] - then[:3, 3]
    outward = second * (second @ travel)[:, None] - travel
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-30
    flow = second * (first * second).sum(1, keepdims=True) - first
    along = np.maximum((flow * outward).sum(1), 0)
    variances = optics.angular_sigmas(before) ** 2 + optics.angular_sigmas(after) ** 2
    variances /= min(optics.noise, 1) ** 2
    return np.asarray(np.square(flow).sum(1) - along**2 > OUTLIER * variances)
