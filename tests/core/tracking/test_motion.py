import cv2
import numpy as np
import pytest

from kinopsis.core.tracking.alignment import camera_motion
from kinopsis.core.tracking.motion import MotionFinder


def wall(width=480, height=300, seed=0):
    tiles = np.random.default_rng(seed).integers(110, 220, (height // 10, width // 10, 3), np.uint8)
    return cv2.resize(tiles, (width, height), interpolation=cv2.INTER_CUBIC)


def walker(x, pan=0):
    """A frame with a dark, striped thing at (x, 90, 30, 70), from a camera panned by `pan`."""
    image = wall()[30:270, pan : pan + 320].copy()
    image[90:160, x : x + 30] = (30, 20, 70)
    image[90:160, x + 10 : x + 20] = (70, 20, 20)
    return image


@pytest.mark.parametrize("pan", [0, 3])
@pytest.mark.parametrize("scale", [1, 4])
def test_a_thing_in_the_first_frame_gets_one_tight_box_and_no_ghost(pan, scale):
    finder = MotionFinder()
    for frame in range(30):
        x = 40 + 5 * frame
        image = cv2.resize(walker(x, pan * frame), None, fx=scale, fy=scale)
        boxes = finder.update(image, frame / 25)
        if frame >= 11:
            assert len(boxes) == 1
            assert np.divide(boxes[0], scale) == pytest.approx((x, 90, 30, 70), abs=6)
    cut = finder.silhouette(np.multiply((x - 30, 90, 60, 70), scale), (8, 8))
    assert cut[1:-1, 5:7].min() == 1 and cut[:, :3].max() == 0


def test_noise_exposure_and_shake_are_not_things():
    rng, finder, scene = np.random.default_rng(0), MotionFinder(), wall()
    for frame in range(40):
        view = cv2.getRotationMatrix2D((160, 120), rng.normal(0, 0.5), 1)
        view[:, 2] += rng.normal(-30, 2, 2)
        image = cv2.warpAffine(scene, view, (320, 240)) * (1 + 0.15 * np.sin(frame / 4))
        image = np.clip(image + rng.normal(0, 3, image.shape), 0, 255).astype(np.uint8)
        assert finder.update(image, frame / 25) == []


def test_a_thing_that_stops_becomes_background():
    finder = MotionFinder()
    finder.update(wall()[30:270, :320], 0.0)
    counts = [len(finder.update(walker(100), time)) for time in np.arange(0.2, 6, 0.2)]
    assert counts[:10] == [1] * 10 and counts[-1] == 0


def test_blank_tiny_and_resized_frames_give_no_boxes():
    finder = MotionFinder()
    shapes = [(90, 120)] * 3 + [(1, 1, 3)] * 2 + [(3, 4000)] * 2
    for time, shape in enumerate(shapes):
        assert finder.update(np.full(shape, 255 * (time % 2), np.uint8), time) == []


def test_the_camera_motion_is_found_to_a_fraction_of_a_pixel():
    before = cv2.resize(wall()[..., 0], (200, 125), interpolation=cv2.INTER_AREA)
    truth = np.array([[1.01, 0.02, 4.0], [-0.02, 1.0, -2.5], [5e-5, 0, 1]])
    after = cv2.warpPerspective(before, truth, (200, 125), borderMode=cv2.BORDER_REFLECT)
    points = np.array([[[30.0, 30], [170, 30], [100, 100]]])
    found = cv2.perspectiveTransform(points, camera_motion(before, after))
    assert found == pytest.approx(cv2.perspectiveTransform(points, truth), abs=0.25)
    assert camera_motion(before, before) is None
