import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.sfm.bootstrap import bootstrap_covariance
from kinopsis.core.sfm.flow import motion_from_flow
from kinopsis.core.synthetic.flow import motion_field, point_cloud

SPIN = np.array([0.004, -0.006, 0.002])
FORWARD, SIDEWAYS, BACKWARD = (0.0, 0.06, 0.08), (0.1, 0.0, 0.0), (0.06, 0.0, -0.08)


@pytest.mark.parametrize("step", [(0.01, 0.0, 0.1), SIDEWAYS, BACKWARD, (0.0, -0.1, 0.0)])
def test_exact_flow_gives_the_exact_motion_and_depths(step):
    cloud = point_cloud(40, np.random.default_rng(0))
    motion = motion_from_flow(*motion_field(cloud, step, SPIN))
    length = np.linalg.norm(step)
    assert motion.translation == pytest.approx(step / length, abs=1e-6)
    assert motion.rotation == pytest.approx(SPIN, abs=1e-7)
    assert motion.inverse_depths == pytest.approx(length / cloud[:, 2], rel=1e-4)
    if step[2]:
        assert motion.focus_of_expansion == pytest.approx(np.divide(step[:2], step[2]), abs=1e-5)
        contact = cloud[:, 2] / step[2] * 0.5 if step[2] > 0 else np.full(40, np.inf)
        assert motion.time_to_contact(0.5) == pytest.approx(contact, rel=1e-4)
    else:
        assert motion.focus_of_expansion is None


def test_the_covariance_equals_the_papers_dense_formula():
    rng = np.random.default_rng(1)
    cloud = point_cloud(12, rng)
    points, flow = motion_field(cloud, (0.2, 0.1, 0.1), SPIN)
    sigmas = 1e-7 * rng.uniform(0.5, 3, (12, 2))

    def model(z):  # (10): every h, the focus, the rotation
        rays = np.column_stack([points, np.ones(12)])
        return motion_field(rays / z[:12, None], (*z[12:14], 1), z[14:])[1].ravel()

    truth = np.array([*0.1 / cloud[:, 2], 2, 1, *SPIN])
    design = np.array([model(truth + d) - model(truth - d) for d in 1e-6 * np.eye(17)]).T / 2e-6
    solver = np.linalg.pinv(design)
    dense = (solver * sigmas.ravel() ** 2) @ solver.T  # (14)

    motion = motion_from_flow(points, flow, sigmas, weighted=False)
    tx, ty, tz = motion.translation
    to_focus = np.array([[1, 0, -tx / tz], [0, 1, -ty / tz]]) / tz
    focus = to_focus @ motion.covariance[:3, :3] @ to_focus.T
    h, cross = motion.inverse_depths, motion.cross_covariances[:, 2]
    depth = tz**2 * motion.inverse_depth_variances + 2 * tz * h * cross
    assert focus / dense[12:14, 12:14] == pytest.approx(1, rel=0.01)
    assert motion.covariance[3:, 3:] / dense[14:, 14:] == pytest.approx(1, rel=0.01)
    assert (depth + h**2 * motion.covariance[2, 2]) / np.diag(dense)[:12] == pytest.approx(1, 0.01)


@pytest.mark.parametrize("step", [FORWARD, SIDEWAYS])
@pytest.mark.parametrize("unequal", [False, True])
def test_95_percent_regions_cover_the_truth(step, unequal):
    rng = np.random.default_rng(2)
    cloud = point_cloud(100, rng)
    points, flow = motion_field(cloud, step, SPIN)
    sigmas = 3e-4 * np.exp(0.5 * unequal * rng.standard_normal(flow.shape))
    motions, depths = [], []
    for _ in range(600):
        noisy = rng.normal(flow, sigmas)
        fit = motion_from_flow(points, noisy, sigmas if unequal else None, start=step)
        motions.append(fit.distance_squared(step, SPIN) < 11.07)
        errors = fit.inverse_depths - 0.1 / cloud[:, 2]
        depths.append(errors**2 < 3.84 * fit.inverse_depth_variances)
    assert 0.92 <= np.mean(motions) <= 0.98 and 0.92 <= np.mean(depths) <= 0.98


@pytest.mark.parametrize("noise", [0, 5e-4])
def test_a_camera_that_only_turns_has_no_heading(noise):
    rng = np.random.default_rng(3)
    points, flow = motion_field(point_cloud(200, rng), (0, 0, 0), SPIN)
    motion = motion_from_flow(points, rng.normal(flow, noise))
    assert motion.heading_sigma == np.pi and motion.focus_of_expansion is None
    assert motion.rotation == pytest.approx(SPIN, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"flow": np.ones((9, 2))}, "shape"),
        ({"points": np.ones((3, 2)), "flow": np.ones((3, 2))}, "6 points"),
        ({"flow": np.full((8, 2), np.nan)}, "NaN"),
        ({"sigma": 0}, "sigma"),
        ({"start": (0, 0, 0)}, "direction"),
    ],
)
def test_bad_input_is_named(change, says):
    with pytest.raises(InputError, match=says):
        motion_from_flow(**{"points": np.ones((8, 2)), "flow": np.ones((8, 2))} | change)


def test_the_bootstrap_agrees_with_the_formula():
    rng = np.random.default_rng(4)
    points, flow = motion_field(point_cloud(300, rng), FORWARD, SPIN)
    flow = rng.normal(flow, 3e-4)
    formula = motion_from_flow(points, flow, 3e-4).covariance
    ratios = bootstrap_covariance(points, flow, 3e-4).diagonal() / formula.diagonal()
    assert np.sqrt(ratios) == pytest.approx(1, abs=0.25)
