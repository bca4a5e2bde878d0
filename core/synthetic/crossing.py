"""Two heads change places, and the nearer one hides the other on the way."""

import math

import numpy as np

from kinopsis.core.arrays import Box, Doubles, Image
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import rigid, rotation_matrix
from kinopsis.core.synthetic.head import Head, backdrop, head_box

RATE, FRAMES = 30, 75
NAMES = ("far", "near")

_CAMERA = Camera(320, 180, 300.0, 300.0, 159.5, 89.5)


class CrossingFilm:
    """The seed sets the looks. People are numbered as in `NAMES`."""

    def __init__(self, seed: int = 0) -> None:
        self._heads = Head(2 * seed), Head(2 * seed + 1)
        self._backdrop = backdrop(_CAMERA, seed)

    def image(self, frame: int) -> Image:
        image = self._backdrop.copy()
        for person, head in enumerate(self._heads):
            head.draw(image, _CAMERA, _pose(person, frame))
        return image

    def box(self, person: int, frame: int) -> Box:
        return head_box(_CAMERA, _pose(person, frame))

    def template(self, person: int) -> Image:
        """A portrait, taken nearer and before a plain wall."""
        image = np.full_like(self._backdrop, 150)
        pose = rigid(np.eye(3), np.array([0, 0, 0.7]))
        self._heads[person].draw(image, _CAMERA, pose)
        x, y, w, h = map(round, head_box(_CAMERA, pose))
        return image[y : y + h, x : x + w]


def _pose(person: int, frame: int) -> Doubles:
    side, progress = 2 * person - 1, frame / FRAMES
    position = np.array([side * 0.3 * (1 - 2 * progress), 0.01 * side, 1.15 - 0.1 * side])
    glance = 0.2 * math.sin(7 * progress + person) + math.atan2(position[0], position[2])
    return rigid(rotation_matrix(np.array([0, glance, 0.05 * side])), position)
