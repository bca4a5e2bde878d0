"""A room to film, in metres, with x right, y down and z forward.

scene, camera = Scene(), pinhole(640, 480)
image = scene.render(pixel_rays(camera), look_at((0, 0, 0), (0, 0, 5)), time=0.0)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Box, Doubles, Floats, Image
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.synthetic.raycast import Solids, Vector, cast_rays

Corners = tuple[Vector, Vector]  # of an upright box: low, then high

_BLOCKS = (
    ((-3.1, -0.9, 3.6), (-2.3, 1.5, 4.4)),
    ((2.2, -0.3, 3.9), (3.2, 1.5, 4.8)),
    ((-1.7, 0.9, 4.3), (-0.6, 1.5, 5.1)),
    ((0.7, 1.1, 4.0), (1.5, 1.5, 4.7)),
)


@dataclass(frozen=True)
class Scene:
    """Every surface has its own pattern. The floor is at y = 1.5 by default."""

    seed: int = 0
    room: Corners = ((-4.5, -2.6, -4.0), (4.5, 1.5, 6.0))
    blocks: Sequence[Corners] = _BLOCKS
    ball: Callable[[float], Vector] | None = None  # its centre at a time
    ball_radius: float = 0.25
    screen: Callable[[float], Floats] | None = None  # its picture at a time: see `Pattern`
    screen_box: Box = (-1.0, -1.7, 2.0, 1.5)  # on the far wall

    def render(self, rays: Floats, world_from_camera: Doubles, time: float = 0.0) -> Image:
        """A BGR image, given the camera's `pixel_rays`."""
        solids = Solids(
            np.array(self.room, float),
            np.array(self.blocks, float).reshape(-1, 2, 3),
            np.array([*self.ball(time), self.ball_radius]) if self.ball else np.zeros(4),
            np.array(self.screen_box, float) if self.screen else np.full(4, np.nan),
            self.screen(time) if self.screen else np.zeros((2, 2, 3), np.float32),
            self._tiles,
        )
        row, column = rays.shape[0] // 2, rays.shape[1] // 2
        pixel_angle = float(np.linalg.norm(rays[row, column] - rays[row, column - 1]))
        image = np.empty(rays.shape, np.uint8)
        cast_rays(rays, pixel_angle, np.ascontiguousarray(world_from_camera), solids, image)
        return image

    def ball_box(self, camera: Camera, world_from_camera: Doubles, time: float) -> Box:
        """The exact box around the ball, for a camera without distortion."""
        assert self.ball is not None
        centre = (np.linalg.inv(world_from_camera) @ (*self.ball(time), 1))[:3]
        bearing = np.arctan2(centre[:2], centre[2])
        half_angle = np.arcsin(self.ball_radius / np.hypot(centre[:2], centre[2]))
        low, high = (
            np.tan(bearing + side * half_angle) * (camera.fx, camera.fy) for side in (-1, 1)
        )
        # A box counts from the first pixel's corner, and the principal point from its centre.
        x, y = (low + np.array([camera.cx, camera.cy]) + 0.5).tolist()
        width, height = (high - low).tolist()
        return x, y, width, height

    @cached_property
    def _tiles(self) -> Floats:
        return np.random.default_rng(self.seed).uniform(-1, 1, (256, 256)).astype(np.float32)


def pinhole(width: int, height: int) -> Camera:
    """A camera without distortion that sees 65 degrees across."""
    focal = 0.785 * width
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def pixel_rays(camera: Camera) -> Floats:
    """The unit ray of every pixel, (height, width, 3), through either lens model."""
    pixels = np.dstack(np.meshgrid(range(camera.width), range(camera.height))).astype(float)
    undistort = cv2.undistortPoints if camera.model == "radtan" else cv2.fisheye.undistortPoints
    plane = undistort(pixels.reshape(-1, 1, 2), camera.matrix, np.array(camera.distortion))
    rays = np.dstack([plane.reshape(pixels.shape), np.ones(pixels.shape[:2])])
    return np.asarray(rays / np.linalg.norm(rays, axis=2, keepdims=True), np.float32)


def look_at(position: ArrayLike, target: ArrayLike) -> Doubles:
    """The `world_from_camera` of an upright camera."""
    forward = np.subtract(target, position, dtype=float)
    right = np.cross((0, 1, 0), forward)
    axes = np.column_stack([right, np.cross(forward, right), forward])
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes / np.linalg.norm(axes, axis=0), position
    return pose
