"""The maths: arrays and a time go in, a result comes out. No sockets, files or clocks."""

from typing import TYPE_CHECKING

from kinopsis.core.errors import InputError
from kinopsis.core.lazy import lazy_names

if TYPE_CHECKING:
    from kinopsis.core.geometry.camera import Camera
    from kinopsis.core.sfm.motion import Mounting
    from kinopsis.core.sfm.odometry import Odometry

__all__ = ["Camera", "InputError", "Mounting", "Odometry"]

__getattr__ = lazy_names(
    Camera="kinopsis.core.geometry.camera",
    Mounting="kinopsis.core.sfm.motion",
    Odometry="kinopsis.core.sfm.odometry",
)
