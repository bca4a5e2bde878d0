import numpy as np
import pytest
from scipy.linalg import block_diag

from kinopsis.core.dynamics.periodic import fit_periodic, initial_state, procrustes
from kinopsis.core.dynamics.subspace import identify_subspace
from kinopsis.core.dynamics.walks import fit_walk
from kinopsis.core.synthetic.systems import pole_error, random_system, relative_error, rotation

STEP = 2 * np.pi / 31.4
SWAY = random_system(0, order=2, outputs=6, noise=0.5)


def stride(samples):
    phases = np.outer(np.arange(samples), [STEP, 2 * STEP]) + np.array([0.7, 2.0])
    return np.hstack([np.cos(phases), np.sin(phases)]) @ np.random.default_rng(5).normal(
        size=(4, 6)
    )


def walk(samples, seed=0):
    return 3 + stride(samples) + 0.15 * SWAY.simulate(samples, seed)


@pytest.mark.parametrize("seed", range(3))
def test_both_parts_and_the_initial_state_are_recovered(seed):
    system = fit_periodic(walk(1000, seed))
    assert (system.periodic, system.order) == (4, 6)
    A_d, C_d = system.A[:4, :4], system.C[:, :4]
    assert A_d @ A_d.T == pytest.approx(np.eye(4)) and not system.B[:4].any()
    assert pole_error(np.linalg.eigvals(A_d), np.exp(1j * STEP * np.array([1, -1, 2, -2]))) < 1e-4
    assert pole_error(np.linalg.eigvals(system.A[4:, 4:]), SWAY.poles) < 0.04
    cycle = [C_d @ np.linalg.matrix_power(A_d, t) @ system.x0[:4] for t in range(1000)]
    assert relative_error(np.array(cycle), stride(1000)) < 0.05


def test_a_walk_keeps_its_size_and_rhythm_for_10_000_frames():
    signal = walk(120)

    def peak(y):
        return np.abs(np.fft.rfft(y - y.mean(axis=0), 20_000, axis=0)).max() / len(y)

    def sizes(y):
        return y.reshape(20, 500, 6).std(axis=1) / signal.std(axis=0)

    made = fit_periodic(signal).simulate(10_000)
    assert sizes(made) == pytest.approx(1, abs=0.15)
    assert peak(made[5000:]) == pytest.approx(peak(signal), rel=0.1)
    assert sizes(identify_subspace(signal).simulate(10_000)) != pytest.approx(1, abs=0.3)


def test_a_walk_is_fitted_through_travel_gaps_and_repeated_times():
    rows = np.sort(np.random.default_rng(0).choice(300, 600))
    joints = (walk(300) + np.arange(300)[:, None]).reshape(300, 3, 2)[rows]
    joints[::7, 1] = np.nan
    system, rate = fit_walk(rows / 30, joints)
    assert rate == pytest.approx(30)
    assert np.abs(system.poles - np.exp(1j * STEP)).min() < 1e-3
    assert np.abs(system.simulate(1000)).max() < 10


def test_damped_modes_are_not_taken_for_cycles():
    assert not any(fit_periodic(random_system(seed).simulate(500)).periodic for seed in range(10))


def test_procrustes_and_the_initial_state_are_exact_without_noise():
    A, x0 = block_diag(rotation(0.3), rotation(1.1)), np.array([1, 0.5, -2, 0.3])
    C = np.random.default_rng(0).standard_normal((2, 4))
    states = np.array([np.linalg.matrix_power(A, t) @ x0 for t in range(50)])
    assert procrustes(states) == pytest.approx(A)
    assert initial_state(A, C, 7 + states @ C.T) == pytest.approx(x0)
