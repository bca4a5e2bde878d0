"""The demo's film: a camera sways before a screen that changes its texture, and a ball flies by."""

import math

import numpy as np

from kinopsis.core.arrays import Box, Doubles, Image
from kinopsis.core.synthetic.patterns import Pattern, PatternKind
from kinopsis.core.synthetic.raycast import Vector
from kinopsis.core.synthetic.scene import Scene, look_at, pinhole, pixel_rays

RATE = 30
KINDS: tuple[PatternKind, ...] = ("waves", "flames", "smoke")
SECONDS_PER_KIND = 3.0

_GAZE = (0.0, -0.35, 6.0)  # fixed, so that the screen stays in one part of the image


class Film:
    """Frames and their truth at any time. The seed changes the surfaces and the textures."""

    def __init__(self, width: int = 640, height: int = 480, seed: int = 0) -> None:
        self.camera = pinhole(width, height)
        patterns = {kind: Pattern(kind, seed) for kind in KINDS}
        self._rays = pixel_rays(self.camera)
        self._scene = Scene(
            seed, ball=_ball_centre, screen=lambda time: patterns[self.kind(time)].picture(time)
        )

    def image(self, time: float, region: tuple[int, int, int, int] | None = None) -> Image:
        x, y, w, h = region or (0, 0, self.camera.width, self.camera.height)
        rays = np.ascontiguousarray(self._rays[y : y + h, x : x + w])
        return self._scene.render(rays, self.world_from_camera(time), time)

    def world_from_camera(self, time: float) -> Doubles:
        position = (
            1.5 * math.sin(0.6 * time),
            0.2 * math.sin(1.1 * time),
            0.7 * (1 - math.cos(0.6 * time)) - 0.4,
        )
        return look_at(position, _GAZE)

    def ball_box(self, time: float) -> Box:
        return self._scene.ball_box(self.camera, self.world_from_camera(time), time)

    def kind(self, time: float) -> PatternKind:
        return KINDS[int(time / SECONDS_PER_KIND) % len(KINDS)]

    @property
    def screen_region(self) -> tuple[int, int, int, int]:
        """A part of the image that only ever shows the screen."""
        unit = self.camera.width / 40
        x, y = self.camera.cx - 4 * unit, self.camera.cy - 5.8 * unit
        return round(x), round(y), round(8 * unit), round(6 * unit)


def _ball_centre(time: float) -> Vector:
    return 0.8 * math.sin(0.9 * time - 0.8), 0.3 + 0.12 * math.cos(2.3 * time), 3.3
