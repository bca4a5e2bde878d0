import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.sfm.bias import (
    depths_from_flow,
    flow_system,
    intersect_lines,
    total_least_squares,
    unbiased_depths,
)
from kinopsis.core.synthetic.flow import motion_field, point_cloud

SPIN = np.array([0.012, -0.018, 0.006])


def scene(direction):
    cloud = point_cloud(30, np.random.default_rng(0), (2, 4))
    cloud = cloud[np.hypot(*cloud[:, :2].T) > 0.25 * cloud[:, 2]]  # away from the focus
    return cloud[:, 2] / 0.1, *motion_field(cloud, np.multiply(direction, 0.1), SPIN)


def test_the_linear_time_solution_is_that_of_the_full_system():
    _, points, flow = scene((0, 0, 1))
    flow = np.random.default_rng(1).normal(flow, 1e-3)
    matrix, target = flow_system(points, flow, (0, 0, 1))
    fit = depths_from_flow(points, flow, (0, 0, 1), 0, 1e-3)
    assert [*fit.inverse_depths, *fit.rotation] == pytest.approx(np.linalg.pinv(matrix) @ target)
    variances = 1e-6 * np.diag(np.linalg.inv(matrix.T @ matrix))[:-3]
    assert fit.inverse_depth_variances == pytest.approx(variances)


@pytest.mark.parametrize("direction", [(0, 0, 1), (1, 0, 0)])
@pytest.mark.parametrize(("point_sigma", "flow_sigma"), [((0.03, 0.006), 1e-5), (0.003, 1.2e-3)])
def test_most_of_each_significant_bias_is_removed(direction, point_sigma, flow_sigma):
    depths, points, flow = scene(direction)
    noise = np.random.default_rng(2).standard_normal((2, 2500, *flow.shape))
    noise = np.concatenate([noise, -noise], axis=1)  # cancels the first-order scatter
    noisy = points + noise[0] * point_sigma, flow + noise[1] * flow_sigma
    fit = depths_from_flow(*noisy, direction, point_sigma, flow_sigma)
    plain = np.hstack([fit.inverse_depths - 1 / depths, 1 / fit.inverse_depths - depths])
    cured = np.hstack([plain[:, : len(depths)] - fit.inverse_depth_bias, fit.depths - depths])
    turned = fit.rotation - SPIN
    plain, cured = np.hstack([plain, turned]), np.hstack([cured, turned - fit.rotation_bias])
    significant = np.abs(plain.mean(0)) > 5 * plain.std(0) / np.sqrt(len(plain))
    assert significant.sum() >= 3
    assert np.abs(cured.mean(0) / plain.mean(0))[significant].max() < 0.2


def test_inverted_depths_are_unbiased_by_quadrature():
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    assert np.average(unbiased_depths(0.5 + 0.1 * nodes, 0.01), weights=weights) == pytest.approx(2)
    assert unbiased_depths(0.5, 0.0) == pytest.approx(2)


def test_total_least_squares_is_unbiased_only_for_equal_noise():
    rng = np.random.default_rng(3)
    matrix = rng.standard_normal((20000, 2))
    noisy, target = rng.normal(matrix, 0.4), matrix @ (1, -0.5)
    assert total_least_squares(noisy, rng.normal(target, 0.4)) == pytest.approx((1, -0.5), abs=0.02)
    assert total_least_squares(noisy, rng.normal(target, 0.8))[0] > 1.15


def test_noisy_lines_meet_too_near_their_points_unless_corrected():
    along = np.repeat([[np.cos(0.3), np.sin(0.3)], [np.cos(0.3), -np.sin(0.3)]], 100, axis=0)
    points, normals = along * np.tile(np.linspace(1, 20, 100), 2)[:, None], along[:, ::-1] * (1, -1)
    noisy = np.random.default_rng(4).normal(normals, 0.1, (2000, 200, 2))
    points = np.broadcast_to(points, noisy.shape)
    predicted = 0.01 / (np.sin(0.3) ** 2 + 0.01) * points[0, :, 0].mean()
    assert intersect_lines(points, noisy).mean(0) == pytest.approx((predicted, 0), abs=0.03)
    assert intersect_lines(points, noisy, 0.1).mean(0) == pytest.approx((0, 0), abs=0.03)
    with pytest.raises(InputError, match="parallel"):
        intersect_lines(points[0, :100], normals[:100])
