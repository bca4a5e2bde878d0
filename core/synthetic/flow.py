"""Points, their flow and their tracks under a known camera motion, on the plane z = 1."""

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles


def point_cloud(
    count: int, rng: np.random.Generator, depths: tuple[float, float] = (2.0, 8.0)
) -> Doubles:
    """(count, 3) points that fill a view 53 degrees across."""
    rays = np.column_stack([rng.uniform(-0.5, 0.5, (count, 2)), np.ones(count)])
    return np.asarray(rays * rng.uniform(*depths, (count, 1)))


def motion_field(cloud: Doubles, velocity: ArrayLike, spin: ArrayLike) -> tuple[Doubles, Doubles]:
    """The points' images, and their rates of change as the camera moves and turns."""
    rates = -np.asarray(velocity) - np.cross(np.asarray(spin, float), cloud)
    points = cloud[:, :2] / cloud[:, 2:]
    return points, (rates[:, :2] - points * rates[:, 2:]) / cloud[:, 2:]


def seen_from(cloud: Doubles, rotation: Doubles, position: ArrayLike) -> Doubles:
    """The points' images in a camera with this `world_from_camera` rotation and position."""
    local = (cloud - np.asarray(position)) @ rotation
    return np.asarray(local[:, :2] / local[:, 2:])
