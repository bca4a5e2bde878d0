"""Clean a noisy picture of three regions with a Markov random field."""

import numpy as np

from kinopsis.core.filtering.markov_field import field_energy, label_field

y, x = np.mgrid[:120, :160]
truth = (np.hypot(x - 60, y - 60) < 40).astype(int) + (x + y > 150)
picture = np.random.default_rng(0).normal(truth, 1.0)
costs = (picture[..., None] - np.arange(3)) ** 2 / 2

for name, labels in (
    ("each pixel alone", costs.argmin(axis=2)),
    ("conditional modes", label_field(costs, 0.5)),
    ("annealing", label_field(costs, 0.5, "anneal")),
):
    energy = field_energy(costs, 0.5, labels)
    print(f"{name:17} {np.mean(labels != truth):5.1%} wrong, energy {energy:.0f}")
