"""The maths: arrays and a time go in, a result comes out. No sockets, files or clocks."""

from typing import TYPE_CHECKING

from kinopsis.core.errors import InputError
from kinopsis.core.lazy import lazy_names

if TYPE_CHECKING:
    from kinopsis.core.geometry.camera import Camera
    from kinopsis.core.sfm.motion import Mounting
    from kinopsis.core.sfm.odometry import Odometry
    from kinopsis.core.tracking.multi import MultiTracker
    from kinopsis.core.tracking.track import Track
    from kinopsis.core.tracking.tracker import Tracker

__all__ = ["Camera", "InputError", "Mounting", "MultiTracker", "Odometry", "Track", "Tracker"]

__getattr__ = lazy_names(
    Camera="kinopsis.core.geometry.camera",
    Mounting="kinopsis.core.sfm.motion",
    MultiTracker="kinopsis.core.tracking.multi",
    Odometry="kinopsis.core.sfm.odometry",
    Track="kinopsis.core.tracking.track",
    Tracker="kinopsis.core.tracking.tracker",
)
