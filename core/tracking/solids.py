"""Approximate 3D models of a target, centred on their own axes: x right, y down, z away."""

from itertools import product
from typing import Protocol

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.geometry.rigid import cross_matrix


class Solid(Protocol):
    radii: Doubles  # half of the width, height and depth

    def hit(self, eye: Doubles, rays: Doubles) -> tuple[Doubles, Doubles]:
        """The points and unit normals where (n, 3) rays first meet the surface; NaN for a miss."""

    def contour(self, eye: Doubles) -> tuple[Doubles, Doubles]:
        """Points and tangents on the edges that the solid shows from there."""


class Ellipsoid:
    def __init__(self, radii: Doubles) -> None:
        self.radii = radii

    def hit(self, eye: Doubles, rays: Doubles) -> tuple[Doubles, Doubles]:
        start, along = eye / self.radii, rays / self.radii
        square, lead = (along * along).sum(axis=1), along @ start
        gap = lead**2 - square * (start @ start - 1)
        distances = (-lead - np.sqrt(np.where(gap > 0, gap, np.nan))) / square
        points = eye + distances[:, None] * rays
        normals = points / self.radii**2
        return points, normals / np.linalg.norm(normals, axis=1, keepdims=True)

    def contour(self, eye: Doubles) -> tuple[Doubles, Doubles]:
        # Scaled to a unit sphere, the rays graze it along a circle.
        start = eye / self.radii
        square = max(float(start @ start), 1.01)
        plane = np.linalg.svd(cross_matrix(start))[2][:2] * np.sqrt(1 - 1 / square)
        points = start / square + _CIRCLE @ plane
        return points * self.radii, (_CIRCLE[:, ::-1] * (-1, 1)) @ plane * self.radii


class Cuboid:
    def __init__(self, radii: Doubles) -> None:
        self.radii = radii

    def hit(self, eye: Doubles, rays: Doubles) -> tuple[Doubles, Doubles]:
        rays = np.where(rays == 0, 1e-12, rays)
        entries, exits = ((side * np.sign(rays) * self.radii - eye) / rays for side in (-1, 1))
        distances = np.where(entries.max(axis=1) < exits.min(axis=1), entries.max(axis=1), np.nan)
        normals = -np.sign(rays) * (entries == distances[:, None])
        return eye + distances[:, None] * rays, normals

    def contour(self, eye: Doubles) -> tuple[Doubles, Doubles]:
        on_a_seen_face = (_EDGE_POINTS * eye > self.radii) & (_EDGE_TANGENTS == 0)
        seen = on_a_seen_face.any(axis=1)
        return _EDGE_POINTS[seen] * self.radii, _EDGE_TANGENTS[seen]


_CIRCLE = np.column_stack([turn(np.arange(32) * np.pi / 16) for turn in (np.cos, np.sin)])
_ALONG_X = np.array(list(product(np.linspace(-0.96, 0.96, 5), (-1, 1), (-1, 1))))
_EDGE_POINTS = np.vstack([np.roll(_ALONG_X, axis, axis=1) for axis in range(3)])
_EDGE_TANGENTS = np.repeat(np.eye(3), len(_ALONG_X), axis=0)
