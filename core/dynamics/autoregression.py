"""The dynamic-texture model of Doretto, Chiuso, Soatto and Wu, (VI.5): z(t) = A z(t-1) + e(t)."""

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.dynamics.algebra import nearest_contraction, square_root
from kinopsis.core.dynamics.reduction import principal_components
from kinopsis.core.dynamics.system import LinearSystem


def fit_autoregression(signal: ArrayLike, order: int | None = None) -> LinearSystem:
    """Fit a first-order model to the signal's `order` principal components.

    The model is always stable, and its stationary covariance is that of the components, so a
    synthesis keeps the contrast of the original for ever.
    """
    reduction = principal_components(signal, order)
    spread = reduction.scores.std(axis=0)
    states = reduction.scores / spread
    least_squares = np.linalg.lstsq(states[:-1], states[1:], rcond=None)[0].T
    A = nearest_contraction(least_squares)
    B = square_root(np.eye(len(A)) - A @ A.T)
    C = reduction.loadings * spread
    return LinearSystem(A, B, C, np.zeros(C.shape), states[0], reduction.mean)
