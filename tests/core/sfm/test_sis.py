import numpy as np
import pytest

from kinopsis.core.geometry.rigid import rotation_matrix
from kinopsis.core.sfm.sis import MotionPosterior
from kinopsis.core.synthetic.flow import point_cloud, seen_from

SPIN, SIGMA, FRAMES = np.array([0.004, -0.012, 0.002]), 1e-3, 16


def filtered(cloud, direction, travel=0.6, outliers=0):
    rng, posterior = np.random.default_rng(0), MotionPosterior(seed=1)
    first = rng.normal(cloud[:, :2] / cloud[:, 2:], SIGMA / 2**0.5)
    for frame in range(1, FRAMES + 1):
        position = np.multiply(direction, travel * frame / FRAMES)
        current = rng.normal(
            seen_from(cloud, rotation_matrix(SPIN * frame), position), SIGMA / 2**0.5
        )
        current[:outliers] += rng.normal(0, 0.05, (outliers, 2))
        modes = posterior.update(first, current, SIGMA)
    return modes, posterior.inverse_depths(first, current)


@pytest.mark.parametrize("direction", [(0, 0, 1), (1, 0, 0), (0, -1, 0), (0.6, 0, -0.8)])
def test_motion_and_depths_are_recovered_among_outliers(direction):
    cloud = point_cloud(80, np.random.default_rng(2))
    (best, *_), (inverse_depths, sigmas) = filtered(cloud, direction, outliers=16)
    assert best.weight > 0.95
    assert best.translation == pytest.approx(direction, abs=0.03)
    assert best.rotation == pytest.approx(rotation_matrix(SPIN * FRAMES), abs=0.004)
    assert best.parameters[3] == pytest.approx(np.arcsin(-direction[1]), abs=0.03)
    errors = np.abs(inverse_depths - 0.6 / cloud[:, 2])[16:]
    assert np.median(errors) < 0.006 and np.mean(errors < 2 * sigmas[16:]) > 0.9


def test_a_plane_keeps_both_of_its_motions():
    rays = point_cloud(80, np.random.default_rng(3), (1, 1))
    normal = np.array([-0.5, 0.1, 1])
    modes, _ = filtered(4 * rays / (rays @ normal)[:, None], (0.6, 0, 0.8))
    # The twin solution swaps the travel and the plane's normal.
    twin, true = sorted(modes[:2], key=lambda mode: mode.translation[0])
    assert true.translation == pytest.approx((0.6, 0, 0.8), abs=0.05)
    assert twin.translation @ normal / np.linalg.norm(normal) > 0.99
    assert min(true.weight, twin.weight) > 0.05 and true.weight + twin.weight > 0.95


def test_turning_on_the_spot_favours_no_direction():
    modes, _ = filtered(point_cloud(80, np.random.default_rng(4)), (0, 0, 1), travel=0)
    assert modes[0].weight < 0.7 and len(modes) > 10
    assert modes[0].angles == pytest.approx(SPIN * FRAMES, abs=0.03)
