"""The motion between two views, from which a map starts.

The epipolar error is minimised from directions of travel all over the sphere, and each minimum
pays for the points that it puts behind the camera. This needs no separate model for a flat scene,
and it finds the rival explanations, so that the map can wait until one of them wins.
"""

import math
from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import Doubles, Doubles1, Doubles2, Doubles3, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.geometry.linear import cross, dot, invert, mix, tangents, turned, unit
from kinopsis.core.geometry.rigid import rigid, rotation_vector
from kinopsis.core.sfm.turning import Turn

_HEIGHTS = (np.arange(24) + 0.5) / 24
_AROUND = np.sqrt(1 - _HEIGHTS**2) * np.exp(2.39996j * np.arange(24))  # by the golden angle
_DIRECTIONS = np.column_stack([_AROUND.real, _AROUND.imag, _HEIGHTS])  # the sign comes free
_CAUCHY = 3.0
_WORST = 12.0  # no corner costs more, or a compromise with a moving thing would win
_MIN_PARALLAX = 2.5  # the median that no rotation explains, in standard deviations
_AMPLE_PARALLAX = 25.0  # beyond it, waiting will not settle a flat scene's two explanations
_MARGIN = 25.0  # of cost, by which the best explanation must beat a different one
_MIN_POINTS = 25  # whose depth the two views give
TOO_CLOSE = "the camera has not moved far enough to see depth"
_MAX_SIGMA = math.radians(2)  # of the direction of travel


@dataclass(frozen=True)
class Start:
    first_from_second: Doubles | None = None  # in units of the median distance of the points
    reason: str = ""  # why there is none
    noise: float = 1.0  # the errors that the best motion leaves, over the given ones


def find_start(rays: Doubles, sigmas: Doubles, turn: Turn) -> Start:
    """From unit rays (2, n, 3) and their errors in radians."""
    motions = rigid(np.broadcast_to(turn.rotation, (len(_DIRECTIONS), 3, 3)), _DIRECTIONS)
    scores = np.empty((len(motions), 3))
    _refine(rays[0], rays[1], sigmas, motions, scores)
    costs, variances, inliers = np.nan_to_num(scores, nan=1e9).T
    best = costs.argmin()
    rivals = motions[:, :3, 3] @ motions[best, :3, 3] < math.cos(math.radians(15))
    rivals &= costs < costs[best] + _MARGIN
    if rivals.any() and turn.parallax > _AMPLE_PARALLAX:
        rivals[best] = True
        turns = np.linalg.norm(rotation_vector(motions[rivals, :3, :3]), axis=1)
        best = np.flatnonzero(rivals)[turns.argmin()]

    motion = motions[best]
    second = rays[1] @ motion[:3, :3].T
    normals, slopes = np.cross(second, rays[0]), np.cross(second, motion[:3, 3])
    spreads = np.square(slopes).sum(1) + 1e-12
    noise = float(np.median(np.abs(normals @ motion[:3, 3]) / (sigmas * np.sqrt(spreads)))) / 0.67
    deep = np.count_nonzero(np.linalg.norm(normals, axis=1) > 6 * sigmas)
    if turn.parallax < _MIN_PARALLAX or deep < _MIN_POINTS:
        return Start(None, TOO_CLOSE, noise)
    if rivals.any() and turn.parallax <= _AMPLE_PARALLAX:
        return Start(None, "two different motions explain the corners equally well", noise)
    if inliers[best] < 0.6 * len(second):
        return Start(None, "no one motion explains most of the corners", noise)
    if variances[best] > _MAX_SIGMA**2:
        return Start(None, "the direction of travel is still uncertain", noise)
    motion[:3, 3] *= np.median(np.abs((normals * slopes).sum(1)) / spreads)
    return Start(motion)


@kernel
def _refine(
    first: Doubles2,
    second: Doubles2,
    sigmas: Doubles1,
    motions: Mutable[Doubles3],
    scores: Mutable[Doubles2],
) -> None:
    """Gauss-Newton on the Sampson error. Scores: cost, variance of the direction, inliers."""
    hessian, gradient, step = np.empty((5, 5)), np.empty(5), np.empty(5)
    for h in range(len(motions)):
        m = motions[h]
        x, y = (m[0, 0], m[1, 0], m[2, 0]), (m[0, 1], m[1, 1], m[2, 1])
        z, t = (m[0, 2], m[1, 2], m[2, 2]), (m[0, 3], m[1, 3], m[2, 3])
        ahead = behind = inliers = 0.0
        for iteration in range(13):
            width, last = _CAUCHY * 3.0 ** max(0, 5 - iteration), iteration == 12
            side, up = tangents(t)
            for j in range(5):
                gradient[j] = 0.0
                for k in range(5):
                    hessian[j, k] = 0.0
                hessian[j, j] = 1e18 if iteration == 0 and j >= 3 else 1.0
            for i in range(0, len(first), 1 if iteration > 7 else 3):
                a = first[i, 0], first[i, 1], first[i, 2]
                b = mix(1.0, mix(second[i, 0], x, second[i, 1], y), second[i, 2], z)
                normal, ta, tb = cross(a, b), dot(t, a), dot(t, b)
                spread = 1.0001 - (ta * ta + tb * tb) / 2
                scale = 1 / (spread * sigmas[i] ** 2)
                error = dot(t, normal)
                squared = scale * error * error
                if last:  # a point in front moves away from the direction of travel
                    along = scale * (ta - tb) ** 2
                    ahead += math.log(1 + min(squared + along * (ta < tb), _WORST) / width)
                    behind += math.log(1 + min(squared + along * (ta > tb), _WORST) / width)
                    inliers += squared < 9
                slide = error * (ta + tb) / (2 * spread)  # the error's divisor moves with t
                by_t = mix(1.0, normal, slide / 2, mix(1.0, a, 1.0, b))
                row = (*cross(b, cross(t, a)), dot(side, by_t), dot(up, by_t))
                weight = scale / (1 + squared / width)
                for j in range(5):
                    gradient[j] -= weight * row[j] * error
                    for k in range(5):
                        hessian[j, k] += weight * row[j] * row[k]
            invert(hessian)
            for j in range(5):
                step[j] = 0.0
                for k in range(5):
                    step[j] += hessian[j, k] * gradient[k]
            turn = step[0], step[1], step[2]
            x, y, z = turned(x, turn), turned(y, turn), turned(z, turn)
            t = unit(mix(1.0, t, 1.0, mix(step[3], side, step[4], up)))
        for j in range(3):
            m[j, 0], m[j, 1], m[j, 2], m[j, 3] = x[j], y[j], z[j], t[j] if ahead < behind else -t[j]
        scores[h, 0] = _CAUCHY * min(ahead, behind)
        scores[h, 1], scores[h, 2] = hessian[3, 3] + hessian[4, 4], inliers
