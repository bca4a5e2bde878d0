"""The camera model. The first pixel's centre is (0, 0); x is right, y down, z forward."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. `distortion` is k1 k2 p1 p2 k3 (radtan) or k1..k4 (equidistant)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: Literal["radtan", "equidistant"] = "radtan"
    distortion: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def matrix(self) -> Doubles:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def resized(self, width: int, height: int) -> "Camera":
        """The camera whose images are this one's, scaled to another size."""
        across, down = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5,
            cy=(self.cy + 0.5) * down - 0.5,
        )

    def project(self, points: ArrayLike) -> Doubles:
        """Pixels (..., 2) of points (..., 3) in the camera's axes; NaN outside the lens's field."""
        from kinopsis.core.geometry.lens import project_all  # loads numba

        points = np.ascontiguousarray(points, float)
        pixels = np.empty((*points.shape[:-1], 2))
        project_all(self.lens, points.reshape(-1, 3), pixels.reshape(-1, 2))
        return pixels

    def rays(self, pixels: ArrayLike) -> Doubles:
        """Unit rays (..., 3) of pixels (..., 2); NaN where no ray lands on the pixel."""
        from kinopsis.core.geometry.lens import unproject_all

        pixels = np.ascontiguousarray(pixels, float)
        rays = np.empty((*pixels.shape[:-1], 3))
        unproject_all(self.lens, pixels.reshape(-1, 2), rays.reshape(-1, 3))
        return rays

    def undistort(self, pixels: ArrayLike) -> Doubles:
        """Where the rays of these pixels meet the plane z = 1; NaN for those that never do."""
        rays = self.rays(pixels)
        return rays[..., :2] / np.where(rays[..., 2:] > 0, rays[..., 2:], np.nan)

    @cached_property
    def lens(self) -> Doubles:
        """fx fy cx cy, 1 for a fisheye, the cosine of the widest ray, and five coefficients."""
        fisheye = self.model == "equidistant"
        k = (*self.distortion, 0.0, 0.0, 0.0, 0.0, 0.0)[:5]
        # The field ends where the polynomial folds back, and two rays would share a pixel.
        angles = np.radians(np.arange(1, 150 if fisheye else 86))
        radii = angles if fisheye else np.tan(angles)
        radial = k[:4] if fisheye else (k[0], k[1], k[4])
        rising = np.diff(radii * np.polyval([*radial[::-1], 1], radii**2), append=-np.inf) > 0
        field = math.cos(angles[rising.argmin()])
        return np.array([self.fx, self.fy, self.cx, self.cy, fisheye, field, *k], float)
