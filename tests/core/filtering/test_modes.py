import numpy as np
import pytest

from kinopsis.core.filtering.modes import mean_shift


def test_the_heaviest_mode_wins_over_the_heaviest_point():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal((5, 1), 0.5, (700, 2)), rng.normal((-5, 0), 0.5, (300, 2))])
    weights = rng.uniform(0.9, 1.1, 1000)
    weights[-1] = 20
    members = mean_shift(points, weights / weights.sum(), 1.5)
    assert points[members].mean(axis=0) == pytest.approx((5, 1), abs=0.07)
