"""Places that score well but are known not to be the target."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Doubles1, Floats, Floats2, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.tracking.window import MAP, Window

WEIGHT = 0.25  # of a remembered score, as a penalty
RATE = 0.3
FREE = 0.5  # in target sides: how far around the target nothing counts as clutter
CLAIM = 0.7  # the penalty at another target's place
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_PLACES = np.arange(MAP, dtype=np.float32)


def squared_distance(place: Doubles, unit: Doubles) -> Floats:
    """Of each point of a map from a place on it, in a unit for each axis."""
    across, down = ((_PLACES - place[:, None]) / unit[:, None]).astype(np.float32) ** 2
    return np.asarray(across + down[:, None])


class Clutter:
    """Remembers what scored well away from the target, so that it does not win while the target
    is hidden."""

    def __init__(self, shape: Doubles) -> None:
        self._shape = shape / 2
        self._scores = np.zeros((MAP, MAP), np.float32)
        self._map_from_image = np.eye(2, 3)

    def penalty(self, window: Window, pan: Doubles) -> Floats:
        """Carry the memory over to this window."""
        old_from_new = self._map_from_image[:, :2] @ window.image_from_map
        old_from_new[:, 2] += self._map_from_image @ (-pan[0], -pan[1], 1.0)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        self._scores = np.asarray(
            cv2.warpAffine(self._scores, old_from_new, (MAP, MAP), None, flags)
        )
        self._map_from_image = window.map_from_image
        return WEIGHT * self._scores

    def learn(self, window: Window, scores: Floats, centre: Doubles, trust: float) -> None:
        near = np.asarray(cv2.dilate(scores, _NEIGHBOURS), np.float32)
        rate, spared = RATE * max(trust, 0.1), FREE * self._shape
        _remember(near, rate, window.on_map(centre), spared, trust > 0.3, self._scores)

    def claimed(self, window: Window, own: Doubles, rivals: Sequence[Doubles]) -> Floats:
        """A penalty on the places that are nearer to where another target is expected."""
        mine = squared_distance(window.on_map(own), self._shape)
        theirs = np.min([squared_distance(window.on_map(r), self._shape) for r in rivals], axis=0)
        nearer = (10 * (np.sqrt(mine) - np.sqrt(theirs))).clip(0, 1)
        return np.asarray(CLAIM * nearer * np.exp(-2 * np.minimum(theirs, 10)))


@kernel
def _remember(
    scores: Floats2,
    rate: float,
    place: Doubles1,
    unit: Doubles1,
    seen: bool,
    memory: Mutable[Floats2],
) -> None:
    """Blend the positive scores in, and forget those around the target if it was seen."""
    zero, one, step = np.float32(0), np.float32(1), np.float32(1 / unit[0])
    least = np.float32(1e-6)  # never denormal, which is slow
    for y in range(len(scores)):
        down = np.float32(((y - place[1]) / unit[1]) ** 2 - 0.5 if seen else 1.0)
        for x in range(scores.shape[1]):
            across = (np.float32(x) - np.float32(place[0])) * step
            blended = memory[y, x] + np.float32(rate) * (max(scores[y, x], least) - memory[y, x])
            memory[y, x] = blended * min(max(across * across + down, zero), one)
