import cv2
import numpy as np
import pytest

from kinopsis.core import Camera

RADTAN = Camera(752, 480, 458, 457, 367, 248, "radtan", (-0.28, 0.07, 2e-3, -1e-3, 0.01))
FISHEYE = Camera(512, 512, 150, 151, 255, 257, "equidistant", (0.01, 0.004, -0.002, 0.0002))


@pytest.mark.parametrize("camera", [RADTAN, FISHEYE])
def test_projection_agrees_with_opencv(camera):
    points = np.random.default_rng(0).uniform((-1, -1, 1.5), (1, 1, 3), (50, 1, 3))
    project = cv2.projectPoints if camera is RADTAN else cv2.fisheye.projectPoints
    want = project(points, np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion))[0]
    assert camera.project(points) == pytest.approx(want, abs=1e-6)
    assert camera.undistort(want) == pytest.approx(points[..., :2] / points[..., 2:], abs=1e-7)


def test_a_fisheye_sees_behind_itself():
    ray = np.array([0.7, 0.7, -0.2]) / np.linalg.norm([0.7, 0.7, -0.2])
    assert FISHEYE.rays(FISHEYE.project(ray)) == pytest.approx(ray, abs=1e-7)


def test_nothing_is_seen_where_the_lens_folds_back():
    camera = Camera(640, 480, 500, 500, 320, 240, distortion=(-0.3, 0, 0, 0, 0))
    assert np.isnan(camera.project([[1.7, 0, 1], [0, 0, -1]])).all()
    assert np.isnan(camera.rays([900, 240])).all()


def test_resizing_keeps_the_corner_of_the_image():
    small = RADTAN.resized(188, 120)
    assert small.rays([-0.5, -0.5]) == pytest.approx(RADTAN.rays([-0.5, -0.5]))
