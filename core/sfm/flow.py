"""Camera motion and inverse depths from the flow between two frames, with their covariance.

On the plane z = 1, a camera that steps along the unit vector t and turns by w sees the flow

    p = h (x tz - tx) + x y wx - (1 + x^2) wy + y wz
    q = h (y tz - ty) + (1 + y^2) wx - x y wy - x wz                                    (9)-(10)

at a point whose depth is 1 / h steps (Chellappa and Roy Chowdhury). Each h explains its point's
flow along the line from the focus of expansion, so the motion is fitted to the flow across those
lines. That eliminates the depths from H of (13), and the covariances (12) and (14) take time
linear in the points.

    motion = motion_from_flow(points, flow, sigma=0.3 / camera.fx)
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles, Doubles1, Doubles2, Doubles3
from kinopsis.core.compiled import kernel, subroutine
from kinopsis.core.errors import InputError

LEAST_POINTS = 6
SEARCH_DIRECTIONS, SEARCH_POINTS, SEARCH_STARTS = 120, 150, 3
MAX_ITERATIONS = 30
SETTLED = 0.01  # the fall in chi-squared that ends the fit
BLIND_SPOT = 0.05  # within this of the focus, the line through a point is too unsure to count
WIDEST_FOCUS = math.radians(85)  # from the optical axis

_DEPTH, _ROWS = 13, 18  # see `_linearised_at`


@dataclass(frozen=True)
class FlowMotion:
    translation: Doubles  # t, in the camera's own axes
    rotation: Doubles  # w, in radians
    covariance: Doubles  # (6, 6), of t and then w; t varies only across itself
    inverse_depths: Doubles  # (n,): h
    inverse_depth_variances: Doubles  # (n,)
    cross_covariances: Doubles  # (n, 6): of each h with t and w

    @property
    def heading_sigma(self) -> float:
        """The root mean square error of t, in radians. Pi means that the flow does not show it."""
        return min(math.sqrt(max(self.covariance[:3, :3].trace(), 0.0)), math.pi)

    @property
    def focus_of_expansion(self) -> Doubles | None:
        """(xf, yf) on the plane z = 1, or None where the camera moves sideways or not at all."""
        ahead = abs(self.translation[2])
        if ahead < max(math.cos(WIDEST_FOCUS), 2 * self.heading_sigma):
            return None
        return np.asarray(self.translation[:2] / self.translation[2])

    def distance_squared(self, translation: ArrayLike, rotation: ArrayLike) -> float:
        """The Mahalanobis distance to another motion: the 95% region is where it is under 11.07."""
        error = np.append(
            unit_direction(translation) - self.translation, np.subtract(rotation, self.rotation)
        )
        along = np.append(self.translation, np.zeros(3))  # t has no variance along itself
        return float(error @ np.linalg.solve(self.covariance + np.outer(along, along), error))

    def time_to_contact(self, elapsed: float) -> Doubles:
        """Seconds until each point reaches the camera's plane; infinite if it does not approach."""
        closing = self.inverse_depths * self.translation[2]
        times = np.full(len(closing), np.inf)
        np.divide(elapsed, closing, out=times, where=closing > 0)
        return times


def motion_from_flow(
    points: ArrayLike,
    flow: ArrayLike,
    sigma: ArrayLike | None = None,
    start: ArrayLike | None = None,
    weighted: bool = True,
) -> FlowMotion:
    """Fit (9) by least squares to the (n, 2) flow at (n, 2) points, which must all be inliers.

    `sigma` is the flow's noise: one number, one for each point, or one for each p and q. By
    default it is equal and estimated. With `weighted=False` noisy points count like the others,
    which is the estimator of (14). `start`, a guess at t, spares the search over all directions.
    """
    field = flow_field(points, flow)
    if field.ndim != 2:
        raise InputError(f"expected points of the shape (n, 2), not {np.shape(points)}")
    variances = noise_variances(1.0 if sigma is None else sigma, len(field))
    weights = 2 / (variances[:, 0] + variances[:, 1]) if weighted else np.ones(len(field))
    starts = _search(field, weights) if start is None else [unit_direction(start)]
    motion, normal = min(
        (_descend(field, weights, each) for each in starts), key=lambda fit: fit[1][6, 6]
    )
    if sigma is None:
        variances *= max(normal[6, 6] / (len(field) - 5), 1e-18)
    return _with_covariance(field, weights, variances, motion)


def flow_field(points: ArrayLike, flow: ArrayLike) -> Doubles:
    """Check a user's points and flow, and join them as rows of x, y, p, q."""
    where, how = np.asarray(points, float), np.asarray(flow, float)
    if where.shape != how.shape or where.ndim < 2 or where.shape[-1] != 2:
        raise InputError(f"expected two arrays of shape (n, 2), not {where.shape} and {how.shape}")
    if where.shape[-2] < LEAST_POINTS:
        raise InputError(f"motion needs {LEAST_POINTS} points or more, not {where.shape[-2]}")
    field = np.concatenate([where, how], axis=-1)
    if not np.isfinite(field).all():
        raise InputError("the points must not hold NaN or infinity")
    return field


def noise_variances(sigma: ArrayLike, count: int) -> Doubles:
    noise = np.asarray(sigma, float)
    if noise.shape not in ((), (count,), (count, 2)) or not 0 < noise.min() <= noise.max() < np.inf:
        raise InputError(f"sigma must be positive, of the shape (), ({count},) or ({count}, 2)")
    variances = np.empty((count, 2))
    variances.T[:] = noise.T**2
    return variances


def unit_direction(vector: ArrayLike) -> Doubles:
    direction = np.asarray(vector, float)
    if direction.shape != (3,) or not 0 < direction @ direction < np.inf:
        raise InputError(f"a direction must be three finite numbers, not all zero: {direction}")
    return np.asarray(direction / math.sqrt(direction @ direction))


def _search(field: Doubles, weights: Doubles) -> list[Doubles]:
    """The best few directions of a hemisphere, well apart. Given t, the fit of w is linear."""
    turn = np.arange(SEARCH_DIRECTIONS) * math.pi * (3 - math.sqrt(5))
    ahead = (np.arange(SEARCH_DIRECTIONS) + 0.5) / SEARCH_DIRECTIONS
    aside = np.sqrt(1 - ahead**2)
    motions = np.zeros((SEARCH_DIRECTIONS, 6))
    motions[:, :3] = np.column_stack([aside * np.cos(turn), aside * np.sin(turn), ahead])
    some = slice(None, None, math.ceil(len(field) / SEARCH_POINTS))
    normals = _normal_equations(field[some].copy(), weights[some].copy(), motions)
    misfits = normals[:, 6, 6] - (normals[:, 6, 3:6] * _best_rotations(normals)).sum(axis=1)
    starts = []
    for _ in range(SEARCH_STARTS):
        starts.append(motions[misfits.argmin(), :3])
        misfits[np.abs(motions[:, :3] @ starts[-1]) > 0.9] = np.inf
    return starts


def _descend(field: Doubles, weights: Doubles, start: Doubles) -> tuple[Doubles, Doubles]:
    """Gauss-Newton from a direction. Return t and w, and the normal equations there."""
    motion = np.zeros((1, 6))
    motion[0, :3] = start
    motion[:, 3:] = _best_rotations(_normal_equations(field, weights, motion))
    normal, length = _normal_equations(field, weights, motion)[0], 1.0
    for _ in range(MAX_ITERATIONS):
        step = length * np.linalg.solve(_gauged(normal[:6, :6], motion[0]), normal[:6, 6])
        if step @ normal[:6, 6] <= SETTLED * normal[6, 6] / len(field):
            break
        trial = motion + step
        trial[0, :3] /= math.sqrt(trial[0, :3] @ trial[0, :3])
        tried = _normal_equations(field, weights, trial)[0]
        if tried[6, 6] < normal[6, 6]:
            motion, normal = trial, tried
        else:
            length /= 3
    return motion[0], normal


def _best_rotations(normals: Doubles) -> Doubles:
    blocks = normals[..., -4:-1, -4:-1] * (1 + 1e-12 * np.eye(3)) + 1e-30 * np.eye(3)
    return np.asarray(np.linalg.solve(blocks, normals[..., -4:-1, -1:])[..., 0], float)


def _gauged(information: Doubles, motion: Doubles) -> Doubles:
    """Make H invertible: the flow says nothing about the length of t."""
    scale = information.trace() + 1e-30
    gauged = information + 1e-14 * scale * np.eye(6)
    gauged[:3, :3] += 1e-6 * scale * motion[:3, None] * motion[:3]
    return np.asarray(gauged)


def _with_covariance(
    field: Doubles, weights: Doubles, variances: Doubles, motion: Doubles
) -> FlowMotion:
    """The sandwich (14), which is (12) when the noise is equal."""
    rows = _linearised(field, motion)
    if np.sign(rows[_DEPTH]).sum() < 0:  # -t fits as well as t, but points lie ahead
        motion = motion * (-1, -1, -1, 1, 1, 1)
        rows = _linearised(field, motion)
    across, along, (depths, nx, ny, reach, taper) = rows[:6], rows[7:13], rows[_DEPTH:]
    noise_p, noise_q = variances.T
    noise_across = nx * nx * noise_p + ny * ny * noise_q
    noise_along = noise_p + noise_q - noise_across
    weights = weights * taper
    pulls = across * weights

    slopes = np.array([-nx, -ny, nx * field[:, 0] + ny * field[:, 1]]) / reach
    feigned = (slopes * (weights * noise_along)) @ slopes.T
    inverse = _true_inverse(_gauged(pulls @ across.T, motion), feigned)
    influence = inverse @ pulls  # of each point's flow across its line, on the motion
    covariance = (influence * noise_across) @ influence.T
    shared = influence * (nx * ny * (noise_p - noise_q))
    cross = shared - covariance @ along
    spread = noise_along - ((shared + cross) * along).sum(axis=0)
    if not _shows_parallax(rows, weights, noise_along):
        covariance[:3, :3] += math.pi**2 / 2 * (np.eye(3) - motion[:3, None] * motion[:3])
    return FlowMotion(
        motion[:3], motion[3:], covariance, depths, spread / reach**2, (cross / reach).T
    )


def _shows_parallax(rows: Doubles, weights: Doubles, noise_along: Doubles) -> bool:
    """Whether the depths explain much more of the flow than they would for a camera that only
    turns. H alone would give even that camera a heading within degrees."""
    across, along = rows[3:7], np.vstack([rows[10:13], rows[_DEPTH] * rows[16]])
    with_depths = (across * weights) @ across.T
    without = with_depths + (along * weights) @ along.T
    explained = without[3, 3] - without[3, :3] @ _best_rotations(without) - with_depths[3, 3]
    noise = weights * noise_along
    return bool(explained > noise.sum() + 7 * math.sqrt(noise @ noise))


def _true_inverse(information: Doubles, feigned: Doubles) -> Doubles:
    """Invert H less the part that noise in the fitted depths feigns, as if they were parallax."""
    root = np.linalg.inv(np.linalg.cholesky(information))
    shares, axes = np.linalg.eigh(root[:, :3] @ feigned @ root[:, :3].T)
    root = axes.T @ root
    return np.asarray((root.T / np.maximum(1 - shares, 0.25)) @ root)


@subroutine
def weighted_moments(rows: Doubles2, weights: Doubles1, moments: Doubles2) -> None:
    """Fill a square matrix with the weighted products of as many rows."""
    for j in range(len(moments)):
        for k in range(j + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * rows[j, i] * rows[k, i]
            moments[j, k] = moments[k, j] = total


@subroutine
def _linearised_at(field: Doubles2, motion: Doubles1, rows: Doubles2) -> None:
    """A column for each point: A of (11) across its line (6) and the residual there, A along the
    line (6), then h, the line's normal (2), |(x tz - tx, y tz - ty)| and the point's weight."""
    tx, ty, tz, wx, wy, wz = motion[0], motion[1], motion[2], motion[3], motion[4], motion[5]
    for i in range(len(field)):
        x, y = field[i, 0], field[i, 1]
        dx, dy = x * tz - tx + 1e-12, y * tz - ty
        reach = math.sqrt(dx * dx + dy * dy)
        ex, ey = dx / reach, dy / reach
        p = field[i, 2] - (x * y * wx - (1 + x * x) * wy + y * wz)
        q = field[i, 3] - ((1 + y * y) * wx - x * y * wy - x * wz)
        h = (ex * p + ey * q) / reach
        for k, a, b in ((0, -ey, ex), (7, ex, ey)):
            outward = a * x + b * y
            rows[k, i], rows[k + 1, i], rows[k + 2, i] = -h * a, -h * b, h * outward
            rows[k + 3, i], rows[k + 4, i] = y * outward + b, -x * outward - a
            rows[k + 5, i] = a * y - b * x
        rows[6, i] = ex * q - ey * p
        rows[_DEPTH, i], rows[14, i], rows[15, i], rows[16, i] = h, -ey, ex, reach
        rows[17, i] = reach**2 / (reach**2 + BLIND_SPOT**2)


@kernel
def _linearised(field: Doubles2, motion: Doubles1) -> Doubles2:
    rows = np.empty((_ROWS, len(field)))
    _linearised_at(field, motion, rows)
    return rows


@kernel
def _normal_equations(field: Doubles2, weights: Doubles1, motions: Doubles2) -> Doubles3:
    """For each motion a 7x7 matrix: H without the depths, bordered by the gradient and misfit."""
    normals, rows = np.empty((len(motions), 7, 7)), np.empty((_ROWS, len(field)))
    for each in range(len(motions)):
        _linearised_at(field, motions[each], rows)
        for i in range(len(field)):
            rows[17, i] *= weights[i]
        weighted_moments(rows, rows[17], normals[each])
    return normals
