"""How the target's size, aspect and angle have changed.

Tiles are cut around the target, each deformed a step one way or the other, and used in two ways.
The filter scores them, and a parabola through three scores gives the change: that is robust, but
tends to shrink the box. And the middle tile is regressed on the usual tile and its derivatives:
that has no bias, but needs a good fit. The better the fit, the more the regression counts.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.tracking import hog, pixels
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.curves import ramp, vertex
from kinopsis.core.tracking.window import CELLS, Window

KINDS = SCALE, STRETCH, TURN = 0, 1, 2
STEPS = 0.06, 0.06, 0.1  # for each kind, in logs or radians
GAINS = np.array([0.6, 0.2, 0.2])
POOR, GOOD = 0.5, 0.75  # correlations with the usual tile
RATE = 0.03  # of the usual tile, in 1/30 s
UNSTRETCH, UNTURN = 0.03, 0.04  # the pull toward the first shape
_RIDGE = 1e-3 * np.eye(len(KINDS) + 1, dtype=np.float32)


class Deformation:
    def __init__(self, window: Window, shape: Doubles) -> None:
        self._shape = shape
        tiles = _tiles(window, window.target, KINDS, shape)
        across, down = (
            ((np.arange(count) - (count - 1) / 2) * hog.CELL / (0.75 * side)) ** 2
            for count, side in zip(tiles.shape[:1:-1], shape, strict=True)
        )
        support = np.exp(-((across + down[:, None]) ** 2)).astype(np.float32).ravel()
        self._averaging, self._weights = support / support.sum(), np.sqrt(support)
        flat = self._flattened(tiles)
        self._basis = np.array([*(flat[2::2] - flat[1::2]) / 2, flat[0]])  # derivatives, usual tile
        self._seen = 0

    def follow(
        self, window: Window, target: Placement, weights: Floats, gain: float, frames: float
    ) -> Placement:
        """Return the target as it now is, and learn from a window that stands for `frames`."""
        self._seen += 1
        kinds = [SCALE, (STRETCH, TURN)[self._seen % 2]]
        tiles = _tiles(window, target, kinds, self._shape)
        flat = self._flattened(tiles)
        regressed, fit = self._regress(flat[0])
        share = 0.85 * ramp(fit, POOR, GOOD)
        steps = gain * GAINS * (share * regressed + (1 - share) * _climb(tiles, kinds, weights))

        rate = min(min(gain, 1) * max(RATE * frames, 1 / (self._seen + 8)), 0.5)
        basis = self._basis
        basis[-1] += rate * (flat[0] + steps.astype(np.float32) @ basis[:-1] - basis[-1])
        for kind, less, more in zip(kinds, flat[1::2], flat[2::2], strict=True):
            basis[kind] += rate * (more - less - 2 * basis[kind])
        return _stepped(target, steps)

    def _flattened(self, tiles: Floats) -> Floats:
        cells = tiles.reshape(len(tiles), hog.CHANNELS, -1)
        centred = cells - (cells @ self._averaging)[..., None]
        return np.asarray(centred * self._weights).reshape(len(tiles), -1)

    def _regress(self, tile: Floats) -> tuple[Doubles, float]:
        """The steps that would make the tile the usual one, and how well it would then match."""
        normal, along = np.array([self._basis @ row for row in self._basis]), self._basis @ tile
        terms = cv2.solve(normal + _RIDGE, along[:, None])[1]
        *changes, likeness = terms.ravel().tolist()
        fit = math.sqrt(max(terms.ravel() @ along, 0) / (tile @ tile + 1e-6))
        return np.array([min(max(-c / max(likeness, 0.5), -1.5), 1.5) for c in changes]), fit


def deformed(target: Placement, kind: int, amount: float) -> Placement:
    x, y, width, height, angle = target
    if kind == TURN:
        return Placement(x, y, width, height, angle + amount)
    factor = math.exp(amount)
    return Placement(
        x, y, width * factor, height * (factor if kind == SCALE else 1 / factor), angle
    )


def refined(window: Window, place: Placement, shape: Doubles, weights: Floats) -> Placement:
    """One full step toward the size and the angle at which a filter scores best."""
    kinds = SCALE, TURN
    return _stepped(
        place, _climb(_tiles(window, place, kinds, shape), kinds, weights) * (1, 0, 0.4)
    )


def relaxed(target: Placement, first: Placement, largest: float) -> Placement:
    """Pull the aspect and the angle a little toward the first ones, and keep the size in bounds."""
    stretch = math.log(target.width / target.height * first.height / first.width) / 2
    target = deformed(target, STRETCH, -UNSTRETCH * stretch)
    target = deformed(target, TURN, -UNTURN * math.sin(target.angle))
    size = min(max(target.size, min(8, first.size)), largest)
    return deformed(target, SCALE, math.log(size / target.size))


def _stepped(target: Placement, steps: Doubles) -> Placement:
    for kind, count in enumerate(steps.tolist()):
        target = deformed(target, kind, count * STEPS[kind])
    return target


def _climb(tiles: Floats, kinds: Sequence[int], weights: Floats) -> Doubles:
    """How many steps of each kind lead to the filter's best score."""
    rows, columns = tiles.shape[2:]
    top, left = (CELLS - rows) // 2, (CELLS - columns) // 2
    template = weights[: hog.CHANNELS, top : top + rows, left : left + columns]
    template = template.reshape(hog.CHANNELS, -1)
    template = template - template.sum(axis=1, keepdims=True) / (rows * columns)
    still, *scores = (tiles.reshape(len(tiles), -1) @ template.ravel()).tolist()
    steps = np.zeros(len(KINDS))
    for kind, less, more in zip(kinds, scores[::2], scores[1::2], strict=True):
        steps[kind] = vertex(less, still, more)
    return steps


def _tiles(window: Window, target: Placement, kinds: Sequence[int], shape: Doubles) -> Floats:
    """(tiles, channels, rows, columns): the target, then a step down and up of each kind."""
    trials = [target]
    trials += [deformed(target, kind, sign * STEPS[kind]) for kind in kinds for sign in (-1, 1)]
    columns, rows = (min(2 * round(0.6 * side / hog.CELL) + 2, CELLS) for side in shape.tolist())
    maps = np.empty((len(trials), 2, 3))
    maps[:, :, :2] = 2 * window.map_from_image[:, :2] @ [trial.axes(shape) for trial in trials]
    maps[:, :, 2] = 2 * window.on_map(target.centre) - 0.5
    tiles = np.empty((rows * hog.CELL, len(trials), columns * hog.CELL), np.float32)
    pixels.cut_tiles(window.grey, maps, tiles)
    cells = hog.hog(tiles.reshape(1, len(tiles), -1)).reshape(-1, rows, len(trials), columns)
    return np.ascontiguousarray(cells.transpose(2, 0, 1, 3))
