"""Branching particles converge to the Kalman-Bucy filter, and to a nonlinear case's grid."""

import numpy as np

from kinopsis.core.filtering.zakai import ZakaiFilter, kalman_bucy, solve_on_grid
from kinopsis.core.synthetic.diffusions import DOUBLE_WELL, SPRING


def error(system, increments, means, count):
    particles = ZakaiFilter(
        system, np.random.default_rng(1).normal(0, 0.5, (count, means.shape[1]))
    )
    squares = []
    for increment, mean in zip(increments, means, strict=True):
        particles.step(increment, increment.duration)
        squares.append((particles.mean - mean) ** 2)
    return np.mean(squares) ** 0.5


_, swings = SPRING.simulate((0.5, 0), steps=400, duration=0.005, seed=2)
linear, _ = kalman_bucy(SPRING, (0, 0), 0.25 * np.eye(2), swings)

_, rolls = DOUBLE_WELL.simulate(-1, steps=400, duration=0.005, seed=2)
grid = np.linspace(-3, 3, 121)
nonlinear = solve_on_grid(DOUBLE_WELL, grid, np.exp(-2 * grid**2), rolls) @ grid[:, None]

print("particles  from Kalman-Bucy  from the grid")
for count in 30, 300, 3000:
    errors = error(SPRING, swings, linear, count), error(DOUBLE_WELL, rolls, nonlinear, count)
    print(f"{count:9} {errors[0]:17.4f} {errors[1]:14.4f}")
