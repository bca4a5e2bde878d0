"""Least squares is biased when the matrix of A z = b is itself measured: how much, and the cure.

With errors E = E1 + E2 + ... in A, by order of the noise, and e in b, the estimate errs by
d1 = H^-1 A' (e - E1 z) to first order, where H = A' A. Its mean error is of second order:

    H^-1 mean[ E1' (I - A H^-1 A') (e - E1 z) - A' E1 d1 - A' E2 z ].

For depth (Roy Chowdhury and Chellappa) z holds the inverse depths h and the rotation of (10), the
direction of travel is known, and A is built from noisy image positions. A second, usually larger
bias comes from inverting: the mean of 1 / h is about (1 + var h / h^2) times the true depth.
Arrays may have leading axes, which hold independent trials.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError
from kinopsis.core.sfm.flow import flow_field, unit_direction


@dataclass(frozen=True)
class FlowDepths:
    """The least-squares solution of (10), with its bias from noisy positions."""

    inverse_depths: Doubles  # (n,)
    inverse_depth_bias: Doubles
    inverse_depth_variances: Doubles
    rotation: Doubles  # (3,)
    rotation_bias: Doubles

    @property
    def depths(self) -> Doubles:
        """In steps of the camera, with both biases removed."""
        inverse_depths = self.inverse_depths - self.inverse_depth_bias
        return unbiased_depths(inverse_depths, self.inverse_depth_variances)


def depths_from_flow(
    points: ArrayLike,
    flow: ArrayLike,
    translation: ArrayLike,
    point_sigma: ArrayLike,
    flow_sigma: ArrayLike,
) -> FlowDepths:
    """Solve (10) for depths and rotation, in time linear in the (n, 2) points on the plane z = 1.

    Each sigma is one number or a pair for x and y. The two noises are independent, as they are
    when `points` are the midpoints of the tracks.
    """
    field, direction = flow_field(points, flow), unit_direction(translation)
    point_noise, flow_noise = _pair(point_sigma) ** 2, _pair(flow_sigma) ** 2
    design = _design(field[..., :2], direction)
    system = _ArrowSystem(design)
    solution = system.solve(_apply(design.swapaxes(-1, -2), field[..., 2:]))

    pull = np.zeros(solution.shape)
    noise = np.diag(flow_noise)  # of e - E1 z
    for shift, variance in zip(np.eye(2), point_noise, strict=True):
        # A is quadratic in the position, so these differences are its exact derivatives.
        more, less = (_design(field[..., :2] + side * shift, direction) for side in (1, -1))
        slope, bend = (more - less) / 2, more + less - 2 * design
        moved = _apply(slope, solution)
        response = _apply(system.own_response, moved)
        residual = moved - _apply(design, response)
        felt = _apply(slope, response) - _apply(bend, solution) / 2
        pull += variance * _apply(design.swapaxes(-1, -2), felt)
        pull -= variance * _apply(slope.swapaxes(-1, -2), residual)
        noise = noise + variance * moved[..., :, None] * moved[..., None, :]
    bias = system.solve(pull)
    variances = system.depth_variances(noise)
    return FlowDepths(
        solution[..., 0], bias[..., 0], variances, solution[..., 0, 1:], bias[..., 0, 1:]
    )


def unbiased_depths(inverse_depths: ArrayLike, variances: ArrayLike) -> Doubles:
    """Depths whose mean is exactly 1 / h if the inverse depths are Gaussian about h > 0.

    The estimator is Mills' ratio (Voinov): about (1 - var h / h^2) / h, and always positive.
    """
    from scipy.special import erfcx

    scale = np.sqrt(2 * np.maximum(variances, 1e-200))
    return np.asarray(math.sqrt(math.pi) / scale * erfcx(np.divide(inverse_depths, scale)))


def flow_system(
    points: ArrayLike, flow: ArrayLike, translation: ArrayLike
) -> tuple[Doubles, Doubles]:
    """A (2n, n + 3) and b (2n,) of (10) in full, for other solvers: z is every h, then w."""
    field = flow_field(points, flow)
    design = _design(field[..., :2], unit_direction(translation))
    *trials, count, _ = field.shape
    matrix = np.concatenate([design[..., :1] * np.eye(count)[:, None], design[..., 1:]], axis=-1)
    return matrix.reshape(*trials, 2 * count, -1), field[..., 2:].reshape(*trials, -1)


def total_least_squares(matrix: ArrayLike, target: ArrayLike) -> Doubles:
    """Solve A z = b by the least change to A and b together. Unbiased only for equal noise."""
    joined = np.concatenate([matrix, np.asarray(target, float)[..., None]], axis=-1)
    weakest = np.linalg.eigh(joined.swapaxes(-1, -2) @ joined)[1][..., 0]
    return np.asarray(-weakest[..., :-1] / weakest[..., -1:])


def intersect_lines(points: ArrayLike, gradients: ArrayLike, sigma: float = 0.0) -> Doubles:
    """Where the lines through (n, 2) edge points meet, each at right angles to its gradient.

    Noise in the gradients draws the least-squares answer toward the points' centroid, by
    n sigma^2 (I' I)^-1 (centroid - x): so acute angles look blunter than they are (Fermuller, Malm
    and Aloimonos). Given that noise's `sigma`, the bias is removed.
    """
    where, normals = np.asarray(points, float), np.asarray(gradients, float)
    if where.shape != normals.shape or where.ndim < 2 or where.shape[-1] != 2:
        raise InputError(f"expected two arrays (n, 2), not {where.shape} and {normals.shape}")
    moments = normals[..., :, None] * normals[..., None, :] - sigma**2 * np.eye(2)
    total = moments.sum(axis=-3)
    strengths = np.linalg.eigvalsh(total)
    if not (strengths[..., 0] > 1e-12 * strengths[..., 1]).all():
        raise InputError("the lines are parallel, or too noisy to tell their directions apart")
    return _apply(np.linalg.inv(total), _apply(moments, where).sum(axis=-2))


class _ArrowSystem:
    """H = A' A, where each point's (2, 4) block of A acts on its own h and the shared w."""

    def __init__(self, design: Doubles) -> None:
        line, turn = design[..., 0], design[..., 1:]
        self._length = (line * line).sum(axis=-1) + 1e-30
        self._along = line / self._length[..., None]
        self._coupling = _apply(turn.swapaxes(-1, -2), self._along)  # how w shifts each h
        across = turn - line[..., None] * self._coupling[..., None, :]
        self._inverse = np.linalg.pinv(np.einsum("...nij,...nik->...jk", across, across))
        self._turns = self._inverse[..., None, :, :] @ across.swapaxes(-1, -2)
        depth = self._along - _apply(self._turns.swapaxes(-1, -2), self._coupling)
        # (4, 2): how a point's h and w answer a change in its own flow.
        self.own_response = np.concatenate([depth[..., None, :], self._turns], axis=-2)

    def solve(self, pulls: Doubles) -> Doubles:
        """H^-1 of the sum of the points' (4,) terms, as each point's h and w."""
        reduced = (pulls[..., 1:] - pulls[..., :1] * self._coupling).sum(axis=-2)
        turn = np.broadcast_to(_apply(self._inverse, reduced)[..., None, :], self._coupling.shape)
        depth = pulls[..., 0] / self._length - (self._coupling * turn).sum(axis=-1)
        return np.concatenate([depth[..., None], turn], axis=-1)

    def depth_variances(self, noise: Doubles) -> Doubles:
        """Given each point's (2, 2) covariance of its two equations."""
        turn = (self._turns @ noise @ self._turns.swapaxes(-1, -2)).sum(axis=-3, keepdims=True)
        own = _apply(noise, self._along) * (2 * self.own_response[..., 0, :] - self._along)
        return np.asarray(own.sum(-1) + (self._coupling * _apply(turn, self._coupling)).sum(-1))


def _design(points: Doubles, direction: Doubles) -> Doubles:
    """(..., 2, 4): the flow that each of h, wx, wy and wz gives a point."""
    x, y, (tx, ty, tz) = points[..., 0], points[..., 1], direction
    entries = [x * tz - tx, x * y, -1 - x * x, y, y * tz - ty, 1 + y * y, -x * y, -x]
    return np.stack(entries, axis=-1).reshape(*x.shape, 2, 4)


def _apply(matrices: Doubles, vectors: Doubles) -> Doubles:
    return np.asarray(np.einsum("...ij,...j->...i", matrices, vectors))


def _pair(sigma: ArrayLike) -> Doubles:
    pair = np.asarray(sigma, float)
    if pair.shape not in ((), (2,)) or not 0 <= pair.min() <= pair.max() < np.inf:
        raise InputError(f"a sigma must be one or two numbers, none negative, not {pair}")
    return np.broadcast_to(pair, 2)
