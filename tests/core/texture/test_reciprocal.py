import numpy as np
import pytest
from scipy.stats import multivariate_normal

from kinopsis.core.errors import InputError
from kinopsis.core.texture.band_extension import extend_band
from kinopsis.core.texture.circulant import NotPositive, cyclic_lags
from kinopsis.core.texture.markov_field import OFFSETS, fit_gauss_markov
from kinopsis.core.texture.reciprocal import fit_reciprocal

# The second component reaches one site, the first two.
POTENTIALS = np.array(
    [[[2.2, 0.2], [0.2, 1.5]], [[-0.5, 0.2], [-0.1, -0.4]], [[-0.3, 0.0], [-0.15, 0.0]]]
)


def shift(length, by):
    return np.roll(np.eye(length), by, axis=0)


def dense_precision(potentials, shifts):
    half = sum(np.kron(each, block) for each, block in zip(shifts, potentials[1:], strict=True))
    return np.kron(np.eye(len(shifts[0])), potentials[0]) + half + half.T


def ring_covariance(potentials, length):
    shifts = [shift(length, lag) for lag in range(1, len(potentials))]
    return np.linalg.inv(dense_precision(potentials, shifts))


def draw(covariance, count, n):
    noise = np.random.default_rng(0).standard_normal((count, len(covariance)))
    return (noise @ np.linalg.cholesky(covariance).T).reshape(count, -1, n)


@pytest.mark.parametrize("length", [5, 6, 40])
def test_band_extension_inverts_exact_lags(length):
    lags = ring_covariance(POTENTIALS, length)[:6, :2].reshape(3, 2, 2)
    assert extend_band(lags, length) == pytest.approx(POTENTIALS, abs=1e-8)
    assert extend_band(lags, length, np.array([2, 1])) == pytest.approx(POTENTIALS, abs=1e-8)


def test_lags_that_no_ring_has_are_refused():
    with pytest.raises(NotPositive):
        extend_band(np.array([[[1.0]], [[-0.95]]]), 5)


def test_a_known_process_and_its_indices_are_recovered():
    process = fit_reciprocal(draw(ring_covariance(POTENTIALS, 40), 1500, 2), lags=None)
    assert list(process.indices) == [2, 1]
    assert process.potentials == pytest.approx(POTENTIALS, abs=0.03)
    assert not process.potentials[2, :, 1].any()
    assert process.misfit() < 1e-10


@pytest.mark.parametrize("lags", [1, 3, [4, 0, 1, 2, 1, 1, 3, 1]])
def test_the_fit_has_the_sample_lags_however_long_the_memory(lags):
    walk = np.random.default_rng(0).standard_normal((64, 8)).cumsum(axis=0)
    walk -= walk.mean(axis=0)
    process = fit_reciprocal(walk, lags)
    covariance = ring_covariance(process.potentials, 64)
    for lag in range(len(process.potentials)):
        gaps = covariance[8 * lag : 8 * lag + 8, :8] - np.roll(walk, -lag, axis=0).T @ walk / 64
        assert np.abs(gaps[:, process.indices >= lag]).max() < 1e-6


def test_the_likelihood_is_the_gaussian_density():
    (z,) = draw(ring_covariance(POTENTIALS, 30), 1, 2)
    process = fit_reciprocal(z, 2)
    density = multivariate_normal(cov=ring_covariance(process.potentials, 30))
    assert process.log_likelihood(z) == pytest.approx(density.logpdf(z.ravel()))
    truth = multivariate_normal(cov=ring_covariance(POTENTIALS, 30))
    assert process.log_likelihood(z) > truth.logpdf(z.ravel())


@pytest.mark.parametrize("length", [33, 5000])
def test_samples_of_any_length_have_the_lags_and_a_conjugate_process(length):
    process = fit_reciprocal(draw(ring_covariance(POTENTIALS, 40), 200, 2), 2)
    z = np.array([process.sample(length, seed) for seed in range(1 + 6000 // length)])
    assert cyclic_lags(z, np.arange(3)[:, None]) == pytest.approx(process.lags, abs=0.1)
    both = np.concatenate([z, [process.conjugate(each) for each in z]], axis=2)
    lags = cyclic_lags(both, np.arange(5)[:, None])
    assert lags[0, :2, 2:] == pytest.approx(np.eye(2), abs=0.07)  # (III.5)
    assert np.abs(lags[1:, :2, 2:]).max() < 0.07
    assert np.abs(lags[3:, 2:, 2:]).max() < 0.1  # (III.4)


def test_a_length_at_which_the_potentials_are_not_positive():
    process = fit_reciprocal(np.sqrt(2) * np.cos(2 * np.pi * 16 / 33 * np.arange(33) + 0.3))
    assert np.linalg.eigvalsh(dense_precision(process.potentials, [shift(34, 1)]))[0] < 0
    for length in 1, 2, 3, 34:
        power = np.mean([process.sample(length, seed) ** 2 for seed in range(40)])
        assert power == pytest.approx(1, abs=0.45)


def test_copies_and_delayed_copies_are_split_off():
    z = draw(ring_covariance(POTENTIALS[:2], 50), 100, 2)
    x = np.dstack([z, np.roll(z[..., 0], 1, axis=1), z[..., 0] - 2 * z[..., 1]])
    process = fit_reciprocal(x)
    assert process.potentials.shape[1] == 2
    new = process.sample(4000)
    assert new[:, 2] == pytest.approx(np.roll(new[:, 0], 1), abs=1e-6)
    assert new[:, 3] == pytest.approx(new[:, 0] - 2 * new[:, 1], abs=1e-6)
    assert np.cov(new.T) == pytest.approx(np.cov(x.reshape(-1, 4).T), rel=0.1, abs=0.1)


def test_a_known_field_is_recovered_and_sampled():
    shifts = [np.kron(shift(24, 1), np.eye(20)), np.kron(np.eye(24), shift(20, 1))]
    (x,) = draw(np.linalg.inv(dense_precision(POTENTIALS, shifts)), 1, 2)
    field = fit_gauss_markov(x.reshape(24, 20, 2))
    assert field.potentials == pytest.approx(POTENTIALS, abs=0.25)
    covariance = np.linalg.inv(dense_precision(field.potentials, shifts))
    blocks = covariance[:, :2].reshape(24, 20, 2, 2)[tuple(OFFSETS.T)]
    assert blocks == pytest.approx(cyclic_lags(x.reshape(1, 24, 20, 2), OFFSETS), abs=1e-6)
    again = fit_gauss_markov(field.sample((600, 101)))
    assert again.potentials == pytest.approx(field.potentials, abs=0.04)


@pytest.mark.parametrize(
    ("samples", "lags", "cause"),
    [
        (np.ones((20, 2)), 1, "constant"),
        (np.eye(20, 2), 10, "too short"),
        (np.eye(20, 2), [1, 1, 1], "one number"),
        (np.full((20, 2), np.nan), 1, "NaN"),
    ],
)
def test_bad_samples(samples, lags, cause):
    with pytest.raises(InputError, match=cause):
        fit_reciprocal(samples, lags)
