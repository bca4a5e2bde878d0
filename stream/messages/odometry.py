"""Corners, poses and maps, and the wheel speed that gives them a scale."""

from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import MAX_PIXELS
from kinopsis.core.errors import InputError
from kinopsis.core.features.corners import DESCRIPTOR_BYTES, MAX_CORNERS, Corners
from kinopsis.core.sfm.estimates import MapEstimate, PoseEstimate
from kinopsis.stream.messages.base import SMALL_BYTES, Message, check_shapes


@dataclass(frozen=True, kw_only=True)
class Features(Message, Corners):
    topic = "features"
    most_bytes = SMALL_BYTES

    def check(self) -> None:
        """Kernels index by these without bounds checks."""
        super().check()
        n, (width, height) = np.size(self.ids), self.size
        check_shapes(self, ids=(n,), pixels=(n, 2), velocities=(n, 2), covariances=(n, 3))
        check_shapes(self, descriptors=(n, DESCRIPTOR_BYTES))
        if n > MAX_CORNERS or min(width, height) < 1 or width * height > MAX_PIXELS:
            raise InputError(f"features are limited to {MAX_CORNERS} corners, in at most 8K")
        if n and not (
            self.ids[0] >= 0
            and (self.ids[1:] > self.ids[:-1]).all()
            and np.abs(self.pixels).max() <= 2 * max(width, height)
            and np.isfinite(self.velocities).all()
            and np.isfinite(self.covariances).all()
        ):
            raise InputError("corners must have ascending ids and finite values, in the image")


@dataclass(frozen=True, kw_only=True)
class Pose(Message, PoseEstimate):
    topic = "pose"
    most_bytes = SMALL_BYTES

    def check(self) -> None:
        super().check()
        check_shapes(self, world_from_camera=(4, 4), odom_from_camera=(4, 4), covariance=(6, 6))
        check_shapes(self, world_from_base=(4, 4), odom_from_base=(4, 4))
        check_shapes(self, velocity=(3,), angular_velocity=(3,), heading=(3,))
        if self.state == "tracking" and self.world_from_camera is None:
            raise InputError("a pose that is tracking must have a world_from_camera")


@dataclass(frozen=True, kw_only=True)
class Map(Message, MapEstimate):
    """A bounded sample of the map now and then, and all of it when the source ends."""

    topic = "map"

    def check(self) -> None:
        super().check()
        check_shapes(self, points=(np.size(self.sigmas), 3), sigmas=(-1,), keyframes=(-1, 7))
        frames = -1 if self.trajectory_times_ns is None else np.size(self.trajectory_times_ns)
        check_shapes(self, trajectory=(frames, 7), trajectory_times_ns=(-1,))


@dataclass(frozen=True, kw_only=True)
class Speed(Message):
    """Published by the user's program, with the index and time of the newest frame."""

    topic = "speed"
    most_bytes = SMALL_BYTES

    metres_per_second: float

    def check(self) -> None:
        super().check()
        if not abs(self.metres_per_second) < 1e6:
            raise InputError(f"{self.metres_per_second} is not a speed in metres a second")
