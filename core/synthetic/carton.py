"""A printed carton, in metres, centred on its own axes."""

from itertools import product

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Image
from kinopsis.core.geometry.camera import Camera

SIZE = (0.2, 0.14, 0.1)


def draw_carton(image: Image, camera: Camera, camera_from_carton: Doubles) -> None:
    """Paint onto a BGR image, for a camera without distortion."""
    rotation, position = camera_from_carton[:3, :3], camera_from_carton[:3, 3]
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32)
    for face, (axis, side) in enumerate(product(range(3), (-1, 1))):
        corners = np.insert(square, axis, side, axis=1) * SIZE / 2 @ rotation.T + position
        if side * rotation[:, axis] @ corners[0] < 0:
            rng = np.random.default_rng(face)
            blocks = (rng.uniform(90, 255, 3) * rng.uniform(0.5, 1, (4, 4, 1))).astype(np.uint8)
            pixels = camera.project(corners).astype(np.float32)
            cv2.warpPerspective(
                blocks.repeat(16, axis=0).repeat(16, axis=1),
                cv2.getPerspectiveTransform(31.5 * (square + 1), pixels),
                camera.size,
                image,
                borderMode=cv2.BORDER_TRANSPARENT,
            )
