"""Pairs detected boxes with the boxes of known targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Box
from kinopsis.core.tracking.boxes import area, intersection, iou

_SAME = 0.2  # the least intersection over union of a pair
_TOUCHING = 0.3  # of the smaller box


class Association(NamedTuple):
    """Indices into the known and the detected boxes."""

    pairs: dict[int, int]  # known -> detected
    touched: list[list[int]]  # for each known box, the detected ones that overlap it


def associate(known: Sequence[Box], detected: Sequence[Box]) -> Association:
    """Pair greedily, the largest overlap first."""
    if not (known and detected):
        return Association({}, [[] for _ in known])
    old, new = np.reshape(known, (-1, 1, 4)), np.reshape(detected, (1, -1, 4))
    touching = intersection(old, new) > _TOUCHING * np.minimum(area(old), area(new))
    overlaps = iou(old, new)
    pairs: dict[int, int] = {}
    while overlaps.size and overlaps.max() > _SAME:
        row, column = divmod(int(overlaps.argmax()), len(detected))
        pairs[row] = column
        overlaps[row] = overlaps[:, column] = 0
    return Association(pairs, [np.flatnonzero(row).tolist() for row in touching])
