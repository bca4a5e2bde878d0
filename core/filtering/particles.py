"""Sequential Monte Carlo: weighted samples x_i of the posterior p(x_t | y_1..t).

A step draws each x_i' from a proposal q(x' | x_i, y) and multiplies its weight by

    p(y | x_i') p(x_i' | x_i) / q(x_i' | x_i, y).

The sum of those new weights estimates the evidence p(y_t | y_1..t-1).

    class Walk(Model[float]):
        def move(self, states, elapsed, rng):
            return states + rng.normal(0, elapsed**0.5, states.shape)

        def log_likelihood(self, states, observation):
            return -0.5 * (states[:, 0] - observation) ** 2

    particles = ParticleFilter(Walk(), np.zeros((1000, 1)), seed=0)
    particles.step(0.7)
    particles.mean, particles.covariance, particles.effective_size, particles.log_evidence
"""

import math
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError
from kinopsis.core.filtering.resampling import Resampler, systematic

Observation = TypeVar("Observation")


class Model(ABC, Generic[Observation]):
    """A hidden Markov model. `states` is (particles, dimensions)."""

    @abstractmethod
    def move(self, states: Doubles, elapsed: float, rng: np.random.Generator) -> Doubles:
        """Draw from the dynamics p(x' | x)."""

    @abstractmethod
    def log_likelihood(self, states: Doubles, observation: Observation) -> Doubles:
        """log p(y | x) for each particle; minus infinity rules one out."""

    def propose(
        self, states: Doubles, observation: Observation, elapsed: float, rng: np.random.Generator
    ) -> tuple[Doubles, Doubles | float]:
        """Draw from q(x' | x, y), and give log p(x' | x) - log q. By default q is the dynamics."""
        return self.move(states, elapsed, rng), 0.0


class WeightedParticles:
    """Samples of a distribution, with their weights kept as logs."""

    def __init__(self, states: Doubles) -> None:
        self.log_evidence = 0.0  # log p(y_1..t)
        self.reset(states)

    def reset(self, states: Doubles) -> None:
        """Replace the particles by equally weighted ones."""
        self.states = np.asarray(states, np.float64)
        if self.states.ndim != 2 or not len(self.states):
            raise InputError(f"states must be (particles, dimensions), not {self.states.shape}")
        count = len(self.states)
        self.log_weights = np.full(count, -math.log(count))  # their exponentials sum to 1
        self.weights = np.full(count, 1 / count)

    def weigh(self, log_factors: Doubles) -> float:
        """Multiply the weights by a factor each, and return the log of the factors' mean.

        If that rules every particle out, the weights stay and the evidence is minus infinity.
        """
        if np.shape(log_factors) != self.log_weights.shape:
            raise InputError(f"expected one log weight a particle, not {np.shape(log_factors)}")
        log_weights = self.log_weights + log_factors
        log_mean = float(log_weights.max())
        if math.isnan(log_mean) or log_mean == math.inf:
            raise InputError(f"the model gave a log weight of {log_mean}")
        if log_mean > -math.inf:
            weights = np.exp(log_weights - log_mean)
            total = weights.sum()
            log_mean += math.log(total)
            self.weights = weights / total
            self.log_weights = log_weights - log_mean
        self.log_evidence += log_mean
        return log_mean

    @property
    def effective_size(self) -> float:
        """How many equally weighted particles would be as informative."""
        return float(1 / (self.weights @ self.weights))

    @property
    def mean(self) -> Doubles:
        return np.asarray(self.weights @ self.states)

    @property
    def covariance(self) -> Doubles:
        deviations = self.states - self.mean
        return np.asarray((deviations.T * self.weights) @ deviations)


class ParticleFilter(WeightedParticles, Generic[Observation]):
    """Filters a model's states, starting from equally weighted draws of its prior.

    A step first resamples if the effective size is under `resample_below` of the particles:
    0 never does, which is plain sequential importance sampling, and 1 always does.
    """

    def __init__(
        self,
        model: Model[Observation],
        states: Doubles,
        seed: int | np.random.Generator = 0,
        resample_below: float = 0.5,
        resampler: Resampler = systematic,
    ) -> None:
        super().__init__(states)
        self.model = model
        self.rng = np.random.default_rng(seed)
        self.resample_below = resample_below
        self.resampler = resampler

    def step(self, observation: Observation, elapsed: float = 1.0) -> float:
        """Take in one observation, and return its log evidence given the earlier ones."""
        self._resample_if_due()
        self.states, log_ratio = self.model.propose(self.states, observation, elapsed, self.rng)
        return self.weigh(log_ratio + self.model.log_likelihood(self.states, observation))

    def predict(self, elapsed: float = 1.0) -> None:
        """Step with no observation."""
        self._resample_if_due()
        self.states = self.model.move(self.states, elapsed, self.rng)

    def resample(self) -> None:
        self.reset(self.states[self.resampler(self.weights, self.rng)])

    def _resample_if_due(self) -> None:
        if self.effective_size < self.resample_below * len(self.states):
            self.resample()
