"""Where the target's colours end. If they stand out, that holds the box to a changing shape."""

import math

import numpy as np

from kinopsis.core.arrays import Doubles, Doubles1, Floats, Floats2, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.curves import ramp

LEVEL = 0.28  # where an edge lies, from the surroundings' ownership (0) to the target's (1)
STIFFNESS = 0.7  # the cost of moving an edge
GAP, REACH = 4, 10  # the surroundings, in map points beyond the box
RESIZE, RECENTRE = 0.1, 0.3  # the share of the difference that one frame makes up
FIT = 0.2  # an edge counts if the first box had it right to this share of the half side


class Extent:
    """`owned` is the chance that each point of a window's map is the target's."""

    def __init__(self, owned: Floats, centre: Doubles, shape: Doubles) -> None:
        self._half = shape / 4
        edges, _ = self._measure(owned, centre)
        self._margins, self._fits = 0.3 * edges, np.exp(-((edges / FIT) ** 2))

    def fitted(self, owned: Floats, centre: Doubles, target: Placement, gain: float) -> Placement:
        edges, clarity = self._measure(owned, centre)
        left, right, top, bottom = (gain * clarity * self._fits * (edges - self._margins)).tolist()
        x, y = target.offset(RECENTRE * (right - left) / 4, RECENTRE * (bottom - top) / 4)
        wider, taller = 1 + RESIZE * (left + right) / 2, 1 + RESIZE * (top + bottom) / 2
        return Placement(x, y, wider * target.width, taller * target.height, target.angle)

    def _measure(self, owned: Floats, centre: Doubles) -> tuple[Doubles, float]:
        edges = np.empty(4)
        own, other = _edges(owned, centre, self._half, edges)
        return edges, ramp(other / own, 0.35, 0.15) * ramp(own, 0.3, 0.5)


@kernel
def _edges(
    owned: Floats2, centre: Doubles1, half: Doubles1, edges: Mutable[Doubles1]
) -> tuple[float, float]:
    """Fill in how far out the left, right, top and bottom edges lie, in half sides.

    Return the mean ownership of the target and of its surroundings.
    """
    side = len(owned)
    profiles = np.zeros((2, side))
    own = core = other = ring = 1e-6
    for y in range(side):
        down = abs(y + 0.5 - centre[1])
        in_y = min(max(half[1] + 0.5 - down, 0.0), 1.0)
        for x in range(side if down < half[1] + REACH else 0):
            across = abs(x + 0.5 - centre[0])
            if across < half[0] + REACH:
                in_x = min(max(half[0] + 0.5 - across, 0.0), 1.0)
                profiles[0, x] += in_y * owned[y, x]
                profiles[1, y] += in_x * owned[y, x]
                weight = max(1 - (across / half[0]) ** 2 - (down / half[1]) ** 2, 0.0)
                own, core = own + weight * owned[y, x], core + weight
                beyond = max(across - half[0], down - half[1]) > GAP
                other, ring = other + beyond * owned[y, x], ring + beyond
    own, other = own / core, other / ring
    for edge in range(4):
        axis, sign = edge // 2, 2 * (edge % 2) - 1
        gathered, total, mean = 0.0, 1e-30, 0.0
        for step in range(int(half[axis]) + REACH):
            at = int(centre[axis]) + sign * step
            if 0 <= at < side:
                share = (profiles[axis, at] / (2 * half[1 - axis]) - other) / max(own - other, 0.05)
                gathered += min(max(share / LEVEL - 1, -1.0), 1.0) / half[axis]
                moved = (sign * (at + 0.5 - centre[axis]) + 0.5) / half[axis] - 1
                weight = math.exp(20 * (gathered - STIFFNESS * moved**2))
                total, mean = total + weight, mean + weight * moved
        edges[edge] = mean / total
    return own, other
