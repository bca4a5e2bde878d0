"""What odometry gives: a pose for each frame, and a map."""

from dataclasses import dataclass
from typing import Literal

from kinopsis.core.arrays import Doubles, Floats, Ints

State = Literal["starting", "tracking", "rotation_only", "lost"]
Scale = Literal["arbitrary", "metric"]


@dataclass(frozen=True, kw_only=True)
class PoseEstimate:
    """Only `tracking` measures the position. `starting` and `rotation_only` hold the last one."""

    state: State
    reason: str = ""  # why the state is not `tracking`
    map: int = 0  # poses of different maps share neither origin nor scale
    scale: Scale = "arbitrary"  # the unit of every length here: metres if `metric`
    calibrated: bool = True  # False while the focal length is our own estimate
    focal_length: float = 0.0  # in pixels
    inliers: int = 0  # corners that agree with this pose

    world_from_camera: Doubles | None = None  # (4, 4): jumps when the map is corrected
    odom_from_camera: Doubles | None = None  # (4, 4): drifts, but never jumps
    world_from_base: Doubles | None = None  # (4, 4): given a mounting; x forward, z up
    odom_from_base: Doubles | None = None
    # (6, 6): position, then rotation, in the world's axes; with drift
    covariance: Doubles | None = None

    velocity: Doubles | None = None  # (3,): in the camera's axes, a second
    angular_velocity: Doubles | None = None  # (3,): in the camera's axes, radians a second
    heading: Doubles | None = None  # (3,): unit direction of travel, in the camera's axes
    heading_sigma: float | None = None  # radians
    focus_of_expansion: tuple[float, float] | None = None  # the heading's pixel, if in view
    time_to_contact: float | None = None  # seconds to what lies along the heading
    time_to_contact_sigma: float | None = None


@dataclass(frozen=True, kw_only=True)
class MapEstimate:
    """Poses are rows of tx ty tz qx qy qz qw, `world_from_camera`."""

    map: int
    scale: Scale
    points: Floats  # (n, 3)
    sigmas: Floats  # (n,): standard deviation of each point along its line of sight
    keyframes: Floats  # (k, 7), oldest first
    trajectory: Floats | None = None  # (m, 7): every posed frame, refined; only in the final map
    trajectory_times_ns: Ints | None = None  # (m,)
