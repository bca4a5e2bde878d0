"""How far the map may have drifted: errors of position, rotation and scale, carried along.

An error of rotation or of scale at one keyframe displaces the next by the lever between them.
Each keyframe takes its drift from the oldest one that it shares points with, so a loop shrinks it.
"""

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.geometry.rigid import cross_matrix
from kinopsis.core.sfm.atlas import Atlas

# The variance of a keyframe's pose, over that of its own fit. A real lens's errors are shared by
# all corners, and do not average out as the fit supposes.
_HOP = 2500.0
_SCALE_HOP = 0.01
_METRIC_SCALE = 0.015  # where metres are measured, the scale's error does not grow


def drift_at(atlas: Atlas, keyframe: int, pose: Doubles) -> Doubles:
    """The (7, 7) covariance that a pose inherits from a keyframe."""
    lever, carry = pose[:3, 3] - atlas.poses[keyframe, :3, 3], np.eye(7)
    carry[:3, 3:6], carry[:3, 6] = -cross_matrix(lever), lever
    return np.asarray(carry @ atlas.drifts[keyframe] @ carry.T)


def record_drift(atlas: Atlas, keyframe: int, covariance: Doubles) -> None:
    """Of a new keyframe, whose own fit has this covariance."""
    before, oldest = atlas.neighbours[keyframe]
    parent = oldest if oldest not in (-1, keyframe) else before
    drift = drift_at(atlas, parent, atlas.poses[keyframe]) if parent >= 0 else np.zeros((7, 7))
    drift[:6, :6] += _HOP * covariance
    drift[6, 6] += _SCALE_HOP**2
    if atlas.maps[keyframe] in atlas.metric:
        shrink = min(_METRIC_SCALE / np.sqrt(drift[6, 6]), 1)
        drift[6] *= shrink
        drift[:, 6] *= shrink
    atlas.drifts[keyframe] = drift
