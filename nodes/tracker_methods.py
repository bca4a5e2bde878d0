"""Which tracker follows each target of the tracker node. Only the chosen one is imported."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from kinopsis.core.arrays import Box, Image
from kinopsis.core.errors import InputError
from kinopsis.core.tracking.outline import ShapeSpace, in_box, learn_dynamics
from kinopsis.core.tracking.track import TargetTracker
from kinopsis.core.tracking.tracker import Tracker
from kinopsis.nodes.base import Settings
from kinopsis.stream.calibration import load_camera
from kinopsis.stream.outlines import read_outlines

_SOLIDS = ("ellipsoid", "cuboid")
_USED_BY = {
    "templates": ("box",),
    "outline": ("outline",),
    "dynamics": ("outline",),
    "camera": _SOLIDS,
    "size": _SOLIDS,
}


class MethodSettings(Settings):
    method: Literal["box", "outline", "ellipsoid", "cuboid"] = "box"
    templates: Path | None = None  # a folder of named pictures, to verify each track against
    outline: tuple[tuple[float, float], ...] | None = Field(None, max_length=10_000)  # x, y
    dynamics: Path | None = None  # the outlines.csv of an earlier run, to learn the motion from
    camera: Path | None = None  # a calibration file
    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None  # width, height, depth


class Method:
    """Starts a tracker from an image, a box and a seed."""

    def __init__(self, settings: MethodSettings) -> None:
        for name, methods in _USED_BY.items():
            if getattr(settings, name) is not None and settings.method not in methods:
                wanted = " or ".join(methods)
                raise InputError(f"{name} is for the method {wanted}, not {settings.method}")
        self._settings = settings
        self._start: Callable[..., TargetTracker] = Tracker
        if settings.templates:
            from kinopsis.core.tracking.verification import VerifyingTracker
            from kinopsis.stream.templates import load_gallery

            self._start = partial(VerifyingTracker, gallery=load_gallery(settings.templates))
        elif settings.method == "outline":
            self._start = _outlines(settings)
        elif settings.method != "box":
            from kinopsis.core.tracking.shape import ShapeTracker

            self._start = partial(ShapeTracker, shape=settings.method, size=settings.size)
        self._size: tuple[int, int] | None = None

    def check(self, size: tuple[int, int]) -> None:
        if self._settings.camera and size != self._size:
            self._start = partial(self._start, camera=load_camera(self._settings.camera, size))
            self._size = size

    def __call__(self, image: Image, box: Box, seed: int) -> TargetTracker:
        self.check((image.shape[1], image.shape[0]))
        return self._start(image, box, seed)


def _outlines(settings: MethodSettings) -> Callable[[Image, Box, int], TargetTracker]:
    from kinopsis.core.tracking.condensation import OutlineTracker

    form = in_box((0, 0, 1, 1), settings.outline)
    track = read_outlines(settings.dynamics) if settings.dynamics else None

    def start(image: Image, box: Box, seed: int) -> TargetTracker:
        outline = in_box(box, form)
        dynamics = None
        if track:
            dynamics = learn_dynamics(ShapeSpace(outline).fit(track.outlines), track.interval)
        return OutlineTracker(image, box, seed, outline, dynamics=dynamics)

    return start
