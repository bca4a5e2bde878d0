"""Rendered camera flights, and how far poses are from their truth."""

import math
from functools import cache

import numpy as np

from kinopsis.core.geometry.rigid import rigid, rotation_matrix, rotation_vector
from kinopsis.core.synthetic.scene import Scene, pinhole, pixel_rays

RATE = 30
CAMERA = pinhole(320, 240)
ROOM = Scene()

_rays = cache(pixel_rays)


def at(x=0.0, y=0.0, z=0.0, yaw=0.0, pitch=0.0, roll=0.0):
    """A `world_from_camera`. Yaw turns right and pitch looks up, in radians."""
    turns = rotation_matrix(np.diag([pitch, yaw, roll]))
    return rigid(turns[1] @ turns[0] @ turns[2], np.array([x, y, z]))


def sway(count):
    return [
        at(
            math.sin(i / 25),
            0.2 * math.sin(i / 11),
            i / 100,
            -0.2 * math.sin(i / 20),
            0.1 * math.sin(i / 17),
        )
        for i in range(count)
    ]


def film(path, scene=ROOM, camera=CAMERA):
    """Grey frames with a little sensor noise."""
    noise = np.random.default_rng(0).integers(0, 4, (7, camera.height, camera.width), np.uint8)
    for i, pose in enumerate(path):
        yield np.minimum(scene.render(_rays(camera), pose, i / RATE)[..., 1], 250) + noise[i % 7]


def fly(odometry, frames, **extras):
    return [odometry.update(frame, i / RATE, **extras) for i, frame in enumerate(frames)]


def tracked(poses, path):
    """The positions of the posed frames, and their truth."""
    pairs = [
        (p.world_from_camera, t) for p, t in zip(poses, path, strict=True) if p.state == "tracking"
    ]
    return np.array(pairs).transpose(1, 0, 2, 3)[..., :3, 3]


def error(poses, path):
    """The root mean square error after the best similarity, as a share of the path's length."""
    got, want = (each - each.mean(0) for each in tracked(poses, path))
    u, singular, vt = np.linalg.svd(want.T @ got)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])
    fitted = singular @ signs / (got**2).sum() * got @ (u * signs @ vt).T
    return math.sqrt(((want - fitted) ** 2).sum(1).mean()) / length(want)


def length(positions):
    return np.linalg.norm(np.diff(positions, axis=0), axis=1).sum()


def degrees_between(a, b):
    return math.degrees(np.linalg.norm(rotation_vector(a[:3, :3].T @ b[:3, :3])))
