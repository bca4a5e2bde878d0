"""Corners in, a pose for each frame and now and then the map out."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.sfm.estimator import Options, StructureFromMotion
from kinopsis.core.sfm.methods import Method, estimator
from kinopsis.core.sfm.motion import Mounting
from kinopsis.core.sfm.optics import Optics
from kinopsis.nodes.base import Node, Settings
from kinopsis.stream.calibration import fitted, load_camera
from kinopsis.stream.maps import load_map, save_map
from kinopsis.stream.messages.base import Message
from kinopsis.stream.messages.odometry import Features, Map, Pose, Speed

_MAP_POINTS = 4000
_MAP_PERIOD = 0.5  # seconds between maps, at least
_SPEED_AGE = 0.5  # seconds, beyond which a wheel's reading says nothing


class SfmSettings(Settings):
    camera: Path | None = None  # a calibration file
    intrinsics: Camera | None = None  # the source's own calibration, if there is no file
    camera_height: float | None = None  # metres over the ground
    speed: bool = False  # take the scale from the `speed` topic
    mounting: Mounting | None = None
    load_map: Path | None = None
    save_map: Path | None = None
    method: Method = "bundle"


class SfmNode(Node[SfmSettings]):
    driver = Features
    publishes = (Pose, Map)

    def __init__(self, settings: SfmSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self.reads = (Speed,) if settings.speed else ()
        self._options = Options(camera_height=settings.camera_height, mounting=settings.mounting)
        if settings.method == "sis" and (settings.speed or settings.save_map):
            raise InputError("speed and save_map are for the method bundle, not sis")
        self._atlas = load_map(settings.load_map) if settings.load_map else None
        if target := settings.save_map:
            if target.exists():
                raise InputError(f"{target} exists already, and a map is never overwritten")
            if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
                raise InputError(f"{target}: its folder is missing or read-only")
        # Made again at the first frame; here it checks the settings and compiles the kernels.
        self._sfm = estimator(settings.method, None, seed, self._options, self._atlas)
        self._last: Features | None = None
        self._mapped_keyframes, self._mapped_time = 0, -float("inf")

    def check(self, size: tuple[int, int]) -> None:
        if self.settings.camera:
            self.calibration = load_camera(self.settings.camera, size=size)
        elif self.settings.intrinsics:
            self.calibration = fitted(self.settings.intrinsics, size, "the source's calibration")
        if self._atlas:
            Optics(self.calibration).adopt(self._atlas.lens, size)

    def step(self, message: Features) -> Iterable[Message]:
        if self._last is None:
            if self.calibration is None:
                self.check(message.size)
            self._sfm = estimator(
                self.settings.method, self.calibration, self.seed, self._options, self._atlas
            )
        self._last, wheel = message, self.newest(Speed)
        fresh = wheel is not None and abs(message.time - wheel.time) < _SPEED_AGE
        pose = self._sfm.update(
            message, message.time, wheel.metres_per_second if wheel and fresh else None
        )
        self.waiting = pose.reason
        yield Pose(index=message.index, time=message.time, **vars(pose))

        changed = pose.state == "tracking" and self._sfm.keyframes != self._mapped_keyframes
        if changed and abs(message.time - self._mapped_time) >= _MAP_PERIOD:
            self._mapped_keyframes, self._mapped_time = self._sfm.keyframes, message.time
            yield Map(index=message.index, time=message.time, **vars(self._sfm.map(_MAP_POINTS)))

    def resume(self, last: Pose) -> None:
        self._options = replace(self._options, first_map=last.map + 1)

    def finish(self) -> Iterable[Map]:
        if self._last:
            yield Map(index=self._last.index, time=self._last.time, **vars(self._sfm.refined_map()))
            if self.settings.save_map and isinstance(self._sfm, StructureFromMotion):
                save_map(self.settings.save_map, self._sfm.atlas)
