from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov

from kinopsis.core.dynamics.autoregression import fit_autoregression
from kinopsis.core.dynamics.methods import Method, fit_system
from kinopsis.core.dynamics.subspace import identify_subspace
from kinopsis.core.errors import InputError
from kinopsis.core.synthetic.systems import pole_error, random_system, relative_error


def test_covariances_are_those_of_a_long_simulation():
    system = random_system(0)
    y = system.simulate(60_000)
    P = solve_discrete_lyapunov(system.A, system.B @ system.B.T)
    assert system.state_covariance() == pytest.approx(P)
    for lag in range(3):
        assert relative_error(system.covariance(lag), y[lag:].T @ y[: len(y) - lag] / len(y)) < 0.05


def test_autoregression_recovers_a_system_that_is_seen_without_noise():
    system = replace(random_system(1, outputs=30, noise=0), mean=np.arange(30.0))
    y = system.simulate(5000)
    found = fit_autoregression(y)
    assert found.order == 4 and pole_error(found.poles, system.poles) < 0.015
    assert found.mean == pytest.approx(system.mean, abs=0.5)
    assert found.covariance() == pytest.approx(np.cov(y.T, bias=True))


@pytest.mark.parametrize("seed", range(3))
def test_subspace_recovers_order_poles_and_the_kalman_filter(seed):
    system = random_system(seed, order=6, noise=1)
    found = identify_subspace(system.simulate(10_000, seed))
    assert found.order == 6 and pole_error(found.poles, system.poles) < 0.015
    A, B, C, D = system.A, system.B, system.C, system.D
    innovations = C @ solve_discrete_are(A.T, C.T, B @ B.T, D @ D.T) @ C.T + D @ D.T
    assert relative_error(found.D @ found.D.T, innovations) < 0.06
    assert relative_error(found.covariance(), system.covariance()) < 0.12


def test_noise_biases_autoregression_and_not_subspace():
    system = random_system(0, outputs=6, noise=3)
    y = system.simulate(5000)
    errors = [
        pole_error(fit(y, 4).poles, system.poles) for fit in (identify_subspace, fit_autoregression)
    ]
    assert errors[0] < 0.02 and errors[1] > 0.1


def test_a_short_and_nearly_periodic_record_keeps_its_variance():
    for seed in range(10):
        phases = np.outer(np.arange(40), [0.3, 0.6, 0.9])
        y = np.cos(phases) + 0.1 * np.random.default_rng(seed).standard_normal((40, 3))
        assert np.trace(identify_subspace(y, 6).covariance()) == pytest.approx(1.5, rel=0.4)


@pytest.mark.parametrize("method", get_args(Method))
def test_awkward_signals_give_stable_models(method):
    random, t = np.random.default_rng(0), np.arange(120.0)
    walk = random.standard_normal((120, 3)).cumsum(axis=0)
    signals = [
        walk,
        1.05**t,
        t,
        np.sin(t),
        random.standard_normal((120, 4)),
        np.column_stack([walk, walk, np.ones(120)]),
        walk * [1e-9, 1, 1e9],
    ]
    for signal in signals:
        system = fit_system(signal, method)
        assert np.abs(system.poles).max() < 1 + 1e-9
        assert np.abs(system.simulate(1000)).max() < 100 * np.abs(signal).max()


@pytest.mark.parametrize("method", get_args(Method))
def test_units_do_not_matter(method):
    y = random_system(2).simulate(600)
    small, large = (fit_system(y * unit, method, 4) for unit in (1e-6, 1e6))
    assert pole_error(small.poles, large.poles) < 1e-6
    assert relative_error(small.covariance() * 1e24, large.covariance()) < 1e-3


@pytest.mark.parametrize(
    ("signal", "order", "cause"),
    [
        (np.arange(5), 1, "too short"),
        (np.arange(20), 12, "too short"),
        (np.ones(50), 1, "constant"),
        ([*range(50), np.inf], 1, "infinity"),
        (["a"] * 50, 1, "real numbers"),
        (np.arange(50), 0, "at least 1"),
        (np.eye(20, 3000), 2, "principal components"),
    ],
)
def test_bad_signals(signal, order, cause):
    with pytest.raises(InputError, match=cause):
        identify_subspace(signal, order)
