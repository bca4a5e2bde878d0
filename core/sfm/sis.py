"""Structure from motion by sequential importance sampling (Qian and Chellappa).

The state is the motion since a first view: three angles of rotation, and the direction of travel.
It walks at random (15), and the tracks of points are its observations (16). The structure drops out
of the likelihood, because a point must lie on its epipolar half-line whatever its depth. Depths
follow from the motion's posterior, which keeps every mode that explains the tracks.

    posterior = MotionPosterior()
    for current in later_views:
        modes = posterior.update(first, current, sigma=0.5 / camera.fx)
    inverse_depths, sigmas = posterior.inverse_depths(first, current)

Points lie on the plane z = 1. The likelihood is far sharper than the walk, so the trial
distribution of each particle is a Gaussian about the best motion that it can reach.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles, Doubles1, Doubles2, Doubles3, Ints
from kinopsis.core.compiled import kernel
from kinopsis.core.errors import InputError
from kinopsis.core.filtering.particles import Model, ParticleFilter
from kinopsis.core.filtering.resampling import systematic
from kinopsis.core.geometry.rigid import cross_matrix, rotation_matrix, rotation_vector
from kinopsis.core.sfm.flow import flow_field, noise_variances, weighted_moments

WALK = np.array([0.1, 0.1, 0.05, 0.05, 0.05])  # radians a step: of the direction, then rotation
JUMPS = 0.1  # the chance that the direction starts afresh, which lets a lost mode come back
DESCENTS, SETTLED = 10, 0.3  # at most; and the fall in cost under which a particle has arrived
OUTLIER = 3.0  # sigmas, beyond which a point's cost levels off
MOST_POINTS, DEPTH_DRAWS = 160, 16
MODE_RADIUS = math.radians(12)


@dataclass(frozen=True)
class Mode:
    """The current camera's pose in the first camera's axes, up to the length of the travel."""

    angles: Doubles  # (3,): the rotation vector
    translation: Doubles  # (3,), of unit length
    weight: float
    covariance: Doubles  # (6, 6): of the translation, then the angles

    @property
    def rotation(self) -> Doubles:
        return rotation_matrix(self.angles)

    @property
    def parameters(self) -> Doubles:
        """The paper's five: three angles, then the travel's elevation (up) and azimuth (right)."""
        x, y, z = self.translation
        return np.array([*self.angles, math.atan2(-y, math.hypot(x, z)), math.atan2(x, z)])

    def misses(self, first: Doubles, current: Doubles) -> Doubles:
        """The angle by which each of (n, 2) tracks is off its epipolar plane."""
        normals = _unit(np.cross(self.translation, _homogeneous(first)) + 1e-12)
        return np.asarray(np.abs((_unit(_homogeneous(current)) @ self.rotation.T * normals).sum(1)))


class MotionPosterior:
    """`particles.states` has a row for each particle: a unit direction and a rotation vector.

    A `guess`, the 4x4 pose of the camera in the first view's axes, spares a start from rest.
    """

    def __init__(
        self,
        seed: int | np.random.Generator = 0,
        particles: int = 200,
        guess: Doubles | None = None,
    ) -> None:
        rng = np.random.default_rng(seed)
        states = np.hstack([_any_directions(particles, rng), np.zeros((particles, 3))])
        if guess is not None:
            states[:, 3:] = rotation_vector(guess[:3, :3])
            if guess[:3, 3].any():
                states[::2, :3] = _unit(guess[None, :3, 3])
        self.particles = ParticleFilter(_EpipolarModel(), states, rng, resample_below=1)
        self._modes: Ints = np.zeros(particles, np.int64)  # of each particle

    def update(self, first: ArrayLike, current: ArrayLike, sigma: ArrayLike) -> list[Mode]:
        """Take in (n, 2) tracks with their noise, and return the modes, heaviest first.

        The points may change between calls and may hold outliers; the first view must stay.
        """
        # Frames share their first view and their drift, so old evidence for a mode counts half.
        masses = np.bincount(self._modes, self.particles.weights)
        self.particles.weigh(-0.5 * np.log(masses[self._modes] + 1e-300))
        self.particles.step(_tracks(first, current, sigma))
        self._modes = _clusters(self.particles.states[:, :3], self.particles.weights)
        masses = np.bincount(self._modes, self.particles.weights)
        return [self._mode(self._modes == each) for each in np.flatnonzero(masses > 1e-3)]

    def inverse_depths(
        self, first: ArrayLike, current: ArrayLike, mode: int = 0
    ) -> tuple[Doubles, Doubles]:
        """Each point's baseline over its z in the first view: mean and sigma within one mode."""
        field = flow_field(first, current)
        weights = self.particles.weights * (self._modes == mode)
        if not weights.any():
            raise InputError(f"there is no mode {mode}")
        states = self.particles.states[systematic(weights, np.random.default_rng(0), DEPTH_DRAWS)]
        before, after = _homogeneous(field[:, :2]), _homogeneous(field[:, 2:])
        after = after @ rotation_matrix(states[:, 3:]).swapaxes(1, 2)
        # The point is before / h, and lies on the other ray: after x (before - h t) = 0.
        normals = np.cross(after, states[:, None, :3])
        strengths = (normals**2).sum(axis=2) + 1e-12
        samples = (normals * np.cross(after, before)).sum(axis=2) / strengths
        mean = samples.mean(axis=0)
        misses = ((np.cross(after, before) - samples[..., None] * normals) ** 2).sum(axis=2)
        noise = np.median(misses, axis=1)[:, None] / 0.455  # the median of a chi-squared
        variances = (samples - mean) ** 2 + np.maximum(noise, misses) / strengths
        return mean, np.sqrt(variances.mean(axis=0) + 1e-18)

    def _mode(self, members: np.ndarray) -> Mode:
        states, weights = self.particles.states[members], self.particles.weights[members]
        mean = np.average(states, axis=0, weights=weights)
        mass, apart = float(weights.sum()), states - mean
        return Mode(mean[3:], _unit(mean[None, :3])[0], mass, (apart.T * weights) @ apart / mass)


class _Tracks(NamedTuple):
    rays: Doubles  # (6, n): unit rays in the first view, then in the current one
    precisions: Doubles  # (n,): 1 / sigma

    def fit(self, states: Doubles) -> tuple[Doubles, Doubles]:
        """The normal equations and the log likelihood at each state, both tempered.

        Between two motions that fit alike, noise alone moves the log odds by about sqrt(n).
        Dividing by that keeps both.
        """
        rotations, directions = rotation_matrix(states[:, 3:]), states[:, :3].copy()
        normals, costs = _epipolar_fit(self.rays, self.precisions, rotations, directions)
        temperature = math.sqrt(len(self.precisions))
        return normals / temperature, -costs / temperature


class _EpipolarModel(Model[_Tracks]):
    def move(self, states: Doubles, elapsed: float, rng: np.random.Generator) -> Doubles:
        states = _jumped(states, rng)
        steps = WALK * rng.standard_normal((len(states), 5))
        return _stepped(states, _tangents(states), steps)

    def log_likelihood(self, states: Doubles, observation: _Tracks) -> Doubles:
        return observation.fit(states)[1]

    def propose(
        self, states: Doubles, observation: _Tracks, elapsed: float, rng: np.random.Generator
    ) -> tuple[Doubles, Doubles]:
        states = _jumped(states, rng)
        tangents, steps = _tangents(states), np.zeros((len(states), 5))
        for descent in range(DESCENTS):  # Gauss-Newton on the walk's density times the likelihood
            reached = _stepped(states, tangents, steps)
            chain = np.zeros((len(states), 7, 6))
            chain[:, :3, :2], chain[:, 6, 5] = tangents, 1
            chain[:, 3:6, 2:5] = np.eye(3) + cross_matrix(reached[:, 3:]) / 2
            normals = chain.swapaxes(1, 2) @ observation.fit(reached)[0] @ chain
            information = normals[:, :5, :5] + np.diag(WALK**-2)
            pull = normals[:, :5, 5] + steps / WALK**2
            free = slice(0 if descent else 2, 5)  # a wrong rotation would mislead the direction
            change = np.linalg.solve(information[:, free, free], pull[:, free, None])[..., 0]
            steps[:, free] -= change
            if descent > 1 and np.mean((change * pull).sum(axis=1) > SETTLED) < 0.25:
                break
        root, draws = np.linalg.cholesky(information), rng.standard_normal(steps.shape)
        steps += np.linalg.solve(root.swapaxes(1, 2), draws[..., None])[..., 0]
        log_scales = np.log(WALK * root.diagonal(axis1=1, axis2=2))
        log_ratio = (0.5 * (draws**2 - (steps / WALK) ** 2) - log_scales).sum(axis=1)
        return _stepped(states, tangents, steps), log_ratio


def _tracks(first: ArrayLike, current: ArrayLike, sigma: ArrayLike) -> _Tracks:
    field = flow_field(first, current)
    precisions = noise_variances(sigma, len(field)).mean(axis=1) ** -0.5
    some = np.linspace(0, len(field) - 1, min(len(field), MOST_POINTS)).astype(int)
    rays = [_unit(_homogeneous(points)) for points in np.hsplit(field[some], 2)]
    return _Tracks(np.hstack(rays).T.copy(), precisions[some])


def _clusters(directions: Doubles, weights: Doubles) -> Ints:
    """Group the particles about the heaviest ones, and number the groups by falling weight."""
    groups = np.full(len(weights), -1)
    while (free := groups < 0).any():
        centre = directions[np.where(free, weights, -1).argmax()]
        groups[free & (directions @ centre > math.cos(MODE_RADIUS))] = groups.max() + 1
    return np.asarray((-np.bincount(groups, weights)).argsort(kind="stable").argsort()[groups])


def _jumped(states: Doubles, rng: np.random.Generator) -> Doubles:
    jumping = rng.random(len(states)) < JUMPS
    states = states.copy()
    states[jumping, :3] = _any_directions(int(jumping.sum()), rng)
    return states


def _stepped(states: Doubles, tangents: Doubles, steps: Doubles) -> Doubles:
    """Directions step in their tangent planes, which unlike elevation and azimuth have no poles."""
    directions = _unit(states[:, :3] + (tangents @ steps[:, :2, None])[..., 0])
    return np.hstack([directions, states[:, 3:] + steps[:, 2:]])


def _tangents(states: Doubles) -> Doubles:
    """(particles, 3, 2): unit vectors at right angles to each direction and to each other."""
    turn = cross_matrix(states[:, :3])
    first = _unit(np.where(np.abs(states[:, 1:2]) < 0.9, turn[..., 1], turn[..., 0]))[..., None]
    return np.concatenate([first, turn @ first], axis=2)


def _any_directions(count: int, rng: np.random.Generator) -> Doubles:
    return _unit(rng.standard_normal((count, 3)))


def _homogeneous(points: Doubles) -> Doubles:
    return np.column_stack([points, np.ones(len(points))])


def _unit(vectors: Doubles) -> Doubles:
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=1, keepdims=True)))


@kernel
def _epipolar_fit(
    rays: Doubles2, precisions: Doubles1, rotations: Doubles3, directions: Doubles2
) -> tuple[Doubles3, Doubles1]:
    """For each motion: robust normal equations in t, a turn and the residual; and the cost."""
    count = len(precisions)
    normals, costs = np.empty((len(directions), 7, 7)), np.empty(len(directions))
    rows, weights = np.empty((7, count)), np.empty(count)
    for each in range(len(directions)):
        r, tx, ty, tz = (
            rotations[each],
            directions[each, 0],
            directions[each, 1],
            directions[each, 2],
        )
        cost = 0.0
        for i in range(count):
            ax, ay, az = rays[0, i], rays[1, i], rays[2, i]
            bx = r[0, 0] * rays[3, i] + r[0, 1] * rays[4, i] + r[0, 2] * rays[5, i]
            by = r[1, 0] * rays[3, i] + r[1, 1] * rays[4, i] + r[1, 2] * rays[5, i]
            bz = r[2, 0] * rays[3, i] + r[2, 1] * rays[4, i] + r[2, 2] * rays[5, i]
            ta, tb = tx * ax + ty * ay + tz * az, tx * bx + ty * by + tz * bz
            ab = ax * bx + ay * by + az * bz
            nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            sine_squared = 1.0001 - (ta * ta + tb * tb) / 2  # of the rays' angle to the epipole
            gain = precisions[i] / math.sqrt(sine_squared)
            off_line = gain * (tx * nx + ty * ny + tz * nz)
            behind = min(gain * (ta - tb), 0.0)  # a point in front moves away from the epipole
            lean = off_line / (2 * sine_squared)
            rows[0, i] = gain * nx + lean * (ta * ax + tb * bx)
            rows[1, i] = gain * ny + lean * (ta * ay + tb * by)
            rows[2, i] = gain * nz + lean * (ta * az + tb * bz)
            rows[3, i], rows[4, i] = gain * (ab * tx - tb * ax), gain * (ab * ty - tb * ay)
            rows[5, i], rows[6, i] = gain * (ab * tz - tb * az), off_line
            square = off_line * off_line + behind * behind
            cost += 0.5 * square / (1 + square / OUTLIER**2)
        costs[each] = cost

        width = 1e12  # squared: shrinks to the bulk of the residuals, so that far starts converge
        for _ in range(5):
            bulk, mass = 0.0, 0.0
            for i in range(count):
                weights[i] = 1 / (1 + rows[6, i] ** 2 / width) ** 2
                bulk += weights[i] * rows[6, i] ** 2
                mass += weights[i]
            width = max(OUTLIER**2, 5 * bulk / mass)
        for i in range(count):  # far from a fit, the tracks say less and the walk more
            weights[i] *= OUTLIER**2 / width
        weighted_moments(rows, weights, normals[each])
    return normals, costs
