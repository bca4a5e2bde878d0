"""How the target's size, aspect and angle have changed.

Tiles are cut around the target, each deformed a step one way or the other. The filter scores them,
and a parabola through three scores gives the change.
"""

import math

import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.tracking import hog, pixels
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.curves import vertex
from kinopsis.core.tracking.window import CELLS, Window

SCALE, STRETCH, TURN = range(3)
STEPS = 0.06, 0.06, 0.1  # for each kind, in logs or radians
GAINS = 0.6, 0.2, 0.2
UNSTRETCH, UNTURN = 0.03, 0.04  # the pull toward the first shape


def deformed(target: Placement, kind: int, amount: float) -> Placement:
    x, y, width, height, angle = target
    if kind == TURN:
        return Placement(x, y, width, height, angle + amount)
    factor = math.exp(amount)
    return Placement(
        x, y, width * factor, height * (factor if kind == SCALE else 1 / factor), angle
    )


def refine(
    window: Window,
    target: Placement,
    shape: Doubles,
    weights: Floats,
    kinds: tuple[int, ...],
    gain: float,
) -> Placement:
    trials = [deformed(target, kind, sign * STEPS[kind]) for kind in kinds for sign in (-1, 1)]
    still, *scores = _scores(window, [target, *trials], shape, weights)
    for kind, less, more in zip(kinds, scores[::2], scores[1::2], strict=True):
        change = STEPS[kind] * vertex(less, still, more)
        target = deformed(target, kind, gain * GAINS[kind] * change)
    return target


def relaxed(target: Placement, first: Placement, largest: float) -> Placement:
    """Pull the aspect and the angle a little toward the first ones, and keep the size in bounds."""
    stretch = math.log(target.width / target.height * first.height / first.width) / 2
    target = deformed(target, STRETCH, -UNSTRETCH * stretch)
    target = deformed(target, TURN, -UNTURN * math.sin(target.angle))
    size = min(max(target.size, min(8, first.size)), largest)
    return deformed(target, SCALE, math.log(size / target.size))


def _scores(
    window: Window, trials: list[Placement], shape: Doubles, weights: Floats
) -> list[float]:
    columns, rows = (min(2 * round(0.6 * side / hog.CELL) + 2, CELLS) for side in shape.tolist())
    maps = np.empty((len(trials), 2, 3))
    maps[:, :, :2] = 2 * window.map_from_image[:, :2] @ [trial.axes(shape) for trial in trials]
    maps[:, :, 2] = 2 * window.on_map(trials[0].centre) - 0.5
    tiles = np.empty((rows * hog.CELL, len(trials), columns * hog.CELL), np.float32)
    pixels.cut_tiles(window.grey, maps, tiles)
    cells = hog.hog(tiles.reshape(1, len(tiles), -1)).reshape(-1, rows, len(trials), columns)
    top, left = (CELLS - rows) // 2, (CELLS - columns) // 2
    template = weights[: hog.CHANNELS, top : top + rows, left : left + columns]
    template = template - template.mean(axis=(1, 2), keepdims=True)
    return list((cells.transpose(2, 0, 1, 3).reshape(len(trials), -1) @ template.ravel()).tolist())
