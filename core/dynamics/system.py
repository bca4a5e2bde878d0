"""The model that every fit returns, (VI.6) and (VI.13):

    x(t+1) = A x(t) + B w(t),    x(0) = x0
    y(t)   = mean + C x(t) + D w(t)

The inputs w are white and independent of each other, with zero mean and unit variance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import power_sum
from kinopsis.core.errors import InputError


@dataclass(frozen=True, eq=False)
class LinearSystem:
    A: Doubles  # (order, order)
    B: Doubles  # (order, inputs)
    C: Doubles  # (outputs, order)
    D: Doubles  # (outputs, inputs)
    x0: Doubles  # (order,)
    mean: Doubles  # (outputs,)
    periodic: int = 0  # this many leading states turn on the unit circle, reached by no input
    quantiles: Doubles | None = None  # (inputs, levels), equally likely values; None if Gaussian

    @classmethod
    def of(
        cls, A: ArrayLike, B: ArrayLike, C: ArrayLike, D: ArrayLike | None = None
    ) -> "LinearSystem":
        """Return the system that starts at rest, with zero mean and Gaussian inputs."""
        a, b, c = (np.array(matrix, np.float64, ndmin=2) for matrix in (A, B, C))
        d = np.zeros((len(c), b.shape[1])) if D is None else np.array(D, np.float64, ndmin=2)
        return cls(a, b, c, d, np.zeros(len(a)), np.zeros(len(c)))

    def __post_init__(self) -> None:
        order, (outputs, inputs) = len(self.A), self.D.shape
        shapes = [part.shape for part in (self.A, self.B, self.C, self.x0, self.mean)]
        if shapes != [(order, order), (order, inputs), (outputs, order), (order,), (outputs,)]:
            raise InputError(f"A, B, C, x0 and mean, of shapes {shapes}, do not fit together")

    @property
    def order(self) -> int:
        return len(self.A)

    @property
    def poles(self) -> NDArray[np.complex128]:
        return np.linalg.eigvals(self.A).astype(np.complex128)

    def state_covariance(self) -> Doubles:
        """The stationary covariance of the part of the state that the inputs drive."""
        driven = self.A.copy()
        driven[: self.periodic] = 0
        return power_sum(driven, self.B @ self.B.T, driven.T)

    def covariance(self, lag: int = 0) -> Doubles:
        """E y(t+lag) y(t)' of the part of the output that the inputs drive."""
        with_output = self.state_covariance() @ self.C.T
        if lag == 0:
            return self.C @ with_output + self.D @ self.D.T
        ahead = self.A @ with_output + self.B @ self.D.T
        lagged: Doubles = self.C @ np.linalg.matrix_power(self.A, lag - 1) @ ahead
        return lagged

    def lifted(self, loadings: Doubles, mean: Doubles) -> "LinearSystem":
        """Return the model of `mean + loadings y`."""
        return replace(
            self, C=loadings @ self.C, D=loadings @ self.D, mean=mean + loadings @ self.mean
        )

    def simulate(self, samples: int, seed: int = 0) -> Doubles:
        """Return (samples, outputs) of a new signal."""
        return next(self.stream(samples, seed))

    def stream(self, block: int, seed: int = 0) -> Iterator[Doubles]:
        """Yield one endless signal, in arrays of (block, outputs)."""
        random = np.random.default_rng(seed)
        state = self.x0
        while True:
            inputs = self._draw_inputs(block, random)
            states = np.empty((block, self.order))
            for t, push in enumerate(inputs @ self.B.T):
                states[t], state = state, self.A @ state + push
            yield self.mean + states @ self.C.T + inputs @ self.D.T

    def _draw_inputs(self, samples: int, random: np.random.Generator) -> Doubles:
        if self.quantiles is None:
            return random.standard_normal((samples, self.B.shape[1]))
        inputs, levels = self.quantiles.shape
        return self.quantiles[np.arange(inputs), random.integers(levels, size=(samples, inputs))]
