"""Find the things that move, from past frames only, with a still or a moving camera.

finder = MotionFinder()
for image, time in frames:
    boxes = finder.update(image, time)
"""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Box, Floats, Image, checked_image
from kinopsis.core.filtering.markov_field import label_field
from kinopsis.core.threads import one_thread
from kinopsis.core.tracking.background import FOREGROUND, Background
from kinopsis.core.tracking.ghosts import Bounds, mark_ghosts

WORKING_PIXELS = 26_000
SMOOTHNESS = 0.45
GAP = 7  # parts of one thing lie nearer than this, in working pixels
LEAST_AREA = 24  # working pixels
MOST_THINGS = 32
NEW_SCENE = 0.5  # with this share of the frame changed, the background is learnt afresh


class MotionFinder:
    """`mask` is the latest foreground, 0 or 1, over the whole frame at the working size."""

    def __init__(self) -> None:
        self.mask: Image = np.zeros((1, 1), np.uint8)
        self._background: Background | None = None
        self._scale = (1.0, 1.0)  # source pixels in a working pixel
        self._time = 0.0

    @one_thread
    def update(self, image: Image, time: float) -> list[Box]:
        """A box around each moving thing, largest first."""
        image = checked_image(image)
        small = _shrunk(image)
        self._scale = image.shape[1] / small.shape[2], image.shape[0] / small.shape[1]
        elapsed, self._time = max(0.0, time - self._time), time
        background = self._background
        if background is None or background.picture.shape != small.shape:
            return self._start(small)

        background.align(small, elapsed)
        labels = label_field(background.costs(small), SMOOTHNESS).astype(np.uint8)
        if cv2.countNonZero(labels) > NEW_SCENE * labels.size:
            return self._start(small)
        for bounds in _regions(labels, 1):
            mark_ghosts(small, background, bounds, labels)
        background.learn(small, labels, elapsed)

        self.mask = (labels == FOREGROUND).view(np.uint8)
        across, down = self._scale
        return [
            (left * across, top * down, (right - left) * across, (bottom - top) * down)
            for left, top, right, bottom in _regions(self.mask, LEAST_AREA)
        ]

    def silhouette(self, box: Box, size: tuple[int, int]) -> Floats:
        """The foreground within a box, from 0 to 1, resampled to `size` (width, height)."""
        step = np.divide(box[2:], size) / self._scale
        corner = np.divide(box[:2], self._scale) + step / 2 - 0.5
        sampling = np.column_stack([np.diag(step), corner])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(self.mask.astype(np.float32), sampling, size, flags=flags)
        return np.asarray(cut, np.float32)

    def _start(self, small: Image) -> list[Box]:
        self._background = Background(small)
        self.mask = np.zeros(small.shape[1:], np.uint8)
        return []


def _shrunk(image: Image) -> Image:
    """Planar BGR at the working size. A pixel averages only 4 others, so 4K costs little more."""
    height, width = image.shape[:2]
    factor = math.sqrt(height * width / WORKING_PIXELS)
    size = max(round(width / factor), 1), max(round(height / factor), 1)
    small: np.ndarray = image
    if factor > 3:
        small = cv2.resize(small, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_NEAREST)
    if factor > 1:
        small = cv2.resize(small, size)
    return np.array(cv2.split(small) if small.ndim == 3 else [small] * 3)


def _regions(mask: Image, least_area: int) -> list[Bounds]:
    """The bounds of each large enough group of nearby pixels, largest first."""
    joined = cv2.dilate(mask, np.ones((GAP, GAP), np.uint8))
    regions = []
    for contour in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        part = mask[y : y + height, x : x + width]
        if (area := cv2.countNonZero(part)) >= least_area:
            dx, dy, width, height = cv2.boundingRect(part)
            regions.append((area, (x + dx, y + dy, x + dx + width, y + dy + height)))
    return [bounds for _, bounds in sorted(regions, reverse=True)[:MOST_THINGS]]
