"""The maths: arrays and a time go in, a result comes out. No sockets, files or clocks."""

from typing import TYPE_CHECKING

from kinopsis.core.errors import InputError
from kinopsis.core.lazy import lazy_names

if TYPE_CHECKING:
    from kinopsis.core.geometry.camera import Camera

__all__ = ["Camera", "InputError"]

__getattr__ = lazy_names(
    Camera="kinopsis.core.geometry.camera",
)
