"""Inner loops of the marginal particle filter. A state is x, y, vx, vy.

Steps follow Student's distribution in the plane with two degrees of freedom, whose heavy tail
allows for jumps. Its density at a distance r is (1 + r^2 / 2 s^2)^-2 / (2 pi s^2).
"""

import math
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Doubles1, Doubles2, Floats2, Ints1, Mutable
from kinopsis.core.compiled import kernel, subroutine


class Step(NamedTuple):
    """The dynamics over one frame."""

    elapsed: float
    pan_x: float  # how far the camera's motion moves the scene
    pan_y: float
    spread: float  # s
    inertia: float  # the chance that the target keeps its velocity
    agility: float  # how much of a seen step enters the velocity
    coasting: float  # how much of its velocity a hidden target keeps


@kernel
def predict(states: Doubles2, weights: Doubles1, step: Step, mixture: Mutable[Floats2]) -> None:
    """Give each parent two children: one that keeps going, and one that stands still.

    Those stand by turns in the scene, and in the image, as when the camera follows the target.
    The mixture's rows are a child's x, y and weight, and its parent's state.
    """
    for parent in range(len(states)):
        x, y, vx, vy = states[parent, 0], states[parent, 1], states[parent, 2], states[parent, 3]
        going, standing, in_scene = parent, parent + len(states), parent % 2
        mixture[0, going] = x + step.pan_x + step.elapsed * vx
        mixture[1, going] = y + step.pan_y + step.elapsed * vy
        mixture[2, going] = weights[parent] * step.inertia
        mixture[0, standing] = x + in_scene * step.pan_x
        mixture[1, standing] = y + in_scene * step.pan_y
        mixture[2, standing] = weights[parent] * (1 - step.inertia)
        for k in range(4):
            mixture[3 + k, going] = mixture[3 + k, standing] = states[parent, k]


@kernel
def read_scores(
    scores: Floats2,
    sharpness: float,
    floor: float,
    power: float,
    cell_area: float,
    log_likelihood: Mutable[Floats2],
    guide: Mutable[Doubles2],
) -> None:
    """The guide is a density that grows with that power of the likelihood, above the floor."""
    total = 0.0
    for y in range(len(scores)):
        for x in range(scores.shape[1]):
            gain = log_likelihood[y, x] = min(max(sharpness * (scores[y, x] - floor), 0.0), 80.0)
            guide[y, x] = math.exp(power * gain) - 0.999 if gain else 0.001
            total += guide[y, x]
    for y in range(len(scores)):
        for x in range(scores.shape[1]):
            guide[y, x] /= total * cell_area


@kernel
def scatter(
    mixture: Floats2,
    children: Ints1,
    spread: float,
    image_from_map: Doubles2,
    side: int,
    cells: Ints1,
    uniforms: Doubles2,
    states: Mutable[Doubles2],
) -> None:
    """Draw a position around each of the chosen children, then one in each chosen cell."""
    for i in range(len(children)):
        chance, turn = 0.999 * uniforms[i, 0], 2 * math.pi * uniforms[i, 1]
        radius = spread * math.sqrt(2 * chance / (1 - chance))
        states[i, 0] = mixture[0, children[i]] + radius * math.cos(turn)
        states[i, 1] = mixture[1, children[i]] + radius * math.sin(turn)
    for i in range(len(children), len(states)):
        cell, m = cells[i - len(children)], image_from_map
        column, row = cell % side + uniforms[i, 0] - 0.5, cell // side + uniforms[i, 1] - 0.5
        for k in range(2):
            states[i, k] = m[k, 0] * column + m[k, 1] * row + m[k, 2]


@subroutine
def _interpolated(grid: Floats2, column: float, row: float) -> float:
    i, j = min(int(row), len(grid) - 2), min(int(column), len(grid) - 2)
    top = grid[i, j] + (column - j) * (grid[i, j + 1] - grid[i, j])
    low = grid[i + 1, j] + (column - j) * (grid[i + 1, j + 1] - grid[i + 1, j])
    return max(float(top + (row - i) * (low - top)), 0.0)


@kernel
def weigh(
    mixture: Floats2,
    step: Step,
    map_from_image: Doubles2,
    log_likelihood: Floats2,
    guide: Doubles2,
    states: Mutable[Doubles2],
    results: Mutable[Doubles2],
) -> None:
    """Fill in each state's velocity, and give its log weight and the chance that it is visible.

    `guide` is the density of the map's proposal. Off the map the log likelihood is 0.
    """
    falloff, m = np.float32(0.5 / step.spread**2), map_from_image
    for i in range(len(states)):
        x, y = states[i, 0], states[i, 1]
        total = from_x = from_y = from_vx = from_vy = np.float32(0)
        for j in range(mixture.shape[1]):
            dx, dy = mixture[0, j] - np.float32(x), mixture[1, j] - np.float32(y)
            root = np.float32(1) + falloff * (dx * dx + dy * dy)
            share = mixture[2, j] / (root * root)
            total += share
            from_x += share * mixture[3, j]
            from_y += share * mixture[4, j]
            from_vx += share * mixture[5, j]
            from_vy += share * mixture[6, j]
        total = max(total, np.float32(1e-30))
        prior, gain, guided = total * falloff / math.pi, 0.0, 0.0
        column, row = m[0, 0] * x + m[0, 1] * y + m[0, 2], m[1, 0] * x + m[1, 1] * y + m[1, 2]
        if min(column, row) > -0.5 and max(column, row) < len(guide) - 0.5:
            gain = _interpolated(log_likelihood, column, row)
            guided = guide[int(row + 0.5), int(column + 0.5)]
        visible = 1 - math.exp(-gain)
        results[0, i] = gain + math.log(2 * prior / (prior + guided))
        results[1, i] = visible
        kept = (visible * (1 - step.agility) + (1 - visible) * step.coasting) / total
        taken = visible * step.agility / step.elapsed
        states[i, 2] = kept * from_vx + taken * (x - step.pan_x - from_x / total)
        states[i, 3] = kept * from_vy + taken * (y - step.pan_y - from_y / total)


@kernel
def heaviest_mode(points: Floats2, radius: float, members: Mutable[Doubles1]) -> None:
    """`points` has rows x, y and weight. Keep the weights within `radius` of the densest point."""
    reach = np.float32(radius**2)
    best, most = 0, np.float32(-1)
    for i in range(points.shape[1]):
        density = np.float32(0)
        for j in range(points.shape[1]):
            dx, dy = points[0, j] - points[0, i], points[1, j] - points[1, i]
            density += points[2, j] * max(reach - dx * dx - dy * dy, np.float32(0))
        if density > most:
            best, most = i, density
    for j in range(points.shape[1]):
        dx, dy = points[0, j] - points[0, best], points[1, j] - points[1, best]
        members[j] = points[2, j] if dx * dx + dy * dy < reach else 0
