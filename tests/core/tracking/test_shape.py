import numpy as np
import pytest

from kinopsis.core import Camera, InputError
from kinopsis.core.geometry.rigid import rotation_vector
from kinopsis.core.synthetic import carton, head
from kinopsis.core.tracking.shape import ShapeTracker

CAMERA = Camera(320, 240, 330.0, 330.0, 159.5, 119.5)
HEAD_BOX = head.head_box(CAMERA, head.nodding(0))


def filmed(draw, time):
    image = head.backdrop(CAMERA)
    draw(image, CAMERA, head.nodding(time))
    return image


@pytest.mark.parametrize(
    ("shape", "draw", "size", "box"),
    [
        ("ellipsoid", head.Head().draw, head.SIZE, HEAD_BOX),
        ("cuboid", carton.draw_carton, carton.SIZE, (109.2, 84.5, 101.6, 71)),
    ],
)
def test_the_pose_follows_a_turning_object(shape, draw, size, box):
    tracker = ShapeTracker(filmed(draw, 0), box, shape=shape, camera=CAMERA, size=size)
    angles, distances = [], []
    for time in np.arange(1, 50) / 30:
        track, truth = tracker.update(filmed(draw, time), time), head.nodding(time)
        assert track.state == "tracking"
        angles.append(np.linalg.norm(rotation_vector(truth[:3, :3].T @ track.pose[:3, :3])))
        distances.append(np.linalg.norm((truth - track.pose)[:3, 3]))
    assert np.degrees(np.median(angles)) < 6 and np.median(distances) < 0.02


def test_it_can_start_from_a_given_pose():
    draw, start = head.Head().draw, head.nodding(0.6)
    box = head.head_box(CAMERA, start)
    tracker = ShapeTracker(filmed(draw, 0.6), box, camera=CAMERA, size=head.SIZE, pose=start)
    for time in 0.6 + np.arange(1, 10) / 30:
        pose, truth = tracker.update(filmed(draw, time), time).pose, head.nodding(time)
    assert np.degrees(np.linalg.norm(rotation_vector(truth[:3, :3].T @ pose[:3, :3]))) < 8


def test_it_says_when_the_object_has_gone_and_finds_it_again():
    image = filmed(head.Head().draw, 0)
    tracker = ShapeTracker(image, HEAD_BOX)
    for frame in range(4):
        track = tracker.update(head.backdrop(CAMERA), frame / 30)
    assert track.state == "lost"
    for frame in range(4, 25):
        track = tracker.update(image, frame / 30)
    assert track.state == "tracking" and track.box == pytest.approx(HEAD_BOX, abs=5)


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"shape": "cone"}, "shape"),
        ({"size": (1, 0, 1)}, "size"),
        ({"pose": np.eye(4)}, "ahead"),
        ({"pose": np.ones((4, 4))}, "rotation"),
        ({"camera": CAMERA.resized(640, 480)}, "640"),
    ],
)
def test_bad_input_is_named(given, says):
    with pytest.raises(InputError, match=says):
        ShapeTracker(head.backdrop(CAMERA), HEAD_BOX, **given)
