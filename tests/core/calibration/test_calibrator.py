import cv2
import numpy as np
import pytest

from kinopsis.core import Camera, InputError
from kinopsis.core.calibration.boards import BoardView, Charuco, Chessboard
from kinopsis.core.calibration.calibrator import Calibrator
from kinopsis.core.calibration.fit import as_pinhole, fit_fisheye
from kinopsis.core.synthetic.board import board_views

PINHOLE = Camera(400, 300, 330, 332, 203, 147, "radtan", (-0.28, 0.09, 0.001, -0.0015, 0))
FISHEYE = Camera(400, 300, 160, 161, 197, 152, "equidistant", (-0.02, 0.01, -0.003, 0))


def calibrated(board, camera, count, lens="auto", **how):
    calibrator = Calibrator(board, lens)
    for image in board_views(board.picture(), camera, count, **how):
        calibrator.add(image)
    return calibrator.calibration()


@pytest.mark.parametrize("camera", [PINHOLE, FISHEYE])
@pytest.mark.parametrize("board", [Chessboard, lambda: Charuco(7, 5)])
def test_the_lens_and_its_model_are_found(board, camera):
    result = calibrated(board(), camera, 14)
    pixels = np.random.default_rng(0).uniform(0.15, 0.85, (200, 2)) * camera.size
    assert result.camera.model == camera.model and not result.warning
    assert np.abs(result.camera.project(camera.rays(pixels)) - pixels).max() < 1.5


def test_the_fit_and_its_uncertainty_agree_with_opencv_and_survive_outliers():
    rng, views = np.random.default_rng(0), []
    points = np.insert(np.indices((9, 6)).reshape(2, -1).T - (4.0, 2.5), 2, 0, axis=1)
    for _ in range(12):
        pose = rng.uniform(-0.6, 0.6, 3), rng.uniform((-3, -2, 11), (3, 2, 15))
        pixels = cv2.projectPoints(points, *pose, PINHOLE.matrix, np.array(PINHOLE.distortion))[0]
        views.append(BoardView(points[:, :2], rng.normal(pixels.reshape(-1, 2), 0.2)))
    given = [points.astype("f")] * 12, [view.pixels.astype("f") for view in views]
    _, matrix, _, _, _, sigmas, *_ = cv2.calibrateCameraExtended(*given, PINHOLE.size, None, None)
    for view in views:
        view.pixels[:2] += rng.normal(0, 15, (2, 2))
    fit = as_pinhole(views, fit_fisheye(views, PINHOLE.size))
    assert fit.camera.matrix == pytest.approx(matrix, abs=1)
    assert fit.sigmas[:4] == pytest.approx(sigmas.ravel()[:4], rel=0.5)


@pytest.mark.parametrize("legacy", [False, True])
def test_any_markers_and_layout_of_a_charuco_board_are_recognised(legacy):
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_6X6_250)
    board = cv2.aruco.CharucoBoard((5, 8), 1, 0.6, markers)
    board.setLegacyPattern(legacy)
    view = Charuco(8, 5).find(board.generateImage((340, 520), marginSize=20))
    assert view.pixels == pytest.approx(60 * view.points + (169.5, 259.5), abs=0.1)


@pytest.mark.parametrize(
    ("count", "how", "says"),
    [
        (5, {}, "too few views: .* 5 of the 5"),
        (12, {"tilt": 0}, "too alike to fix the focal length"),
    ],
)
def test_poor_views_are_refused(count, how, says):
    with pytest.raises(InputError, match=says):
        calibrated(Charuco(7, 5), PINHOLE, count, **how)


def test_a_board_held_still_is_too_alike_and_a_wall_is_no_board():
    board = Charuco(7, 5)
    (image,) = board_views(board.picture(), PINHOLE, 1)
    for shown, says in (image, "too alike: .* only 1 differ"), (0 * image, "no ChArUco board"):
        calibrator = Calibrator(board)
        for shift in range(10):
            calibrator.add(np.roll(shown, shift, axis=1))
        with pytest.raises(InputError, match=says):
            calibrator.calibration()


@pytest.mark.parametrize("board", [Chessboard(), Charuco(10, 7)])
def test_a_board_may_be_cut_off_and_an_image_tiny(board):
    picture = cv2.resize(board.picture(), None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    view = board.find(picture[:, 111:].copy())
    assert view.pixels % 40 == pytest.approx(np.tile((38.5, 29.5), (len(view.pixels), 1)), abs=0.1)
    assert board.find(picture[:1, :1].copy()) is board.find(picture[:3].copy()) is None


def test_views_only_in_the_middle_bring_a_warning():
    assert "near the edges" in calibrated(Charuco(7, 5), PINHOLE, 14, roam=0.02).warning
