import numpy as np
import pytest
from scipy.linalg import solve_continuous_are

from kinopsis.core.filtering.zakai import (
    ObservedDiffusion,
    ZakaiFilter,
    branch,
    kalman_bucy,
    solve_on_grid,
)
from kinopsis.core.synthetic.diffusions import DOUBLE_WELL, SPRING

GRID = np.linspace(-3, 3, 121)


def error(system, increments, statistic, truth, count, dimensions):
    squares = []
    for seed in range(3):
        start = np.random.default_rng(seed).normal(0, 0.5, (count, dimensions))
        particles = ZakaiFilter(system, start, seed + 10)
        for increment, expected in zip(increments, truth, strict=True):
            particles.step(increment, increment.duration)
            squares.append((particles.expectation(statistic) - expected) ** 2)
    return np.mean(squares) ** 0.5


def test_kalman_bucy_settles_at_the_riccati_solution():
    _, covariances = kalman_bucy(SPRING, (0, 0), np.eye(2), SPRING.simulate((0, 0), 800, 0.01)[1])
    riccati = solve_continuous_are([[0, -2], [1, -0.5]], [[1], [0]], np.diag([0, 1]), [[0.09]])
    assert covariances[-1] == pytest.approx(riccati, abs=1e-5)


def test_the_grid_solves_a_linear_system_as_kalman_bucy_does():
    system = ObservedDiffusion(lambda x: -x, lambda x: np.array([[0.7]]), lambda x: 2 * x, 0.5)
    increments = system.simulate(0.5, 400, 0.004)[1]
    means, covariances = kalman_bucy(system, 0, 0.25, increments)
    masses = solve_on_grid(system, GRID, np.exp(-2 * GRID**2), increments)
    assert masses @ GRID == pytest.approx(means[:, 0], abs=0.015)
    assert masses @ GRID**2 - (masses @ GRID) ** 2 == pytest.approx(covariances[:, 0, 0], rel=0.02)


def test_particles_converge_to_kalman_bucy():
    increments = SPRING.simulate((0.5, 0), 300, 0.005)[1]
    means, _ = kalman_bucy(SPRING, (0, 0), 0.25 * np.eye(2), increments)
    few, many = (error(SPRING, increments, lambda x: x, means, n, 2) for n in (50, 5000))
    assert many < 0.015 and many < few / 5


def test_particles_converge_to_the_grid_where_one_gaussian_fails():
    increments = DOUBLE_WELL.simulate(-1, 300, 0.005)[1]
    masses = solve_on_grid(DOUBLE_WELL, GRID, np.exp(-2 * GRID**2), increments)
    means = masses @ GRID
    few, many = (error(DOUBLE_WELL, increments, np.ravel, means, n, 1) for n in (50, 5000))
    assert many < 0.04 and many < few / 4
    variances = kalman_bucy(DOUBLE_WELL, 0, 0.25, increments)[1][:, 0, 0]
    assert np.abs(variances - masses @ GRID**2 + means**2).mean() > 0.3


def test_branching_is_unbiased_and_as_even_as_it_can_be():
    rng, weights = np.random.default_rng(0), np.array([0.03, 0.26, 0.71, 0.0])
    counts = np.array([np.bincount(branch(weights, rng, 10), minlength=4) for _ in range(3000)])
    assert counts.mean(axis=0) == pytest.approx(10 * weights, abs=0.03)
    assert np.abs(counts - 10 * weights).max() < 1
