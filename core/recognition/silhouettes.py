"""Cuts one person's silhouette out of each frame, centred and scaled, from past frames only.

A background model misses whatever never leaves its place, such as the trunk of somebody on a
treadmill. So its mask only teaches which colours are the person's, and both decide each pixel.
"""

import math
from collections import deque
from collections.abc import Callable
from statistics import median

import cv2
import numpy as np

from kinopsis.core.arrays import Box, Bytes3, Floats, Floats2, Image, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.recognition.gaits import SILHOUETTE

Foreground = Callable[[Box, tuple[int, int]], Floats]  # see MotionFinder.silhouette

BODY_ROWS = 13.5  # of a silhouette, that the person's height takes
SEARCH = 80  # pixels across the square that is searched
SEARCH_HEIGHTS = 1.6  # its side
COLOUR_SECONDS = 1.0
HEIGHT_FRAMES = 25
LEAST_AREA = 60  # in pixels of the search square
BANDS = 10  # each has its own background colours, so that dark hair differs from a dark floor
_BITS = 4  # of each colour channel

_JOINT = np.ones((7, 3), np.uint8)  # bridges a belt or collar that looks like the background


class SilhouetteCutter:
    def __init__(self) -> None:
        self._counts = np.zeros((BANDS + 1, 1 << 3 * _BITS), np.float32)  # last: the person's
        self._heights: deque[float] = deque(maxlen=HEIGHT_FRAMES)
        self._drop = 0.0  # from the box's centre down to the body's
        self._time = -math.inf

    def cut(self, image: Image, time: float, box: Box, foreground: Foreground) -> Floats | None:
        """The silhouette, from 0 to 1, or None if nobody is wholly in view."""
        x, y, width, height = box
        side = SEARCH_HEIGHTS * max(height, median(self._heights or [1.0]))
        left, top = x + (width - side) / 2, y + (height - side) / 2 + self._drop
        pixel = side / SEARCH
        colours = _resampled(image, (left, top), pixel, (SEARCH, SEARCH), cv2.BORDER_REPLICATE)
        if colours.ndim == 2:
            colours = cv2.cvtColor(colours, cv2.COLOR_GRAY2BGR)
        moving = foreground((left, top, side, side), (SEARCH, SEARCH))
        kept = math.exp(-abs(time - self._time) / COLOUR_SECONDS)
        self._time = time
        person = np.empty((SEARCH, SEARCH), np.float32)
        _separate(colours, moving, kept, self._counts, person)

        body = _central_body(person)
        first, highest, across, down = cv2.boundingRect(body)
        cut_off = left + first * pixel < 1 or left + (first + across) * pixel > image.shape[1] - 1
        moments = cv2.moments(body, binaryImage=True)
        if cut_off or moments["m00"] < LEAST_AREA:
            return None
        self._heights.append(down * pixel)
        middle = highest + down / 2
        self._drop += 0.3 * (middle - SEARCH / 2) * pixel
        self._drop = min(max(self._drop, -height), height)

        # Sampled at four times the final size, so that each value is an area.
        step = median(self._heights) / pixel / BODY_ROWS / 4
        rows, columns = 4 * SILHOUETTE[0], 4 * SILHOUETTE[1]
        centre = moments["m10"] / moments["m00"] + 0.5
        corner = centre - step * columns / 2, middle - step * rows / 2
        fine = _resampled(person * body, corner, step, (columns, rows), cv2.BORDER_CONSTANT)
        return np.asarray(
            cv2.resize(fine, SILHOUETTE[::-1], interpolation=cv2.INTER_AREA), np.float32
        )


def _resampled(
    image: np.ndarray, corner: tuple[float, float], step: float, size: tuple[int, int], border: int
) -> np.ndarray:
    shift = step / 2 - 0.5
    sampling = np.array([[step, 0, corner[0] + shift], [0, step, corner[1] + shift]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, sampling, size, flags=flags, borderMode=border)


def _central_body(person: Floats) -> Image:
    """The mask of the connected part that has most weight near the middle."""
    mask = (person > 0.5).view(np.uint8)
    count, parts = cv2.connectedComponents(cv2.dilate(mask, _JOINT))
    if count <= 2:
        return mask
    band = np.s_[:, 3 * SEARCH // 8 : 5 * SEARCH // 8]
    weights = np.bincount(parts[band].ravel(), mask[band].ravel(), count)
    return np.asarray(mask & (parts == weights.argmax()), np.uint8)


@kernel
def _separate(
    colours: Bytes3, moving: Floats2, kept: float, counts: Mutable[Floats2], out: Mutable[Floats2]
) -> None:
    """Update the colour counts, and give each pixel its chance of being the person."""
    for row in counts:
        for colour in range(len(row)):
            row[colour] *= np.float32(kept)
    person = counts[BANDS]
    bins = np.zeros((SEARCH, SEARCH), np.int64)
    for y in range(SEARCH):
        background = counts[y * BANDS // SEARCH]
        for x in range(SEARCH):
            for channel in range(3):
                bins[y, x] = bins[y, x] << _BITS | colours[y, x, channel] >> (8 - _BITS)
            # The middle may hide parts of the person that do not move, so it teaches nothing.
            if abs(x - SEARCH // 2) > SEARCH // 7:
                background[bins[y, x]] += 1 - moving[y, x]
            person[bins[y, x]] += moving[y, x]
    for y in range(SEARCH):
        background = counts[y * BANDS // SEARCH]
        for x in range(SEARCH):
            odds = (person[bins[y, x]] / 6 + 0.3) / (background[bins[y, x]] + 1)
            odds *= 1 + 30 * moving[y, x] ** 2
            out[y, x] = odds**2 / (1 + odds**2)
