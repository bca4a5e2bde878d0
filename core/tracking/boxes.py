"""Checks and measures on boxes: x, y, w, h in pixels from 0."""

import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Box, Doubles
from kinopsis.core.errors import InputError

MAX_DETECTIONS = 1000


class Placement(NamedTuple):
    """A turned rectangle in the image."""

    x: float  # of the centre
    y: float
    width: float
    height: float
    angle: float = 0.0  # clockwise, in radians

    @classmethod
    def of(cls, box: Box) -> "Placement":
        x, y, w, h = box
        return cls(x + w / 2, y + h / 2, w, h)

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)

    @property
    def box(self) -> Box:
        """The upright box around the rectangle's inscribed ellipse."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        w = math.hypot(self.width * cos, self.height * sin)
        h = math.hypot(self.width * sin, self.height * cos)
        return self.x - w / 2, self.y - h / 2, w, h

    @property
    def centre(self) -> Doubles:
        return np.array([self.x, self.y])

    def axes(self, shape: Doubles) -> Doubles:
        """The 2x2 map from offsets in a picture, where the rectangle is `shape`, to the image."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        across, down = self.width / shape.item(0), self.height / shape.item(1)
        return np.array([[cos * across, -sin * down], [sin * across, cos * down]])

    def offset(self, across: float, down: float) -> tuple[float, float]:
        """The point that is so many widths and heights from the centre."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        x, y = across * self.width, down * self.height
        return self.x + cos * x - sin * y, self.y + sin * x + cos * y

    def zoomed(self, across: float, down: float) -> "Placement":
        """The same rectangle in a resized image."""
        x, y, width, height, angle = self
        return Placement(x * across, y * down, width * across, height * down, angle)

    def at(self, centre: Doubles) -> "Placement":
        return Placement(float(centre[0]), float(centre[1]), *self[2:])


def clipped_box(box: Any, size: tuple[int, int]) -> Box:
    """Return the part of a user's box inside a frame of this width and height, or refuse it."""
    frame = f"the {size[0]}x{size[1]} frame"
    try:
        x, y, w, h = map(float, box)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"a box must be four numbers x,y,w,h, not {box!r:.60}") from None
    given = f"the box {x:g},{y:g},{w:g},{h:g}"
    if not math.isfinite(x + y + w + h):
        raise InputError(f"{given} must be four finite numbers")
    if min(w, h) < 1:
        raise InputError(f"{given} is empty: give x,y,w,h in pixels, within {frame}")
    inside = visible_part((x, y, w, h), size)
    if min(inside[2:]) < 1:
        raise InputError(f"{given} lies outside {frame}")
    if not np.allclose(inside, (x, y, w, h)):
        clipped = ",".join(f"{value:g}" for value in inside)
        logging.getLogger("kinopsis").warning(f"Clipped {given} to {frame}: {clipped}.")
    return inside


def checked_detections(boxes: Any) -> tuple[Box, ...]:
    """Take a detector's boxes as any sequence or array, or refuse them."""
    try:
        checked = tuple((float(x), float(y), float(w), float(h)) for x, y, w, h in boxes)
    except (TypeError, ValueError, OverflowError):
        raise InputError("detections must be boxes of four numbers x,y,w,h") from None
    if len(checked) > MAX_DETECTIONS:
        raise InputError(f"{len(checked)} detections are past the limit of {MAX_DETECTIONS}")
    if not np.isfinite(checked).all():
        raise InputError("detections must be finite")
    if any(min(box[2:]) < 0 for box in checked):
        raise InputError("detections must be x,y,w,h, with no negative width or height")
    return checked


def visible_part(box: Box, size: tuple[int, int]) -> Box:
    """The part inside the frame, which may have no width or height."""
    x, y, w, h = box
    left, right = (min(max(edge, 0.0), float(size[0])) for edge in (x, x + w))
    top, bottom = (min(max(edge, 0.0), float(size[1])) for edge in (y, y + h))
    return left, top, right - left, bottom - top


def intersection(first: ArrayLike, second: ArrayLike) -> Doubles:
    """The area that boxes share. The last axis holds a box, and the others broadcast."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    return np.asarray((far - np.maximum(a[..., :2], b[..., :2])).clip(min=0).prod(axis=-1))


def union(boxes: Sequence[Box]) -> Box:
    """The box around them all."""
    left, top = (min(box[axis] for box in boxes) for axis in (0, 1))
    right, bottom = (max(box[axis] + box[axis + 2] for box in boxes) for axis in (0, 1))
    return left, top, right - left, bottom - top


def area(boxes: ArrayLike) -> Doubles:
    return np.asarray(np.asarray(boxes, np.float64)[..., 2:].prod(axis=-1))


def iou(first: ArrayLike, second: ArrayLike) -> Doubles:
    """Intersection over union."""
    shared = intersection(first, second)
    return np.asarray(shared / np.maximum(area(first) + area(second) - shared, 1e-9))
