"""Two views explained by a turn alone. What is left over is parallax, from which depth comes."""

import math
from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import Bools, Doubles
from kinopsis.core.geometry.rigid import cross_matrix

_WILD = 6
_MAX_ZOOM = 0.25  # passing a wall looks like turning with a very long lens


@dataclass(frozen=True)
class Turn:
    rotation: Doubles  # takes second rays to first ones
    parallax: float  # the median miss, in standard deviations
    typical: Bools  # the rest miss by so much more that they may well be moving


def fit_turn(rays: Doubles, slopes: Doubles, sigmas: Doubles, optics_sigmas: Doubles) -> Turn:
    """From both views' rays (2, n, 3) and their `Optics.slopes` (2, n, 3, 3).

    What an error of the optics would explain is not parallax.
    """
    (first, second), sigma = rays, np.median(sigmas)
    weights = np.full(len(sigmas), sigma**-2)
    for _ in range(4):
        u, _, vt = np.linalg.svd((first * weights[:, None]).T @ second)
        rotation = u * (1, 1, np.linalg.det(u @ vt)) @ vt
        misses = first - second @ rotation.T
        errors = np.square(misses).sum(1) / sigma**2
        weights = sigma**-2 / (1 + errors / (np.median(errors) + 1)) ** 2
    rows = np.concatenate([cross_matrix(first), rotation @ slopes[1] - slopes[0]], axis=2)
    rows = rows.reshape(-1, 6)
    pulls = rows.T * weights.repeat(3)
    hessian = pulls @ rows + np.diag([1, 1, 1, *optics_sigmas**-2])
    gradient = pulls @ misses.ravel()
    step = np.linalg.solve(hessian, gradient)
    step[3:] = np.clip(step[3:], optics_sigmas * (-3, -1, -1), np.minimum(optics_sigmas, _MAX_ZOOM))
    step[:3] = np.linalg.solve(hessian[:3, :3], gradient[:3] - hessian[:3, 3:] @ step[3:])
    misses -= (rows @ step).reshape(-1, 3)
    errors = np.square(misses).sum(1)
    typical = errors < _WILD**2 * np.median(errors)
    return Turn(rotation, math.sqrt(np.median(errors / sigmas**2)), typical)
