import cv2
import numpy as np
import pytest

from kinopsis.core.features.tracker import FeatureTracker
from kinopsis.core.sfm.matching import match
from support.flights import CAMERA, at, film

PICTURE = next(film([at()], camera=CAMERA.resized(640, 480)))


def warped(matrix, gain=1.0):
    return cv2.convertScaleAbs(
        cv2.warpAffine(PICTURE, matrix, (640, 480), flags=cv2.INTER_CUBIC), alpha=gain
    )


def misses(first, last, matrix):
    _, then, now = np.intersect1d(first.ids, last.ids, return_indices=True)
    return np.linalg.norm(
        first.pixels[then] @ matrix[:, :2].T + matrix[:, 2] - last.pixels[now], axis=1
    )


def test_corners_keep_their_ids_and_do_not_drift_through_turns_zoom_and_dimming():
    tracker = FeatureTracker()
    first = tracker.update(PICTURE, 0.0)
    for i in range(1, 21):
        matrix = cv2.getRotationMatrix2D((300, 250), 1.5 * i, 1 + i / 100)
        last = tracker.update(warped(matrix, 1 - i / 50), i / 30)
    errors = misses(first, last, matrix)
    assert len(errors) > 200
    assert np.median(errors) < 0.1
    assert (np.diff(last.ids) > 0).all()
    assert np.histogram2d(*last.pixels.T, bins=4, range=[(0, 640), (0, 480)])[0].min() >= 5


def test_a_jerk_of_a_tenth_of_the_image_is_followed():
    tracker, matrix = FeatureTracker(), np.array([[1, 0, 64.3], [0, 1, -40.6]])
    first, last = tracker.update(PICTURE, 0.0), tracker.update(warped(matrix), 0.1)
    errors = misses(first, last, matrix)
    assert len(errors) > 250
    assert np.percentile(errors, 95) < 0.3
    assert np.median(last.velocities, axis=0) == pytest.approx([643, -406], abs=2)


def test_descriptors_match_across_a_turn():
    matrix = cv2.getRotationMatrix2D((320, 240), 70, 1.05)
    first, last = (FeatureTracker().update(image, 0.0) for image in (PICTURE, warped(matrix)))
    then, now = match(first.descriptors, last.descriptors)
    errors = np.linalg.norm(
        first.pixels[then] @ matrix[:, :2].T + matrix[:, 2] - last.pixels[now], axis=1
    )
    assert np.count_nonzero(errors < 3) > max(40, 0.6 * len(errors))


@pytest.mark.parametrize("factor", [2, 4])
def test_large_frames_are_reported_in_their_own_pixels(factor):
    large = cv2.cvtColor(
        cv2.resize(PICTURE, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST),
        cv2.COLOR_GRAY2BGR,
    )
    small, big = (FeatureTracker().update(image, 0.0) for image in (PICTURE, large))
    assert big.size == (640 * factor, 480 * factor)
    gaps = np.linalg.norm(((big.pixels + 0.5) / factor - 0.5)[:, None] - small.pixels, axis=2)
    assert np.percentile(gaps.min(1), 25) < 0.6
