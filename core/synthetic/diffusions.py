"""Two systems on which to try a filter in continuous time."""

import numpy as np

from kinopsis.core.filtering.zakai import ObservedDiffusion

# A damped spring, pushed at random, whose position is seen. It is linear.
SPRING = ObservedDiffusion(
    h=lambda x: x @ np.array([[0, -2], [1, -0.5]]),
    g=lambda x: np.array([[0.0], [1.0]]),
    c=lambda x: x[:, :1],
    sigma=0.3,
)

# A ball in a double well, seen by a sensor that can hardly tell the wells apart.
DOUBLE_WELL = ObservedDiffusion(
    h=lambda x: x - x**3,
    g=lambda x: np.array([[0.7]]),
    c=lambda x: x**2 + 0.15 * x,
    sigma=0.4,
)
