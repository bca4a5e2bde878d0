"""CONDENSATION (Isard and Blake): follow an outline through clutter by propagating its density.

    p(x_t | Z_t) = k_t p(z_t | x_t) integral of p(x_t | x_t-1) p(x_t-1 | Z_t-1)          (4)-(5)

A particle is a shape and its last step, which makes second-order dynamics the Markov chain of (1).

    tracker = OutlineTracker(first_image, box)
    outline = tracker.update(image, time).outline
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Box, Doubles, Image, checked_image
from kinopsis.core.clock import Stopwatch
from kinopsis.core.errors import InputError
from kinopsis.core.filtering.kalman import KalmanFilter
from kinopsis.core.filtering.modes import mean_shift
from kinopsis.core.filtering.particles import Model, ParticleFilter
from kinopsis.core.threads import one_thread
from kinopsis.core.tracking.boxes import clipped_box
from kinopsis.core.tracking.outline import NORMALS, Dynamics, ShapeSpace, in_box
from kinopsis.core.tracking.outline_edges import SIGMA, Edges
from kinopsis.core.tracking.reporting import LOST, of_size, outlined_track
from kinopsis.core.tracking.track import Track

PARTICLES = 600
MEMORY_SECONDS = 2.0  # of the colours, and of how well the outline usually fits
ANCHOR = 0.3  # the share of the first colours that is never forgotten
UNRULY = 0.5  # the chance that a step ignores learnt dynamics: targets change their habits
ZOOM = 8.0  # the most that a target may grow or shrink


class _OutlineFollower(ABC):
    """`shape` is the latest estimate of x. A list of them is a track to `learn_dynamics` from.

    The `outline` is by default the ellipse in the box. `keys` are other outlines that the target
    takes, beyond affine changes.
    """

    def __init__(
        self,
        image: Image,
        box: Box,
        seed: int = 0,
        outline: ArrayLike | None = None,
        keys: Sequence[ArrayLike] = (),
        dynamics: Dynamics | None = None,
    ) -> None:
        image = checked_image(image)
        self._frame = image.shape[1], image.shape[0]
        box = clipped_box(box, self._frame)
        self.space = ShapeSpace(in_box(box) if outline is None else outline, keys)
        self.shape = self.space.start
        self._dynamics = dynamics or Dynamics.smooth(self.space)
        if len(self._dynamics.offset) != len(self.shape):
            raise InputError(f"the dynamics must be those of shapes with {len(self.shape)} entries")
        self._rng, self._stopwatch = np.random.default_rng(seed), Stopwatch()
        self._step = np.zeros(len(self.shape))
        state = np.append(self.shape, self._step)
        self._begin(state)
        edges = self._edges(image, 0.0)
        self._colours = edges.colour_counts(self.space.curve(self.shape))
        self._first_colours = self._colours.copy()
        edges.expect(self._colours)
        self._usual_fit = max(self._fit(edges), 0.05)
        self.track = self._report(1.0, state[None], np.ones(1))

    @one_thread
    def update(self, image: Image, time: float) -> Track:
        elapsed = self._stopwatch.lap(time)
        edges = self._edges(of_size(image, self._frame), elapsed)
        edges.expect(self._colours)
        states, weights = self._filter(edges, elapsed)
        self.shape, self._step = np.split(self._estimate(states, weights), 2)
        counts = edges.colour_counts(self.space.curve(self.shape))
        fit = self._fit(edges) / self._usual_fit
        confidence = min(fit, float(np.sqrt(counts[0] * self._colours[0]).sum()) ** 1.3)
        if confidence > 1.2 * LOST:
            rate = -math.expm1(-elapsed / MEMORY_SECONDS)
            counts += np.float32(ANCHOR) * (self._first_colours - counts)
            self._colours += np.float32(rate) * (counts - self._colours)
            self._usual_fit *= 1 + rate * max(fit - 1, -0.1)
        self.track = self._report(confidence, states, weights)
        return self.track

    @abstractmethod
    def _begin(self, state: Doubles) -> None: ...

    @abstractmethod
    def _filter(self, edges: Edges, elapsed: float) -> tuple[Doubles, Doubles]:
        """Take in a frame, and return samples of the posterior with their weights."""

    def _estimate(self, states: Doubles, weights: Doubles) -> Doubles:
        """The mean of the heaviest mode."""
        members = weights * mean_shift(states[:, :2], weights, self._radius / 2)
        return np.asarray(members @ states / members.sum())

    @property
    def _radius(self) -> float:
        radius = self.space.radius
        return min(
            max(math.hypot(radius + self.shape[2], self.shape[3]), radius / ZOOM), radius * ZOOM
        )

    def _edges(self, image: Image, elapsed: float) -> Edges:
        centre = self.shape[:2] + self._step[:2] * min(elapsed / self._dynamics.interval, 2) / 2
        return Edges(image, centre.clip(0, self._frame), self._radius)

    def _fit(self, edges: Edges) -> float:
        return float(edges.search(self.space.curve(self.shape[None]))[0].mean())

    def _report(self, confidence: float, states: Doubles, weights: Doubles) -> Track:
        outline, velocity = self.space.curve(self.shape), self._step[:2] / self._dynamics.interval
        return outlined_track(
            outline, self._frame, confidence, velocity, states[:, :2], weights, self._rng
        )


class OutlineTracker(_OutlineFollower):
    def _begin(self, state: Doubles) -> None:
        self._model = _OutlineModel(self.space, self._dynamics)
        self.particles = ParticleFilter(self._model, np.tile(state, (PARTICLES, 1)), self._rng)
        self._last_seen = self.shape

    def _filter(self, edges: Edges, elapsed: float) -> tuple[Doubles, Doubles]:
        if self.track.state == "lost":
            self._scatter()
        elif self.track.confidence > 2 * LOST:
            self._last_seen = self.shape
        self._model.zoom = self._radius / self.space.radius
        self.particles.step(edges, elapsed)
        return self.particles.states, self.particles.weights

    def _scatter(self) -> None:
        """Start half of the particles afresh nearby, in the form that the target last had."""
        self.particles.resample()
        fresh = self.particles.states[::2]
        fresh[:] = np.append(self._last_seen, np.zeros(len(self.shape)))
        around = self.shape[:2] + self._radius * self._rng.uniform(-2, 2, (len(fresh), 2))
        fresh[:, :2] = around.clip(0, self._frame)


class KalmanOutlineTracker(_OutlineFollower):
    """The same model with one Gaussian, to compare: each normal must commit to one edge."""

    def _begin(self, state: Doubles) -> None:
        self._kalman = KalmanFilter(state, np.zeros((len(state), len(state))))

    def _filter(self, edges: Edges, elapsed: float) -> tuple[Doubles, Doubles]:
        kalman, entries = self._kalman, len(self.shape)
        matrix, shift, covariance = self._dynamics.transition(elapsed)
        kalman.predict(matrix, covariance)
        kalman.mean += shift
        curve = self.space.curve(kalman.mean[:entries])
        normals = (np.roll(curve, -1, axis=0) - np.roll(curve, 1, axis=0))[:, ::-1] * (1, -1)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
        projection = np.zeros((NORMALS, 2 * entries))
        projection[:, :entries] = (self.space.curve_modes * normals).sum(axis=2).T
        doubt = np.trace(projection @ kalman.covariance @ projection.T) / NORMALS / edges.scale**2
        terms, offsets = edges.search(curve[None], min(math.sqrt(SIGMA**2 + doubt), 12.0))
        noise = np.diag((SIGMA * edges.scale) ** 2 / (terms[0] + 1e-6))
        kalman.correct(projection @ kalman.mean + offsets[0], projection, noise)
        half = self._rng.multivariate_normal(0 * shift, kalman.covariance, 16, check_valid="ignore")
        return kalman.mean + np.vstack([half, -half]), np.full(32, 1 / 32)

    def _estimate(self, states: Doubles, weights: Doubles) -> Doubles:
        return self._kalman.mean.copy()


class _OutlineModel(Model[Edges]):
    def __init__(self, space: ShapeSpace, dynamics: Dynamics) -> None:
        self._space, self._dynamics, self._smooth = space, dynamics, Dynamics.smooth(space)
        self.zoom = 1.0  # a target that has come nearer moves by more pixels

    def move(self, states: Doubles, elapsed: float, rng: np.random.Generator) -> Doubles:
        moved = self._moved(self._dynamics, states, elapsed, rng)
        if not np.array_equal(self._dynamics.gains, self._smooth.gains):
            unruly = rng.random(len(states)) < UNRULY
            moved[unruly] = self._moved(self._smooth, states[unruly], elapsed, rng)
        return moved

    def _moved(
        self, dynamics: Dynamics, states: Doubles, elapsed: float, rng: np.random.Generator
    ) -> Doubles:
        matrix, shift, covariance = dynamics.transition(elapsed)
        variances, axes = np.linalg.eigh(covariance)
        live = variances > 1e-9 * variances[-1]
        spread = self.zoom * axes[:, live] * np.sqrt(variances[live])
        noise = rng.standard_normal((len(states), live.sum())) @ spread.T
        return np.asarray(states @ matrix.T + shift + noise)

    def log_likelihood(self, states: Doubles, observation: Edges) -> Doubles:
        return observation.log_likelihood(self._space.curve(states[:, : len(self._space.start)]))
