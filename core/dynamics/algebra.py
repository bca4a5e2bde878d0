"""The matrix equations that the models share."""

import numpy as np

from kinopsis.core.arrays import Doubles

MAX_RADIUS = 0.999  # of a fitted pole: its mode is forgotten within a few thousand samples
NEGLIGIBLE = 1e-12  # a variance, relative to the largest


def power_sum(left: Doubles, middle: Doubles, right: Doubles) -> Doubles:
    """Return the sum over t >= 0 of left^t middle right^t, for stable matrices or stacks of them.

    Each pass doubles the number of terms, and needs no basis of eigenvectors.
    """
    for _ in range(48):
        middle = middle + left @ middle @ right
        left, right = left @ left, right @ right
        if np.abs(left).max(initial=0) * np.abs(right).max(initial=0) < 1e-16:
            break
    return middle


def square_root(covariance: Doubles, rank: int | None = None) -> Doubles:
    """Return F, strongest column first, with F F' the nearest covariance of at most that rank."""
    variances, axes = np.linalg.eigh((covariance + covariance.T) / 2)
    root: Doubles = (axes * np.sqrt(variances.clip(0)))[:, ::-1][:, :rank]
    return root


def whitener(covariance: Doubles) -> Doubles:
    """Return W with W' covariance W = I, leaving out the directions that do not vary."""
    variances, axes = np.linalg.eigh(covariance)
    varies = variances > NEGLIGIBLE * variances.max(initial=0)
    white: Doubles = axes[:, varies] / np.sqrt(variances[varies])
    return white


def nearest_orthogonal(matrix: Doubles) -> Doubles:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    orthogonal: Doubles = left @ right
    return orthogonal


def nearest_contraction(transition: Doubles) -> Doubles:
    """Make stable the transition of a state whose covariance is the identity.

    A stationary state of that kind obeys I = A A' + Q, so no singular value of the true A
    passes 1. Clipping them bounds every transient too, which clipping the poles would not.
    """
    left, gains, right = np.linalg.svd(transition)
    contraction: Doubles = (left * gains.clip(max=MAX_RADIUS)) @ right
    return contraction


def spectral_radius(matrix: Doubles) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max(initial=0))
