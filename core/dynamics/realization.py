"""From covariances to a model with the fewest inputs: (VI.7), and step 4 of section VI.

Every model of z is a state covariance P for which

    [ P - A P A'        Cbar' - A P C' ]     [ B  0  ] [ B  0  ]'
    [ Cbar - C P A'     S0 - C P C'    ]  =  [ D  D~ ] [ D  D~ ]

is positive. The Kalman filter's P gives as many inputs as outputs. The "diagonalizing" P, which
makes the corners zero, separates the few inputs of the state from the noise of the outputs.
"""

from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import power_sum, square_root

_WELL_POSED = 0.05  # least singular value of A, and of C A relative to its largest
_TRACE_PRICE = 1e-6  # against the squared misfit of the corner


@dataclass(frozen=True, eq=False)
class CovarianceModel:
    """E z(t+k) z(t)' = C A^(k-1) Cbar' for k > 0, and S0 for k = 0."""

    A: Doubles
    C: Doubles
    Cbar: Doubles  # E z(t-1) x(t)'
    S0: Doubles


def diagonalizing_covariance(model: CovarianceModel) -> Doubles:
    """Return the least P that has A P C' = Cbar' and a positive P - A P A'.

    Where A is invertible and C has full column rank, the equation alone fixes P.
    """
    scale = np.sqrt(np.diag(model.S0)).clip(1e-150)[:, None]
    A, C, corner = model.A, model.C / scale, (model.Cbar / scale).T
    gains = np.linalg.svd(C, compute_uv=False)
    observed = len(gains) == len(A) and gains[-1] > _WELL_POSED * gains[0]
    if observed and np.linalg.svd(A, compute_uv=False)[-1] > _WELL_POSED:
        P: Doubles = np.linalg.solve(A, corner) @ np.linalg.pinv(C).T
        return (P + P.T) / 2
    return _least_trace(A, C, corner)


def split_noise(
    model: CovarianceModel, P: Doubles, inputs: int
) -> tuple[Doubles, Doubles, Doubles]:
    """Step 4: return B and D for that many inputs, and the covariance D~ D~' of the noise."""
    A, C = model.A, model.C
    B = square_root(P - A @ P @ A.T, inputs)
    D = (np.linalg.pinv(B) @ (model.Cbar.T - A @ P @ C.T)).T
    rest = square_root(model.S0 - C @ P @ C.T - D @ D.T)
    return B, D, rest @ rest.T


def _least_trace(A: Doubles, C: Doubles, corner: Doubles) -> Doubles:
    """Minimise |A P C' - Cbar'|^2 / 2 + price trace(P) over positive Q = P - A P A', by ADMM.

    The equation is a penalty because estimated matrices never meet it exactly.
    """
    order = len(A)
    rows, columns = np.triu_indices(order)
    units = np.zeros((len(rows), order, order))
    units[np.arange(len(rows)), rows, columns] = 1
    units += units.transpose(0, 2, 1)
    units /= np.linalg.norm(units, axis=(1, 2), keepdims=True)
    covariances = power_sum(A, units, A.T)
    effects = (A @ covariances @ C.T).reshape(len(units), -1)
    pull = effects @ corner.ravel() - _TRACE_PRICE * np.trace(covariances, axis1=1, axis2=2)
    curvatures, axes = np.linalg.eigh(effects @ effects.T)
    basis, pull = axes.T @ units.reshape(len(units), -1), axes.T @ pull

    stiffness = 1.0
    positive, dual = np.zeros(len(units)), np.zeros(len(units))
    for step in range(1, 3001):
        free = (pull + stiffness * (positive - dual)) / (curvatures.clip(0) + stiffness)
        root = square_root(((free + dual) @ basis).reshape(order, order))
        previous, positive = positive, basis @ (root @ root.T).ravel()
        dual += free - positive
        gap, move = np.linalg.norm(free - positive), np.linalg.norm(positive - previous)
        if max(gap, move * max(1, stiffness / _TRACE_PRICE / 100)) < 1e-6:
            break
        if step % 25 == 0 and gap * move > 0:
            # Balance the two residuals, each against the size of its own variable.
            balance = gap * np.linalg.norm(dual) / (move * np.linalg.norm(positive) + 1e-300)
            change = float(np.sqrt(balance).clip(0.2, 5))
            stiffness, dual = stiffness * change, dual / change
    return power_sum(A, root @ root.T, A.T)
