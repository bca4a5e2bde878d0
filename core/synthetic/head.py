"""A head of ellipsoids with a painted face, in metres. It faces -z, so a camera sees it at rest.

head = Head(seed=1)
depth = head.draw(image, camera, camera_from_head)
"""

import cv2
import numpy as np

from kinopsis.core.arrays import Box, Doubles, Floats, Image
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import rigid, rotation_matrix

SIZE = (0.16, 0.22, 0.19)  # of the skull: width, height, depth

_PARTS = np.array(  # centre, then radii: skull, nose, chin, ears
    [
        [(0, 0, 0), np.divide(SIZE, 2)],
        [(0, 0.012, -0.088), (0.015, 0.03, 0.03)],
        [(0, 0.068, -0.045), (0.04, 0.036, 0.038)],
        [(-0.079, 0, 0), (0.008, 0.026, 0.016)],
        [(0.079, 0, 0), (0.008, 0.026, 0.016)],
    ]
)
_PAINT, _SPAN = 256, 0.24  # the face is painted from the front: its pixels, and the metres spanned


class Head:
    """The seed sets the looks."""

    def __init__(self, seed: int = 0) -> None:
        self._paint = _painted_face(np.random.default_rng(seed))

    def draw(self, image: Image, camera: Camera, camera_from_head: Doubles) -> Floats:
        """Paint onto a BGR image, and return each pixel's z, which is infinite off the head."""
        depth = np.full(image.shape[:2], np.inf, np.float32)
        rotation, position = camera_from_head[:3, :3], camera_from_head[:3, 3]
        centre, reach = camera.project(position), 0.14 * camera.fx / position[2]
        (left, top), (right, bottom) = np.clip(
            [centre - reach, centre + reach], 0, camera.size
        ).astype(int)
        if left == right or top == bottom:
            return depth
        rays = camera.rays(np.dstack(np.meshgrid(range(left, right), range(top, bottom))))
        origin, directions = -position @ rotation, (rays / rays[..., 2:]) @ rotation
        nearest, facing = depth[top:bottom, left:right], np.zeros(rays.shape[:2])
        for middle, radii in _PARTS:
            start, along = (origin - middle) / radii, directions / radii
            square, lead = np.einsum("...i,...i", along, along), along @ start
            gap = lead**2 - square * (start @ start - 1)
            distance = (-lead - np.sqrt(np.abs(gap))) / square
            hit = (gap > 0) & (distance < nearest)
            nearest[hit], facing[hit] = distance[hit], np.sqrt(gap[hit] / square[hit])
        seen = np.isfinite(nearest)
        surface = origin + directions * np.where(seen, nearest, 0)[..., None]
        places = ((surface[..., :2] / _SPAN + 0.5) * _PAINT).astype(np.float32)
        colours = cv2.remap(self._paint, places[..., 0], places[..., 1], cv2.INTER_LINEAR)
        image[top:bottom, left:right][seen] = (colours * (0.65 + 0.35 * facing[..., None]))[seen]
        return depth


def head_box(camera: Camera, camera_from_head: Doubles) -> Box:
    """The box around the skull, seen from the front."""
    position = camera_from_head[:3, 3]
    width, height = np.multiply(SIZE[:2], (camera.fx, camera.fy)) / position[2]
    x, y = camera.project(position) + 0.5
    return float(x - width / 2), float(y - height / 2), float(width), float(height)


def backdrop(camera: Camera, seed: int = 0) -> Image:
    """Coloured patches to stand before."""
    tiles = np.random.default_rng(seed).integers(50, 200, (12, 16, 3), np.uint8)
    tiles = cv2.resize(tiles, camera.size, interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.GaussianBlur(tiles, (0, 0), 1), np.uint8)


def _painted_face(rng: np.random.Generator) -> Image:
    skin, hair = rng.uniform(0.75, 1.1) * np.array([150, 180, 225]), rng.uniform(15, 80, 3)
    blotches = cv2.resize(
        rng.normal(1, 0.13, (40, 40)), (_PAINT, _PAINT), interpolation=cv2.INTER_CUBIC
    )
    face = (skin * blotches[..., None]).clip(0, 255).astype(np.uint8)

    def oval(
        x: float, y: float, width: float, height: float, colour: object, tilt: float = 0
    ) -> None:
        cv2.ellipse(
            face,
            ((128 + x, 128 + y), (width, height), tilt),
            np.asarray(colour).tolist(),
            -1,
            cv2.LINE_AA,
        )

    apart, level, brow, tilt = rng.uniform((24, -30, 12, -25), (44, -5, 24, 25))
    oval(rng.uniform(-50, 50), -115, 230, rng.uniform(70, 130), hair, rng.uniform(-25, 25))
    for side in (-1, 1):
        oval(side * apart, level, 32, 15, (235, 235, 235))
        oval(side * apart, level, 14, 14, hair / 2)
        oval(side * apart, level - brow, 38, 8, hair, side * tilt)
    if rng.random() < 0.5:
        oval(0, 105, 110, rng.uniform(30, 60), hair)
    oval(0, rng.uniform(48, 70), rng.uniform(35, 75), rng.uniform(9, 20), (70, 60, 150))
    return np.asarray(cv2.GaussianBlur(face, (0, 0), 1.5), np.uint8)


def nodding(time: float) -> Doubles:
    """The `camera_from_head` of a head that turns by 40 degrees, nods, tilts and sways."""
    angles = np.sin(np.multiply((2.1, 1.6, 1.2), time)) * (0.25, 0.7, 0.2)
    sway = np.sin(np.multiply((1.9, 2.6, 0.9), time)) * (0.1, 0.03, 0.15)
    return rigid(rotation_matrix(angles), np.add(sway, (0, 0, 0.7)))
