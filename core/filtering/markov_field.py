"""The most probable labelling of a grid under a Markov random field (Geman and Geman, 1984).

The Gibbs energy of a labelling f is the Potts model

    U(f) = sum_i costs[i, f_i] + smoothness * sum_{i ~ j} w_ij [f_i != f_j]

over pairs of the eight neighbours, where w is 1 along the axes and 1/sqrt(2) on the diagonals.

    labels = label_field(-log_likelihoods, smoothness=1.0)
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles1, Floats2, Floats3, Ints, Ints2, Mutable
from kinopsis.core.compiled import kernel, subroutine
from kinopsis.core.errors import InputError

DIAGONAL = math.sqrt(0.5)
ANNEALING_SWEEPS = 120
# In units of `smoothness`: from above the temperature at which the field orders to well below it.
HOTTEST, COLDEST = 2.0, 0.25
MAX_ICM_SWEEPS = 100


def label_field(
    costs: ArrayLike,
    smoothness: float,
    method: Literal["icm", "anneal"] = "icm",
    seed: int = 0,
) -> Ints:
    """Return the (h, w) labels that minimise U, given (h, w, labels) negative log likelihoods.

    "icm" (iterated conditional modes) descends to the nearest minimum. "anneal" first cools a
    Gibbs sampler, which takes some hundred times longer and finds deeper minima.
    """
    grid = np.ascontiguousarray(costs, dtype=np.float32)
    if grid.ndim != 3 or grid.size == 0:
        raise InputError(f"costs must have the shape (height, width, labels), not {grid.shape}")
    if not grid.min() > -np.inf:
        raise InputError("costs must not hold NaN or minus infinity")
    if not 0 <= smoothness < math.inf:
        raise InputError(f"smoothness must be zero or positive, not {smoothness}")
    if method not in ("icm", "anneal"):
        raise InputError(f"the method must be 'icm' or 'anneal', not {method!r}")

    height, width, count = grid.shape
    framed = np.full((height + 2, width + 2), count)  # the frame has a label of its own
    _cheapest_labels(grid, framed)
    if method == "anneal" and smoothness > 0:
        random = np.random.default_rng(seed)
        for temperature in smoothness * np.geomspace(HOTTEST, COLDEST, ANNEALING_SWEEPS):
            draws = random.random((height, width), dtype=np.float32)
            _gibbs_sweep(grid, smoothness, temperature, draws, framed)
    _conditional_modes(grid, smoothness, method == "icm", framed)
    return framed[1:-1, 1:-1]


def field_energy(costs: ArrayLike, smoothness: float, labels: Ints) -> float:
    """The energy U of a labelling."""
    data = np.take_along_axis(np.asarray(costs), labels[..., None], axis=2).sum(dtype=float)
    straight = (labels[1:] != labels[:-1]).sum() + (labels[:, 1:] != labels[:, :-1]).sum()
    slanted = (labels[1:, 1:] != labels[:-1, :-1]).sum()
    slanted += (labels[1:, :-1] != labels[:-1, 1:]).sum()
    return float(data + smoothness * (straight + DIAGONAL * slanted))


@subroutine
def _local_energies(
    costs: Floats3, smoothness: float, framed: Ints2, y: int, x: int, energies: Doubles1
) -> int:
    """Fill in U, up to a constant, for each label at one site. Return the label with the least."""
    count = costs.shape[2]
    for label in range(count):
        energies[label] = costs[y, x, label]
    for dy in range(3):
        for dx in range(3):
            if dy != 1 or dx != 1:
                weight = 1.0 if dy == 1 or dx == 1 else DIAGONAL
                energies[framed[y + dy, x + dx]] -= smoothness * weight
    best = int(framed[y + 1, x + 1])
    for label in range(count):
        if energies[label] < energies[best]:
            best = label
    return best


@kernel
def _cheapest_labels(costs: Floats3, framed: Mutable[Ints2]) -> None:
    for y in range(costs.shape[0]):
        for x in range(costs.shape[1]):
            best, least = 0, costs[y, x, 0]
            for label in range(1, costs.shape[2]):
                if costs[y, x, label] < least:
                    best, least = label, costs[y, x, label]
            framed[y + 1, x + 1] = best


@kernel
def _conditional_modes(
    costs: Floats3, smoothness: float, from_cheapest: bool, framed: Mutable[Ints2]
) -> None:
    """Sweep until nothing changes, visiting only the sites whose neighbourhood has changed."""
    height, width, count = costs.shape
    energies = np.zeros(count + 1)
    pending = np.zeros((height + 2, width + 2), np.bool_)
    for y in range(height):
        above, row, below, marks = framed[y], framed[y + 1], framed[y + 2], pending[y + 1]
        for x in range(width):
            # A site at its cheapest label that agrees with all its neighbours is settled.
            own, differs = row[x + 1], 0
            for dx in range(3):
                differs |= (above[x + dx] ^ own) | (row[x + dx] ^ own) | (below[x + dx] ^ own)
            marks[x + 1] = (differs != 0) | (not from_cheapest)

    for _ in range(MAX_ICM_SWEEPS):
        changed = False
        for y in range(height):
            for x in range(width):
                if not pending[y + 1, x + 1]:
                    continue
                best = _local_energies(costs, smoothness, framed, y, x, energies)
                if best != framed[y + 1, x + 1]:
                    framed[y + 1, x + 1] = best
                    changed = True
                    for neighbour in range(9):
                        pending[y + neighbour // 3, x + neighbour % 3] = True
                pending[y + 1, x + 1] = False
        if not changed:
            break


@kernel
def _gibbs_sweep(
    costs: Floats3, smoothness: float, temperature: float, draws: Floats2, framed: Mutable[Ints2]
) -> None:
    """Redraw each site from its conditional distribution, exp(-U / temperature)."""
    height, width, count = costs.shape
    energies = np.zeros(count + 1)
    for y in range(height):
        for x in range(width):
            best = _local_energies(costs, smoothness, framed, y, x, energies)
            least, total = energies[best], 0.0
            for label in range(count):
                total += math.exp((least - energies[label]) / temperature)
                energies[label] = total
            label = 0
            while label < count - 1 and energies[label] <= draws[y, x] * total:
                label += 1
            framed[y + 1, x + 1] = label
