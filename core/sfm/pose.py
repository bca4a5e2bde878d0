"""The pose of one frame, from points that are themselves uncertain.

Each error is weighed by the corner's covariance plus the point's, as projected. A point of unknown
depth thus gives just the epipolar constraint.
"""

import math
from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import (
    Bools,
    Doubles,
    Doubles1,
    Doubles2,
    Doubles3,
    Floats,
    Floats2,
    Ints,
    Ints1,
    Mutable,
)
from kinopsis.core.compiled import kernel
from kinopsis.core.geometry.linear import cross, dot, invert, tangents, turned
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.optics import Optics
from kinopsis.core.sfm.reprojection import CAUCHY, OUTLIER, UNSEEN, columns, reproject


@dataclass(frozen=True)
class Fit:
    pose: Doubles  # world_from_camera
    covariance: Doubles  # (6, 6)
    errors: Doubles  # (n,): squared, in standard deviations

    @property
    def inliers(self) -> Bools:
        return self.errors < OUTLIER


def fit_pose(
    optics: Optics,
    atlas: Atlas,
    points: Ints,
    sightings: Floats,
    guess: Doubles,
    hold: bool = False,
) -> Fit:
    """Sightings whose point is -1 are skipped. With `hold`, only the orientation moves."""
    fit = Fit(guess.copy(), np.empty((6, 6)), np.full(len(points), UNSEEN))
    _fit(
        optics.packed,
        atlas.points,
        atlas.covariances,
        points,
        sightings,
        hold,
        fit.pose.reshape(1, 16),
        fit.covariance,
        fit.errors,
    )
    return fit


@kernel
def _fit(
    optics: Doubles1,
    points: Doubles2,
    covariances: Doubles3,
    rows: Ints1,
    sightings: Floats2,
    hold: bool,
    poses: Mutable[Doubles2],
    hessian: Mutable[Doubles2],
    errors: Mutable[Doubles1],
) -> None:
    gradient, step = np.empty(6), np.empty(6)
    width = CAUCHY
    for iteration in range(15):
        pose = columns(poses, 0)
        for m in range(6):
            gradient[m] = 0.0
            for n in range(6):
                hessian[m, n] = 0.0
            hessian[m, m] = 1e18 if hold and m < 3 else 1e-3
        product, count = 0.0, 1e-9
        for i in range(len(rows)):
            p = rows[i]
            if p < 0:
                continue
            eu, ev, du, dv, line, baseline = reproject(optics, pose, points, p, sightings, i)
            if math.isnan(eu):
                errors[i] = UNSEEN
                continue
            first, second = tangents((points[p, 3], points[p, 4], points[p, 5]))
            pu = dot(du, first), dot(du, second), dot(du, baseline)
            pv = dot(dv, first), dot(dv, second), dot(dv, baseline)
            uu, uv, vv = 1.0, 0.0, 1.0
            for m in range(3):
                row = covariances[p, m, 0], covariances[p, m, 1], covariances[p, m, 2]
                uu += pu[m] * dot(row, pu)
                uv += pu[m] * dot(row, pv)
                vv += pv[m] * dot(row, pv)
            scale = 1 / (uu * vv - uv * uv)
            errors[i] = scale * (vv * eu * eu - 2 * uv * eu * ev + uu * ev * ev)
            if iteration == 0:
                product, count = product + math.log(1e-3 + errors[i]), count + 1
                continue
            scale /= 1 + errors[i] / width
            q = -points[p, 6]
            ju = (q * du[0], q * du[1], q * du[2], *cross(du, line))
            jv = (q * dv[0], q * dv[1], q * dv[2], *cross(dv, line))
            for m in range(6):
                wu, wv = scale * (vv * ju[m] - uv * jv[m]), scale * (uu * jv[m] - uv * ju[m])
                gradient[m] -= wu * eu + wv * ev
                for n in range(6):
                    hessian[m, n] += wu * ju[n] + wv * jv[n]
        if iteration == 0:  # the loss starts as wide as the guess is wrong, and narrows
            width = max(CAUCHY, math.exp(product / count))
            continue
        invert(hessian)
        gain = 0.0
        for m in range(6):
            step[m] = 0.0
            for n in range(6):
                step[m] += hessian[m, n] * gradient[n]
            gain += step[m] * gradient[m]
        for k in range(3):
            poses[0, k], poses[0, 4 + k], poses[0, 8 + k] = turned(
                pose[k], (step[3], step[4], step[5])
            )
            poses[0, 4 * k + 3] += step[k]
        if width == CAUCHY and gain < 0.3:
            break
        width = max(CAUCHY, width / 5)
