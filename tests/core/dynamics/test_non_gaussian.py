from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import kurtosis, skew

from kinopsis.core.dynamics.kernels import TraceKernel
from kinopsis.core.dynamics.non_gaussian import (
    fit_non_gaussian,
    mirror_zeros,
    recover_inputs,
    system_zeros,
)
from kinopsis.core.dynamics.subspace import identify_subspace
from kinopsis.core.synthetic.systems import pole_error, random_system

INPUTS = {
    "skewed": lambda random, size: random.exponential(size=size) - 1,
    "flat": lambda random, size: random.uniform(-1, 1, size) * np.sqrt(3),
    "spiky": lambda random, size: random.laplace(size=size) / np.sqrt(2),
}


def filtered(numerator, draw, seed=0):
    return lfilter(numerator, [1, -0.9, 0.5], draw(np.random.default_rng(seed), 4000))


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("zeros", [(-0.5, 0.3), (-2, 0.3), (-2, 1 / 0.3), (1.5j, -1.5j)])
def test_each_zero_is_found_on_its_own_side_of_the_circle(zeros, name):
    found = system_zeros(fit_non_gaussian(filtered(np.poly(zeros), INPUTS[name]), order=2))
    assert (np.abs(found) > 1).sum() == (np.abs(zeros) > 1).sum()
    assert pole_error(*(z / np.maximum(np.abs(z) ** 2, 1) for z in (found, np.array(zeros)))) < 0.1


def test_gaussian_inputs_keep_the_minimum_phase():
    signal = filtered([1, 2], np.random.Generator.standard_normal)
    assert np.abs(system_zeros(fit_non_gaussian(signal, order=2))).max() < 1


def test_mirroring_keeps_the_spectrum():
    system = identify_subspace(random_system(0, outputs=2, noise=2).simulate(2000), 4)
    zero = system_zeros(system)[0]
    mirrored = mirror_zeros(system, [zero])
    assert np.abs(system_zeros(mirrored) - 1 / zero).min() < 1e-6
    for lag in range(4):
        assert mirrored.covariance(lag) == pytest.approx(system.covariance(lag))


def test_independent_inputs_and_their_distributions_are_recovered():
    random = np.random.default_rng(0)
    inputs = np.column_stack([draw(random, 8000) for draw in INPUTS.values()])
    paths = [([1, 2], [1, -0.6]), ([1, -0.7], [1, 0.7]), ([1, -0.2], [1, 0.4])]
    sources = np.column_stack([lfilter(*path, w) for path, w in zip(paths, inputs.T, strict=True)])
    signal = sources @ random.standard_normal((3, 3))
    system = fit_non_gaussian(signal, order=3)
    likeness = np.corrcoef(inputs[20:-20].T, recover_inputs(system, signal).T)[:3, 3:]
    assert np.abs(likeness).max(axis=1).min() > 0.99
    quantiles = system.quantiles[np.abs(likeness).argmax(axis=1)]
    assert np.abs(skew(quantiles, axis=1)) == pytest.approx([2, 0, 0], abs=0.25)
    assert kurtosis(quantiles[1:], axis=1) == pytest.approx([-1.2, 3], rel=0.25)
    assert skew(system.simulate(20_000)) == pytest.approx(skew(signal), abs=0.15)


def test_two_systems_with_one_spectrum_are_told_apart():
    signals = [filtered(b, INPUTS["skewed"], seed) for seed, b in enumerate([[2, 1], [1, 2]] * 3)]
    same = np.equal.outer(np.arange(6) % 2, np.arange(6) % 2)

    def separation(fit):
        systems = [replace(fit(signal, 2), x0=np.zeros(2)) for signal in signals]
        distances = TraceKernel(mean=False).distances(systems)
        return distances[~same].min() / distances[same].max()

    assert separation(fit_non_gaussian) > 4 and separation(identify_subspace) < 1
