import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.filtering.kalman import KalmanFilter
from kinopsis.core.filtering.particles import Model, ParticleFilter
from kinopsis.core.filtering.resampling import systematic

TRANSITION = np.array([[1.0, 1.0], [0.0, 0.9]])
MOTION_SIGMA = np.array([0.5, 0.3])
SENSOR_SIGMA = 0.7


def log_normal(x, mean, sigma):
    return -0.5 * ((x - mean) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))


class Cart(Model):
    def move(self, states, elapsed, rng):
        return rng.normal(states @ TRANSITION.T, MOTION_SIGMA)

    def log_likelihood(self, states, observation):
        return log_normal(observation, states[:, 0], SENSOR_SIGMA)


class GuidedCart(Cart):
    def propose(self, states, observation, elapsed, rng):
        moved = self.move(states, elapsed, rng)
        moved[:, 0] = rng.normal(observation, 1.0, len(states))
        prior = log_normal(moved[:, 0], states @ TRANSITION[0], MOTION_SIGMA[0])
        return moved, prior - log_normal(moved[:, 0], observation, 1.0)


def start(model, count=20_000, **options):
    return ParticleFilter(model, np.random.default_rng(1).normal(size=(count, 2)), **options)


@pytest.mark.parametrize("model", [Cart(), GuidedCart()])
def test_posterior_and_evidence_match_the_kalman_filter(model):
    rng = np.random.default_rng(2)
    particles, exact = start(model), KalmanFilter(np.zeros(2), np.eye(2))
    truth, log_evidence = np.zeros((1, 2)), 0.0
    for step in range(25):
        truth = model.move(truth, 1.0, rng)
        exact.predict(TRANSITION, np.diag(MOTION_SIGMA**2))
        if step % 5 == 3:
            particles.predict()
        else:
            seen = rng.normal(truth[0, 0], SENSOR_SIGMA)
            particles.step(seen)
            log_evidence += exact.correct([seen], np.eye(1, 2), np.eye(1) * SENSOR_SIGMA**2)
        assert particles.mean == pytest.approx(exact.mean, abs=0.06)
        assert particles.covariance == pytest.approx(exact.covariance, abs=0.08)
    assert particles.log_evidence == pytest.approx(log_evidence, abs=0.2)


def test_a_seed_fixes_the_run():
    runs = [start(Cart(), 50, seed=seed) for seed in (3, 3, 4)]
    for particles in runs:
        particles.step(0.5)
    assert np.array_equal(runs[0].states, runs[1].states)
    assert not np.array_equal(runs[0].states, runs[2].states)


def test_weights_far_below_the_smallest_float_recover():
    particles = start(Cart(), 2, resample_below=0)
    particles.weigh(np.array([0.0, -5000.0]))
    assert particles.effective_size == 1
    particles.weigh(np.array([-5000.0, 0.0]))
    assert particles.effective_size == pytest.approx(2)
    assert particles.log_evidence == pytest.approx(-5000)


def test_an_impossible_observation_keeps_the_weights():
    particles = start(Cart(), 4)
    assert particles.weigh(np.full(4, -np.inf)) == -np.inf
    assert np.all(particles.weights == 0.25)


@pytest.mark.parametrize("log_factors", [[0.0, np.nan], [0.0, np.inf], [[0.0], [0.0]]])
def test_a_faulty_model_is_refused(log_factors):
    with pytest.raises(InputError):
        start(Cart(), 2).weigh(np.array(log_factors))


def test_systematic_resampling_is_unbiased_and_within_one_of_each_share():
    rng = np.random.default_rng(0)
    weights = np.array([0.0, 0.13, 0.5, 0.0, 0.37, 0.0])
    counts = np.array([np.bincount(systematic(weights, rng, 10), minlength=6) for _ in range(2000)])
    assert np.all(np.abs(counts - 10 * weights) < 1)
    assert counts.mean(axis=0) == pytest.approx(10 * weights, abs=0.04)
