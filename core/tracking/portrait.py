"""A picture of a target, small enough to publish, by which a restarted tracker finds it again."""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Box, Doubles, Image
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.window import cut

_SIDE = 16
_SHAPE = np.array([12.0, 12.0])  # the target within it
_SEARCHED = 11 * _SIDE
_LIKENESS = 0.6  # the least normalised correlation


def portray(image: Image, box: Box) -> Image:
    return cut(image, Placement.of(box), _SHAPE, _SIDE)


def recognise(image: Image, pixels: Image, box: Box, around: Doubles) -> Box | None:
    """Where the portrait shows within six box sizes of a point. Nearer is better."""
    place = Placement.of(box).at(around)
    likeness = cv2.matchTemplate(cut(image, place, _SHAPE, _SEARCHED), pixels, cv2.TM_CCOEFF_NORMED)
    steps = (np.arange(len(likeness)) - len(likeness) // 2) / _SHAPE[0]
    preferred = likeness - 0.03 * np.hypot(steps, steps[:, None])
    row, column = divmod(int(preferred.argmax()), len(likeness))
    if not math.isfinite(likeness[row, column]) or likeness[row, column] < _LIKENESS:
        return None
    return place.at(around + steps[[column, row]] * box[2:]).box
