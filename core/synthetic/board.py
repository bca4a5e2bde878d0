"""A calibration board, waved before a camera with any lens."""

from collections.abc import Iterator

import cv2
import numpy as np

from kinopsis.core.arrays import Image
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import rotation_matrix


def board_views(
    picture: Image, camera: Camera, count: int, seed: int = 0, tilt: float = 0.6, roam: float = 0.3
) -> Iterator[Image]:
    """Grey, noisy images. The board turns by up to `tilt` radians from square to the axis, and its
    centre strays by up to `roam` of the frame."""
    rng, fine = np.random.default_rng(seed), camera.resized(2 * camera.width, 2 * camera.height)
    rays = fine.rays(np.dstack(np.meshgrid(range(fine.width), range(fine.height))))
    rays = np.nan_to_num(rays).astype(np.float32)
    # A fifth keeps the squares' edges on whole pixels; any other size would warp the board.
    paper = cv2.resize(picture, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    distance = camera.fx * paper.shape[1] / camera.width
    middle = (np.array(paper.shape[::-1]) - 1) / 2
    for _ in range(count):
        place = camera.rays(camera.size * (0.5 + rng.uniform(-roam, roam, 2)))
        facing = np.cross((0, 0, 1), place) * min(tilt, 0.6)
        axes = rotation_matrix(facing + rng.uniform(-1, 1, 3) * (tilt, tilt, 0.3))
        origin = place * distance * rng.uniform(1.5, 2.1) - axes[:, :2] @ middle
        hits = cv2.transform(rays, np.linalg.inv(np.column_stack([axes[:, :2], origin])))
        nearness = np.maximum(hits[..., 2:], np.float32(1e-9))
        image = cv2.remap(paper, hits[..., :2] / nearness, None, cv2.INTER_LINEAR, borderValue=140)
        image = cv2.GaussianBlur(
            cv2.resize(image, camera.size, None, 0, 0, cv2.INTER_AREA), (3, 3), 0.6
        )
        yield (30 + 0.75 * image + rng.normal(0, 2, image.shape)).astype(np.uint8)
