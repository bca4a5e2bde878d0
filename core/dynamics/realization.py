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
from kinopsis.core.dynamics.algebra import NEGLIGIBLE, power_sum, square_root

_WELL_POSED = 0.05  # least singular value of A, and of C A relative to its largest
_TRACE_PRICE = 1e-6  # against the squared misfit of the corner
_GAP = 1e-6 * _TRACE_PRICE
_MAX_STEPS = 80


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
    """Minimise |A P C' - Cbar'|^2 / 2 + price trace(P) over positive Q = P - A P A'.

    The equation is a penalty because estimated matrices never meet it exactly. Newton's steps
    follow the central path, on which Q S is a multiple of I, and S is the cost's gradient in Q.
    """
    order = len(A)
    rows, columns = np.triu_indices(order)
    units = np.zeros((len(rows), order, order))
    units[np.arange(len(rows)), rows, columns] = 1
    units += units.transpose(0, 2, 1)

    def overlaps(matrices: Doubles) -> Doubles:
        """The inner product with each of the units."""
        return matrices[..., rows, columns] + matrices[..., columns, rows]

    covariances = power_sum(A, units, A.T)
    effects = (A @ covariances @ C.T).reshape(len(units), -1)
    pull = effects @ corner.ravel() - _TRACE_PRICE * np.trace(covariances, axis1=1, axis2=2)
    curvature = effects @ effects.T
    weights, Q, S, reached = (rows == columns) / 2, np.eye(order), np.eye(order), 0.0
    for _ in range(_MAX_STEPS):
        if (gap := np.sum(Q * S) / order) < max(_GAP, NEGLIGIBLE * Q.trace() * S.trace()):
            break
        inverse = np.linalg.inv(Q)
        target = max(1 - reached, 0.2) ** 2 * gap * inverse  # bolder after a full step
        hessian = curvature + overlaps(inverse @ units @ S)
        step = np.linalg.solve(hessian, pull - curvature @ weights + overlaps(target))
        dQ = np.tensordot(step, units, 1)
        dS = target - S - inverse @ dQ @ S
        dS = (dS + dS.T) / 2
        shrinking = -np.linalg.eigvals(np.linalg.solve([Q, S], [dQ, dS])).real.min()
        reached = 0.95 / max(shrinking, 0.95)  # so that both stay positive
        weights, Q, S = weights + reached * step, Q + reached * dQ, S + reached * dS
    return power_sum(A, Q, A.T)
