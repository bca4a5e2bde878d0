"""Filtering in continuous time: the Zakai equation, solved by branching particles.

A state follows dX = h(X) dt + g(X) dB (7), and is seen through dY = c(X) dt + sigma dW. Its
density given Y, up to a factor, solves the linear equation of Zakai

    dp = [ -div(h p) + 1/2 sum_ij d_i d_j ((g g')_ij p) ] dt + p c . dY / sigma^2.

The bracket moves mass as the state moves, and the last term breeds it. So let particles move by
(7), and let each leave offspring in proportion to exp((c . dY - |c|^2 dt / 2) / sigma^2) (Crisan,
Gaines and Lyons). Their averages converge to the expectations (8).

    system = ObservedDiffusion(lambda x: x - x**3, lambda x: np.ones((1, 1)), np.sin, sigma=0.3)
    particles = ZakaiFilter(system, np.zeros((1000, 1)))
    particles.step(Increment(dy, dt), dt)
    particles.expectation(lambda x: x > 0)
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.filtering.particles import Model, ParticleFilter

Observation = TypeVar("Observation")
Field = Callable[[Doubles], Doubles]  # of (particles, n) states


class Increment(NamedTuple):
    change: ArrayLike  # dY
    duration: float  # dt


class Diffusion(Model[Observation]):
    """A state that follows (7), by the steps of Euler and Maruyama."""

    @abstractmethod
    def drift(self, states: Doubles) -> Doubles:
        """h: (particles, n)."""

    @abstractmethod
    def diffusion(self, states: Doubles) -> Doubles:
        """g: (particles, n, m), or (n, m) if it is the same for all."""

    def move(self, states: Doubles, elapsed: float, rng: np.random.Generator) -> Doubles:
        spread = self.diffusion(states)
        shocks = rng.normal(0, math.sqrt(elapsed), (len(states), spread.shape[-1]))
        noise = shocks @ spread.T if spread.ndim == 2 else np.einsum("pnm,pm->pn", spread, shocks)
        return np.asarray(states + elapsed * self.drift(states) + noise)


@dataclass(frozen=True)
class ObservedDiffusion(Diffusion[Increment]):
    h: Field
    g: Field
    c: Field  # to (particles, k)
    sigma: float

    def drift(self, states: Doubles) -> Doubles:
        return self.h(states)

    def diffusion(self, states: Doubles) -> Doubles:
        return self.g(states)

    def log_likelihood(self, states: Doubles, observation: Increment) -> Doubles:
        seen = self.c(states)
        gains = seen * (np.asarray(observation.change) - seen * observation.duration / 2)
        return np.asarray(gains.sum(axis=1) / self.sigma**2)

    def simulate(
        self, start: ArrayLike, steps: int, duration: float, seed: int = 0
    ) -> tuple[Doubles, list[Increment]]:
        """A path of the state, (steps, n), and what is seen of it."""
        rng, path = np.random.default_rng(seed), [np.array(start, float, ndmin=2)]
        for _ in range(steps):
            path.append(self.move(path[-1], duration, rng))
        states = np.concatenate(path[1:])
        changes = rng.normal(self.c(states) * duration, self.sigma * math.sqrt(duration))
        return states, [Increment(change, duration) for change in changes]


class ZakaiFilter(ParticleFilter[Observation]):
    """The number of particles varies about its first value. `log_evidence` is the log of p's mass.

    They branch once their effective size falls under `branch_below` of their number.
    """

    def __init__(
        self,
        model: Diffusion[Observation],
        states: Doubles,
        seed: int | np.random.Generator = 0,
        branch_below: float = 0.8,
    ) -> None:
        super().__init__(model, states, seed, branch_below, partial(branch, count=len(states)))

    def expectation(self, statistic: Callable[[Doubles], ArrayLike]) -> Doubles:
        """(8), for a statistic of the (particles, n) states."""
        return np.tensordot(self.weights, np.asarray(statistic(self.states), float), axes=1)


def branch(weights: Doubles, rng: np.random.Generator, count: int) -> Ints:
    """Each particle on its own leaves the floor or the ceiling of `count * weight` offspring."""
    offspring = (count * weights + rng.random(len(weights))).astype(np.int64)
    if not offspring.any():
        offspring[weights.argmax()] = 1
    return np.repeat(np.arange(len(weights)), offspring)


def solve_on_grid(
    system: ObservedDiffusion, grid: Doubles, density: Doubles, increments: list[Increment]
) -> Doubles:
    """Solve the equation for one dimension by finite differences, with no flow through the ends.

    Return each even grid point's probability after each increment, (increments, grid).
    """
    states, spacing = grid[:, None], grid[1] - grid[0]
    drift = system.drift(states)[:, 0]
    variance = (system.diffusion(states) ** 2).sum(axis=-1)[..., 0] * np.ones(len(grid))
    masses, history = density / density.sum(), []
    for increment in increments:
        fastest = variance.max() / spacing**2 + np.abs(drift).max() / spacing
        steps = math.ceil(2 * increment.duration * fastest)  # short enough to be stable
        for _ in range(steps):
            carried = drift * masses
            flux = (carried[1:] + carried[:-1] - np.diff(variance * masses) / spacing) / 2
            outflow = np.diff(flux, prepend=0, append=0) / spacing
            masses = masses - increment.duration / steps * outflow
        gains = system.log_likelihood(states, increment)
        masses = masses * np.exp(gains - gains.max())
        masses /= masses.sum()
        history.append(masses)
    return np.array(history)


def kalman_bucy(
    system: ObservedDiffusion, mean: ArrayLike, covariance: ArrayLike, increments: list[Increment]
) -> tuple[Doubles, Doubles]:
    """The extended Kalman-Bucy filter's means and covariances: exact if the system is linear.

    With H and C the slopes of h and c at the mean m,

        dm = h dt + P C' (dY - c dt) / sigma^2,    dP/dt = H P + P H' + g g' - P C' C P / sigma^2.
    """
    at, spread = np.array(mean, float, ndmin=1), np.array(covariance, float, ndmin=2)
    means, covariances = [], []
    for change, duration in increments:
        (drift, slope), (seen, sensor) = _linearised(system.h, at), _linearised(system.c, at)
        noise = system.g(at[None]).reshape(len(at), -1)
        gain = spread @ sensor.T / system.sigma**2
        at = at + drift * duration + gain @ (np.asarray(change) - seen * duration)
        growth = slope @ spread + spread @ slope.T + noise @ noise.T - gain @ sensor @ spread
        spread = spread + growth * duration
        means.append(at)
        covariances.append(spread)
    return np.array(means), np.array(covariances)


def _linearised(field: Field, state: Doubles) -> tuple[Doubles, Doubles]:
    steps = 1e-5 * np.eye(len(state))
    return field(state[None])[0], (field(state + steps) - field(state - steps)).T / 2e-5
