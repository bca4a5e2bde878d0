"""Linear systems with known truth."""

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import linear_sum_assignment

from kinopsis.core.dynamics.system import LinearSystem


def rotation(angle, radius=1.0):
    return radius * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def random_system(seed, order=4, outputs=3, inputs=None, noise=0.5):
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


def pole_error(found, true):
    gaps = np.abs(np.subtract.outer(found, true))
    return gaps[linear_sum_assignment(gaps)].mean()


def relative_error(found, true):
    return np.linalg.norm(found - true) / np.linalg.norm(true)
