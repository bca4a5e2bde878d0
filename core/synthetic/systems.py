"""Linear systems with known truth, and measures of how near an estimate comes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.optimize import linear_sum_assignment

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.system import LinearSystem


def rotation(angle: float, radius: float = 1.0) -> Doubles:
    cos, sin = radius * np.cos(angle), radius * np.sin(angle)
    return np.array([[cos, -sin], [sin, cos]])


def random_system(
    seed: int, order: int = 4, outputs: int = 3, inputs: int | None = None, noise: float = 0.5
) -> LinearSystem:
    """Damped oscillations of an even order, seen through white noise."""
    random = np.random.default_rng(seed)
    pairs = order // 2
    angles = (np.arange(pairs) + random.uniform(0.3, 0.7, pairs)) * 2 / pairs
    A = block_diag(*map(rotation, angles, random.uniform(0.8, 0.95, pairs)))
    B = random.standard_normal((order, inputs or order))
    C = random.standard_normal((outputs, order))
    B /= np.linalg.norm(B, axis=1, keepdims=True)
    D = np.hstack([np.zeros((outputs, B.shape[1])), noise * np.eye(outputs)])
    return LinearSystem.of(A, np.hstack([B, np.zeros((order, outputs))]), C, D)


def through_noisy_pixels(factors: Doubles, spread: Doubles, seed: int) -> tuple[Doubles, Doubles]:
    """Return y = L f + v, where each pixel's v has its own spread, and the random loadings L."""
    random = np.random.default_rng(seed)
    loadings = np.linalg.qr(random.standard_normal((len(spread), factors.shape[1])))[0]
    noise = spread * random.standard_normal((len(factors), len(spread)))
    return factors @ loadings.T + noise, np.asarray(loadings, np.float64)


def pole_error(found: ArrayLike, true: ArrayLike) -> float:
    """Return the mean distance between poles, paired as well as they can be."""
    gaps = np.abs(np.subtract.outer(found, true))
    return float(gaps[linear_sum_assignment(gaps)].mean())


def relative_error(found: Doubles, true: Doubles) -> float:
    return float(np.linalg.norm(found - true) / np.linalg.norm(true))
