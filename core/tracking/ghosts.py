"""Tell a thing from its ghost: the change left where it stood when the background was learnt.

Along a true outline the frame has an edge; along a ghost's, the background has. Where a thing
still overlaps its ghost both kinds occur, and each pixel has its say: a ghost keeps still and has
the scene's colours, and the thing's colours are foreground even where nothing has changed yet.
"""

import math

import numpy as np

from kinopsis.core.arrays import Bytes2, Bytes3, Floats2, Floats3, Image, Mutable
from kinopsis.core.compiled import kernel, subroutine
from kinopsis.core.filtering.markov_field import label_field
from kinopsis.core.tracking.background import FOREGROUND, GHOST, UNCHANGED, Background

PARTLY_GHOST, WHOLLY_GHOST = 0.15, 0.75  # shares of the outline
SMOOTHNESS = 0.7
SURROUND = 8  # pixels
LEVELS = 12  # of a colour histogram, in each channel

Bounds = tuple[int, int, int, int]  # left, top, right, bottom


def mark_ghosts(image: Image, background: Background, bounds: Bounds, labels: Image) -> None:
    """Relabel the changed region within `bounds`."""
    share = _ghostly_share(image, background.picture, labels, bounds)
    left, top, right, bottom = bounds
    region = labels[top:bottom, left:right]
    if share > WHOLLY_GHOST:
        region[region == FOREGROUND] = GHOST
    elif share > PARTLY_GHOST and region.size > SURROUND**2:
        costs = np.zeros((*region.shape, 3), np.float32)
        _ghost_costs(image, background.picture, background.stillness, labels, bounds, costs)
        region[:] = label_field(costs, SMOOTHNESS)


@subroutine
def _bin(image: Bytes3, y: int, x: int) -> int:
    index = 0
    for c in range(3):
        index = index * LEVELS + int(image[c, y, x]) * LEVELS // 256
    return index


@kernel
def _ghostly_share(image: Bytes3, background: Bytes3, labels: Bytes2, bounds: Bounds) -> float:
    """The share of the outline across which the frame is much smoother than the background."""
    left, top, right, bottom = bounds
    height, width = labels.shape
    ghostly, total = 0, 0
    for y in range(top, bottom):
        for x in range(left, right):
            if labels[y, x] == FOREGROUND:
                for dy, dx in ((0, 2), (0, -2), (2, 0), (-2, 0)):
                    v, u = y + dy, x + dx
                    if 0 <= v < height and 0 <= u < width and labels[v, u] == UNCHANGED:
                        now, before = 0.0, 0.0
                        for c in range(3):
                            now += abs(float(image[c, y, x]) - image[c, v, u])
                            before += abs(float(background[c, y, x]) - image[c, v, u])
                        ghostly += 1.5 * now < before
                        total += 1
    return ghostly / max(total, 1)


@kernel
def _ghost_costs(
    image: Bytes3,
    background: Bytes3,
    stillness: Floats2,
    labels: Bytes2,
    bounds: Bounds,
    costs: Mutable[Floats3],
) -> None:
    left, top, right, bottom = bounds
    scene, thing = np.ones(LEVELS**3), np.ones(LEVELS**3)  # counts of colours
    for y in range(labels.shape[0]):
        near = top - SURROUND <= y < bottom + SURROUND
        for x in range(labels.shape[1] if near or y % 4 == 0 else 0):
            counted = (near and left - SURROUND <= x < right + SURROUND) or (x | y) % 4 == 0
            if counted and not (top <= y < bottom and left <= x < right):
                scene[_bin(image, y, x)] += labels[y, x] == UNCHANGED
    for y in range(top, bottom):
        for x in range(left, right):
            if labels[y, x] == FOREGROUND:
                now, cost = _bin(image, y, x), costs[y - top, x - left]
                odds = min(max(math.log(scene[now] / scene[_bin(background, y, x)]), -3.0), 3.0)
                odds += min(stillness[y, x] / 0.05, 3.0) - 0.7 - 2 / scene[now]
                cost[UNCHANGED], cost[FOREGROUND], cost[GHOST] = 3, odds / 2, -odds / 2
                thing[now] += odds < -1
    for y in range(top, bottom):
        for x in range(left, right):
            if labels[y, x] != FOREGROUND:
                now, cost = _bin(image, y, x), costs[y - top, x - left]
                cost[FOREGROUND], cost[GHOST] = max(math.log(scene[now] / thing[now]), -1.0), 0.1
