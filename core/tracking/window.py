"""The square of pixels around a target, turned and stretched so that the target keeps one shape.

Its cost depends on neither the frame's size nor the target's. A map over a window, such as that of
the scores, has a point for every second pixel, and the window's centre at index `CELLS`.
"""

import math
from functools import cached_property

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Image
from kinopsis.core.tracking import hog, pixels
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.fourier import Fourier

CELLS = 36
SIDE = CELLS * hog.CELL
MAP = SIDE // 2
CHANNELS = hog.CHANNELS + 3
FOURIER = Fourier(CELLS, 13)  # the filter has little to say in shorter waves

REACH = 4.1  # the window's side, in target sizes
SQUARING = 0.75  # the power of the aspect that the window keeps
TAPER = 0.75  # the share of the half side over which features fade out
# Frame pixels a window pixel: from which it averages four samples, and from which only two in one
# row, because fetching rows that lie far apart is slow.
ALIASING, SPARSE = 1.7, 6.0
# Of each group of features: its energy, and the variance that is only noise.
GRADIENTS, BRIGHTNESS, HUE = (2.2, 0.002), (0.2, 25.0), (0.9, 4.0)
SHADE = 100.0  # grey levels; see `pixels.opponent_colours`


def shape_in_window(target: Placement) -> Doubles:
    """The target's width and height in window pixels. Thin ones are made squarer, to fit."""
    stretch = min(max((target.width / target.height) ** SQUARING, 1 / 3), 3) ** 0.5
    return np.array([stretch * SIDE / REACH, SIDE / REACH / stretch])


class Window:
    def __init__(self, image: Image, target: Placement, shape: Doubles) -> None:
        self.target = target
        self.pixels = cut(image, target, shape, SIDE)
        self.coarse = halved(self.pixels)
        (a, b), (c, d) = (2 * target.axes(shape)).tolist()
        x, y = target.x - (a + b) * CELLS, target.y - (c + d) * CELLS
        self.map_cell_area = a * d - b * c
        self.image_from_map = np.array([[a, b, x], [c, d, y]])
        self.map_from_image = np.asarray(cv2.invertAffineTransform(self.image_from_map), float)
        self._to_map = self.map_from_image.ravel().tolist()
        self.inside = np.empty((MAP, MAP), np.float32)  # whether each point is in the frame
        pixels.mark_inside(self.image_from_map, image.shape[1], image.shape[0], self.inside)

    def on_map(self, point: Doubles) -> Doubles:
        """The column and row of a point in the image."""
        (x, y), (a, b, c, d, e, f) = point.tolist(), self._to_map
        return np.array([a * x + b * y + c, d * x + e * y + f])

    def in_image(self, column: float, row: float) -> Doubles:
        return np.asarray(self.image_from_map @ (column, row, 1.0))

    def peak(self, scores: Floats) -> tuple[float, Placement]:
        """The highest score of a map, and the target if it were there."""
        _, best, _, (column, row) = cv2.minMaxLoc(scores)
        return best, self.target.at(self.in_image(column, row))

    def at(self, scores: Floats, point: Doubles) -> float:
        """The highest score next to a point in the image."""
        column, row = (min(max(int(v), 0), MAP - 2) for v in self.on_map(point).tolist())
        return float(max(scores[row : row + 2, column : column + 2].ravel().tolist()))

    @cached_property
    def grey(self) -> Image:
        return in_grey(self.pixels)

    @cached_property
    def coarse_grey(self) -> Image:
        return halved(self.grey)

    @cached_property
    def spectrum(self) -> Floats:
        """Of each cell's gradients, brightness and hue."""
        planes = np.empty((3, SIDE, SIDE), np.float32)
        pixels.split_colours(self.pixels.ravel(), planes.reshape(3, -1))
        features = np.empty((CHANNELS, CELLS, CELLS), np.float32)
        features[:-3] = hog.hog(planes)
        flat = features.reshape(CHANNELS, -1)
        pixels.opponent_colours(halved(self.coarse).ravel(), SHADE, flat[-3:])
        taper = (_TAPER * self.inside[::2, ::2]).ravel()
        pixels.standardise(flat[:-3], taper, *GRADIENTS)
        pixels.standardise(flat[-3:-2], taper, *BRIGHTNESS)
        pixels.standardise(flat[-2:], taper, *HUE)
        return FOURIER.forward(features)


def cut(image: Image, target: Placement, shape: Doubles, side: int) -> Image:
    """A BGR square, with the target upright in its middle and `shape` pixels large."""
    shrinking = target.size / math.sqrt(shape[0] * shape[1])
    if shrinking < ALIASING:
        return in_colour(_warp(image, target, shape, (side, side), cv2.INTER_LINEAR))
    across, down = 2, 2 if shrinking < SPARSE else 1
    size = across * side, down * side
    samples = _warp(image, target, shape * (across, down), size, cv2.INTER_NEAREST)
    return in_colour(np.asarray(cv2.resize(samples, (side, side))))


def _warp(
    image: Image, target: Placement, shape: Doubles, size: tuple[int, int], sampling: int
) -> Image:
    (a, b), (c, d) = target.axes(shape).tolist()
    x, y, across, down = target.x - 0.5, target.y - 0.5, (size[0] - 1) / 2, (size[1] - 1) / 2
    matrix = np.array([[a, b, x - a * across - b * down], [c, d, y - c * across - d * down]])
    flags = sampling | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, matrix, size, None, flags, cv2.BORDER_REPLICATE))


def halved(image: Image) -> Image:
    return np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def in_colour(image: Image) -> Image:
    return image if image.ndim == 3 else np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))


def in_grey(image: Image) -> Image:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def _taper() -> Floats:
    edge = 1 - np.abs(2 * np.arange(CELLS) + 1 - CELLS) / CELLS
    line = np.sin(np.pi / 2 * np.minimum(edge / TAPER, 1)) ** 2
    return np.outer(line, line).astype(np.float32)


_TAPER = _taper()
