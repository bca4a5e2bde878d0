"""Which colours belong to the target rather than to its surroundings. Shape plays no part."""

import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Image
from kinopsis.core.tracking.histograms import BINS, count_colours, look_up
from kinopsis.core.tracking.maps import standing_out
from kinopsis.core.tracking.window import Window

GAP, RING = 0.1, 0.6  # the surroundings, in target sizes beyond the box
OUTER, SURROUND = 1.5, 0.95  # the size and the weight of the larger box, in `contrast`
PRIOR, UNSEEN = 3e-4, 0.3  # a bin's share that counts as evidence, and its ownership without
SMOOTH = 0.15  # how much a colour lends to its brighter and darker neighbours
_BRIGHTER = 0x111  # from a bin to the next brighter one


class ColourModel:
    def __init__(self, shape: Doubles) -> None:
        """`shape` is the target's width and height on a window's map."""
        self._width, self._height = shape.tolist()
        self._histograms = np.zeros((2, BINS), np.float32)  # of the target and its surroundings

    def learn(self, window: Window, centre: Doubles, rate: float) -> None:
        counts = np.zeros((2, BINS), np.float32)
        box = centre[0], centre[1], self._width / 2, self._height / 2
        size = (self._width * self._height) ** 0.5
        ring = GAP * size, RING * size
        count_colours(window.coarse, window.inside, box, ring, counts)
        counts *= rate / (counts.sum(axis=1, keepdims=True) + 1e-6)
        self._histograms *= 1 - rate
        self._histograms += counts

    def ownership(self) -> Floats:
        """For each bin, the chance that a pixel of that colour is the target's."""
        own, other = spread = self._histograms + 1e-12  # never denormal, which is slow
        spread[:, _BRIGHTER:] += SMOOTH * self._histograms[:, :-_BRIGHTER]
        spread[:, :-_BRIGHTER] += SMOOTH * self._histograms[:, _BRIGHTER:]
        return np.asarray((own + PRIOR * UNSEEN) / (own + other + PRIOR))


def owned(pixels: Image, ownership: Floats) -> Floats:
    """The chance that each pixel is the target's."""
    chances = np.empty(pixels.shape[:2], np.float32)
    look_up(pixels, ownership, chances)
    return chances


def contrast(chances: Floats, shape: Doubles) -> Floats:
    """How much more of the target's colours a box holds at each pixel than a larger box does."""
    return standing_out(chances, shape, OUTER, SURROUND)
