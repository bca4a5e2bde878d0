import itertools

import numpy as np
import pytest

from kinopsis.core.errors import InputError
from kinopsis.core.filtering.markov_field import field_energy, label_field


def noisy_regions(noise):
    rows, columns = np.mgrid[:48, :64]
    truth = (columns > 20).astype(int) + (np.hypot(rows - 24, columns - 42) < 14)
    seen = truth + noise * np.random.default_rng(0).normal(size=truth.shape)
    return truth, (seen[..., None] - np.arange(3)) ** 2 / (2 * noise**2)


@pytest.mark.parametrize("method", ["icm", "anneal"])
def test_recovers_regions_from_noise(method):
    truth, costs = noisy_regions(0.6)
    assert np.mean(costs.argmin(axis=2) == truth) < 0.75
    assert np.mean(label_field(costs, 0.8, method) == truth) > 0.97


def test_annealing_finds_a_deeper_minimum_than_icm():
    _, costs = noisy_regions(1.2)
    icm, annealed = (
        field_energy(costs, 0.8, label_field(costs, 0.8, m)) for m in ("icm", "anneal")
    )
    assert annealed < icm - 20


@pytest.mark.parametrize("seed", range(3))
def test_annealing_finds_the_minimum_of_a_field_small_enough_to_enumerate(seed):
    costs = np.random.default_rng(seed).normal(size=(3, 3, 2))
    every = (np.reshape(labels, (3, 3)) for labels in itertools.product((0, 1), repeat=9))
    least = min(field_energy(costs, 0.3, labels) for labels in every)
    assert field_energy(costs, 0.3, label_field(costs, 0.3, "anneal")) == pytest.approx(least)


def test_no_single_change_improves_on_icm():
    costs = np.random.default_rng(1).normal(size=(6, 7, 4))
    labels = label_field(costs, 0.5)
    energy = field_energy(costs, 0.5, labels)
    for row, column, label in np.ndindex(costs.shape):
        changed = labels.copy()
        changed[row, column] = label
        assert field_energy(costs, 0.5, changed) >= energy - 1e-5


@pytest.mark.parametrize("method", ["icm", "anneal"])
def test_an_infinite_cost_forbids_a_label(method):
    costs = np.tile([0.0, 1.0], (5, 5, 1))
    costs[2, 2, 0] = np.inf
    assert label_field(costs, 1.0, method)[2, 2] == 1


@pytest.mark.parametrize(
    ("costs", "smoothness", "cause"),
    [
        (np.zeros((4, 4)), 1.0, "shape"),
        (np.full((4, 4, 2), np.nan), 1.0, "NaN"),
        (np.zeros((4, 4, 2)), -1.0, "smoothness"),
    ],
)
def test_refuses_bad_input(costs, smoothness, cause):
    with pytest.raises(InputError, match=cause):
        label_field(costs, smoothness)
