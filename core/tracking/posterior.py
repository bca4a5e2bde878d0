"""The posterior over a target's centre and velocity, as a marginal particle filter.

Half of the particles are drawn from the predicted density p, and half from the peaks of the score
map, with density m. Each is weighted against all of its possible parents:

    w(x) = likelihood(x) p(x) / (p(x) / 2 + m(x) / 2),    p(x) = sum_j w_j p(x | x_j).

Every peak gets particles however light it is, so a weak mode lives on and can win later. The
likelihood has a floor, because the target may be hidden: the particles then coast.
"""

from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.filtering.particles import WeightedParticles
from kinopsis.core.filtering.resampling import systematic
from kinopsis.core.tracking import marginal
from kinopsis.core.tracking.window import Window

PARTICLES = 128
SHARPNESS = 26.0  # log likelihood for each unit of score
FLOOR = 0.18  # the score that says no more than a hidden target would
MODE = 0.25  # a mode's radius, in target sizes
LEAD, PAN_LEAD = 0.25, 0.775  # how much of the target's and the camera's step the window takes
GUIDE = 0.4  # the power of the likelihood that particles are drawn from: weak peaks get some too
SEEN = 0.1  # the least mass of a mode in which the target is visible


class Dynamics(NamedTuple):
    """Over 1/30 s. See `marginal.Step`."""

    wander: float  # in target sizes
    inertia: float
    agility: float
    coasting: float


class Posterior:
    def __init__(self, centre: Doubles, rng: np.random.Generator) -> None:
        self._rng = rng
        self.particles = WeightedParticles(np.zeros((PARTICLES, 4)))
        self.restart(centre)

    def restart(self, centre: Doubles) -> None:
        # Of the dominant mode. The velocity is against the scene, without the camera's motion.
        self.centre, self.velocity = centre, np.zeros(2)
        self.particles.reset(np.tile([*centre, 0, 0], (PARTICLES, 1)))

    def predicted(self, elapsed: float, pan: Doubles) -> Doubles:
        return self.centre + elapsed * self.velocity + pan

    def expected(self, elapsed: float, pan: Doubles) -> Doubles:
        """Where to look."""
        return self.centre + LEAD * elapsed * self.velocity + PAN_LEAD * pan

    def update(
        self,
        window: Window,
        scores: Floats,
        dynamics: Dynamics,
        size: float,
        elapsed: float,
        pan: Doubles,
    ) -> None:
        frames = 30 * elapsed
        spread = dynamics.wander * size * frames**0.5
        agility, coasting = 1 - (1 - dynamics.agility) ** frames, dynamics.coasting**frames
        step = marginal.Step(elapsed, pan[0], pan[1], spread, dynamics.inertia, agility, coasting)
        mixture = np.empty((7, 2 * PARTICLES), np.float32)
        marginal.predict(self.particles.states, self.particles.weights, step, mixture)

        log_likelihood, guide = np.empty_like(scores), np.empty(scores.shape)
        marginal.read_scores(
            scores, SHARPNESS, FLOOR, GUIDE, window.map_cell_area, log_likelihood, guide
        )
        states = self._draw(mixture, spread, window, guide)
        log_weights, visible = results = np.empty((2, PARTICLES))
        marginal.weigh(mixture, step, window.map_from_image, log_likelihood, guide, states, results)
        self.particles.reset(states)
        self.particles.weigh(log_weights)

        mode = np.empty(PARTICLES)
        points = np.array([*states.T[:2], self.particles.weights * visible], np.float32)
        marginal.heaviest_mode(points, MODE * size, mode)
        if (mass := mode.sum()) > SEEN:
            mean = mode @ states / mass
            self.centre, self.velocity = mean[:2], mean[2:]
        else:
            self.velocity = coasting * self.velocity
            self.centre = self.centre + elapsed * self.velocity + pan

    def _draw(self, mixture: Floats, spread: float, window: Window, guide: Doubles) -> Doubles:
        children = systematic(mixture[2], self._rng, PARTICLES // 2)
        cells = systematic(guide.ravel(), self._rng, PARTICLES // 2)
        uniforms, states = self._rng.random((PARTICLES, 2)), np.empty((PARTICLES, 4))
        to_image = window.image_from_map
        marginal.scatter(mixture, children, spread, to_image, len(guide), cells, uniforms, states)
        return states
