"""Rendered flights through a room, against their exact truth."""

import math
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from kinopsis.core import InputError, Odometry
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import inverse, pose_matrix
from kinopsis.core.sfm.motion import Mounting
from kinopsis.core.synthetic.scene import Scene
from support.flights import (
    CAMERA,
    RATE,
    ROOM,
    at,
    degrees_between,
    error,
    film,
    fly,
    length,
    sway,
    tracked,
)

SWAY = sway(90)
WALL = Scene(room=((-30, -30, -4), (30, 30, 3)), blocks=())
BLACK = np.zeros((240, 320), np.uint8)


@cache
def swaying():
    return list(film(SWAY))


def posed(poses):
    return np.mean([pose.state == "tracking" for pose in poses])


def assert_sound(poses):
    for pose in poses:
        assert (pose.state == "tracking") == (pose.reason == "")
        for name, value in vars(pose).items():
            assert value is None or isinstance(value, str) or np.isfinite(value).all(), name


STARTS = {
    "forward": (ROOM, [at(z=i / 30) for i in range(40)]),
    "backward": (ROOM, [at(z=-i / 30) for i in range(40)]),
    "sideways": (ROOM, [at(x=i / 30) for i in range(40)]),
    "along a wall": (WALL, [at(x=i / 50, y=i / 150, yaw=0.3) for i in range(40)]),
    "at a wall": (WALL, [at(x=i / 100, z=i / 50) for i in range(50)]),
}


@pytest.mark.parametrize("name", STARTS)
def test_it_starts_on_any_motion(name):
    scene, path = STARTS[name]
    poses = fly(Odometry(CAMERA), film(path, scene))
    assert_sound(poses)
    assert posed(poses) > 0.6
    assert error(poses, path) < 0.005
    got, want = poses[-1].world_from_camera, inverse(path[0]) @ path[-1]
    assert degrees_between(got, want) < 0.5
    assert got[:3, 3] @ want[:3, 3] > 0.999 * length([got[:3, 3], [0] * 3]) * np.linalg.norm(
        want[:3, 3]
    )


def test_it_waits_while_still_and_gives_the_orientation_of_a_turn():
    path = [at()] * 10 + [at(yaw=i / 40) for i in range(50)]
    path += [at(z=-i / 30, yaw=1.25) for i in range(30)]
    poses = fly(Odometry(CAMERA), film(path))
    assert {pose.state for pose in poses[:10]} == {"starting"}
    assert {pose.state for pose in poses[13:60]} == {"rotation_only"}
    assert "not moved" in poses[5].reason
    for pose, truth in zip(poses, path, strict=True):
        sigma = math.degrees(math.sqrt(pose.covariance[4, 4]))
        assert degrees_between(pose.world_from_camera, truth) < 0.2 + 2 * sigma
    assert degrees_between(poses[59].world_from_camera, path[59]) < 0.2
    assert posed(poses[78:]) == 1
    assert error(poses, path) < 0.01


@pytest.mark.parametrize("radius", [0.4, 0.8])
def test_a_moving_object_does_not_bend_the_pose(radius):
    scene = Scene(
        ball=lambda time: (1.5 - 0.6 * time, 0.4 * math.sin(time), 2.8), ball_radius=radius
    )
    poses = fly(Odometry(CAMERA), film(SWAY, scene))
    assert posed(poses) > 0.85
    assert error(poses, SWAY) < 0.003


@pytest.mark.parametrize("phase", [0, 2])
def test_nor_does_a_large_one_that_stays_in_view(phase):
    board, frames = cv2.resize(swaying()[0][:72, :52], (104, 144)), []
    for i, image in enumerate(swaying()):
        left, top = (
            int(108 + 100 * math.sin(i / 25 + phase)),
            int(48 + 30 * math.sin(i / 9 + phase)),
        )
        frames.append(image.copy())
        frames[-1][top : top + 144, left : left + 104] = board
    poses = fly(Odometry(CAMERA), frames)
    assert posed(poses[30:]) > 0.9
    assert error(poses[30:], SWAY[30:]) < 0.01


def test_a_still_camera_is_not_moved_by_what_passes():
    scene = Scene(ball=lambda time: (1.0 - time, 0.0, 2.5), ball_radius=0.8)
    poses = fly(Odometry(CAMERA), film([at()] * 50, scene))
    assert {pose.state for pose in poses} == {"starting"}


@pytest.mark.parametrize("spoil", [lambda _: BLACK, lambda image: cv2.blur(image, (45, 45))])
def test_it_relocalises_and_odom_does_not_jump(spoil):
    frames = [spoil(image) if 40 <= i < 55 else image for i, image in enumerate(swaying())]
    poses = fly(Odometry(CAMERA), frames)
    assert_sound(poses)
    assert {pose.state for pose in poses[41:55]} == {"lost"}
    assert poses[45].world_from_camera is None
    assert posed(poses[57:]) == 1
    assert {pose.map for pose in poses} == {0}
    assert error(poses, SWAY) < 0.003
    odom = np.array([p.odom_from_camera[:3, 3] for p in poses[15:] if p.state == "tracking"])
    steps = np.linalg.norm(np.diff(odom, axis=0), axis=1)
    assert steps.max() < 2.5 * np.median(steps)


def test_a_strange_place_gets_a_new_map_and_a_known_one_its_old_map():
    elsewhere = list(film(sway(60), Scene(seed=5)))
    poses = fly(Odometry(CAMERA), [*swaying()[:40], *elsewhere, BLACK, *swaying()[10:20]])
    assert_sound(poses)
    assert posed(poses[40:68]) == 0
    assert (poses[99].state, poses[99].map) == ("tracking", 1)
    assert (poses[-1].state, poses[-1].map) == ("tracking", 0)


def test_a_loop_corrects_the_world_pose_but_not_odom_or_velocity():
    angles = np.linspace(0, 2.25 * math.pi, 226)
    path = [at(2 * math.cos(a), 0, 1 + 2 * math.sin(a), yaw=0.6 - a) for a in angles]
    wrong = replace(CAMERA, fx=CAMERA.fx * 1.03)  # so that it drifts
    odometry = Odometry(wrong)
    poses = fly(odometry, film(path))
    once, again = poses[20], poses[220]
    assert degrees_between(once.odom_from_camera, again.odom_from_camera) > 3
    refined = odometry.sfm.refined_map()
    corrected = pose_matrix(refined.trajectory[20 - len(path)])
    assert degrees_between(corrected, again.world_from_camera) < 0.7
    doubts = [pose.covariance[3:, 3:].trace() for pose in poses]
    assert doubts[30] < doubts[170] > 2 * doubts[-1]
    speeds = np.linalg.norm([pose.velocity for pose in poses[30:]], axis=1)
    assert np.abs(np.diff(np.log(speeds))).max() < 0.15
    turns = np.array([pose.angular_velocity[1] for pose in poses[30:]])
    assert turns == pytest.approx(-angles[1] * RATE, rel=0.1)


@pytest.mark.parametrize(
    "camera",
    [
        replace(CAMERA, distortion=(-0.28, 0.07, 0.002, -0.001, 0.0)),
        Camera(320, 240, 135, 135, 161, 118, "equidistant", (0.02, -0.01, 0.0, 0.0)),
    ],
)
def test_lenses(camera):
    poses = fly(Odometry(camera), film(SWAY[:60], camera=camera))
    assert posed(poses) > 0.8
    assert error(poses, SWAY[:60]) < 0.004


@pytest.mark.parametrize("focal", [150, 400])
def test_without_a_calibration_it_finds_the_focal_length(focal):
    poses = fly(Odometry(), film(SWAY, camera=replace(CAMERA, fx=focal, fy=focal)))
    assert not any(pose.calibrated for pose in poses)
    assert poses[-1].focal_length == pytest.approx(focal, rel=0.05)
    assert posed(poses[60:]) == 1
    assert error(poses[60:], SWAY[60:]) < 0.03


@pytest.mark.parametrize("focal", [170, 330])
def test_a_pan_shows_the_focal_length_too(focal):
    path = [at(yaw=i / 60) for i in range(60)]
    poses = fly(Odometry(), film(path, camera=replace(CAMERA, fx=focal, fy=focal)))
    assert posed(poses) == 0
    assert poses[-1].focal_length == pytest.approx(focal, rel=0.03)


DRIVE = [at(x=0.3 * math.sin(i / 25), z=i / 20 - 3, pitch=-0.3) for i in range(70)]


@cache
def driving():
    return list(film(DRIVE))


@pytest.mark.parametrize("cue", ["height", "speed"])
def test_metres_and_the_robot_base(cue):
    mounting = Mounting(x=0.2, z=1.5, pitch=math.degrees(0.3))
    odometry = Odometry(CAMERA, mounting=mounting, camera_height=1.5 if cue == "height" else None)
    poses = fly(odometry, driving(), speed=1.525 if cue == "speed" else None)
    assert poses[0].scale == "arbitrary"
    assert {pose.scale for pose in poses[20:]} == {"metric"}
    got, want = tracked(poses[20:], DRIVE[20:])
    assert length(got) == pytest.approx(length(want), rel=0.03)
    x, _, z = want[-1] - want[0]
    for name in ("world_from_base", "odom_from_base"):
        first, last = getattr(poses[20], name), getattr(poses[-1], name)
        assert last[:3, 3] - first[:3, 3] == pytest.approx([z, -x, 0], abs=0.08)
        assert last[:3, :3] == pytest.approx(np.eye(3), abs=0.01)
    true_velocity = (inverse(DRIVE[-2]) @ DRIVE[-1])[:3, 3] * RATE
    assert poses[-1].velocity == pytest.approx(true_velocity, abs=0.12)


def test_heading_and_time_to_contact():
    path = [at(x=i / 200, z=i / 40) for i in range(70)]
    poses = fly(Odometry(CAMERA), film(path, Scene(room=((-2, -1.5, -4), (2, 1.5, 4)), blocks=())))
    for i, pose in list(enumerate(poses))[25:]:
        assert pose.focus_of_expansion == pytest.approx(CAMERA.project([1, 0, 5]), abs=10)
        assert pose.time_to_contact == pytest.approx((160 - i) / RATE, rel=0.15)
    misses = [math.acos(p.heading @ [1, 0, 5] / 26**0.5) / p.heading_sigma for p in poses[25:]]
    assert 0.3 < np.sqrt(np.mean(np.square(misses))) < 2


def test_uncertainties_cover_the_errors():
    odometry = Odometry(CAMERA)
    poses = fly(odometry, film(SWAY, Scene(blocks=())))
    got, want = tracked(poses, SWAY)
    metres = (got * want).sum() / (got * got).sum()
    sigmas = np.sqrt([pose.covariance.diagonal()[:3] for pose in poses if pose.state == "tracking"])
    misses = (got - want / metres) / sigmas
    cloud = odometry.sfm.refined_map()
    low, high = ROOM.room
    off_the_walls = np.abs(
        np.hstack([cloud.points * metres - low, cloud.points * metres - high])
    ).min(1)
    assert np.abs(misses).max() < 3
    assert sigmas.max() * metres < 0.1
    assert 0.1 < np.median(off_the_walls / (metres * cloud.sigmas)) < 2


def test_blank_noisy_and_tiny_frames_give_a_reason():
    noise = np.random.default_rng(0).integers(0, 256, (20, 240, 320), np.uint8)
    for frames in ([BLACK] * 3, [BLACK + 128] * 3, noise, noise[:, :1, :1], noise[:, :9, :40]):
        poses = fly(Odometry(), frames)
        assert_sound(poses)
        assert posed(poses) == 0


def test_repeated_frames_are_standing_still():
    rows = [*range(40), *[39] * 10, *np.arange(40, 60).repeat(2)]
    poses = fly(Odometry(CAMERA), [swaying()[row] for row in rows])
    assert_sound(poses)
    assert posed(poses[20:]) == 1
    assert error(poses, [SWAY[row] for row in rows]) < 0.003
    assert np.linalg.norm(poses[48].velocity) < 0.05 * np.linalg.norm(poses[25].velocity)


@pytest.mark.parametrize("jump", [-1 / RATE, -500.0, 1.5, 1e6])
def test_a_clock_that_jumps_spoils_no_pose(jump):
    odometry = Odometry(CAMERA)
    poses = [
        odometry.update(image, i / RATE + jump * (i >= 30))
        for i, image in enumerate(swaying()[:45])
    ]
    assert_sound(poses)
    assert posed(poses[20:]) == 1
    assert error(poses, SWAY[:45]) < 0.003
    assert np.linalg.norm(poses[31].velocity) < 1.5 * np.linalg.norm(poses[29].velocity)


def test_two_runs_agree_exactly():
    first, second = (fly(Odometry(CAMERA), swaying()[:30])[-1] for _ in range(2))
    assert first.world_from_camera.tobytes() == second.world_from_camera.tobytes()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Odometry("camera.yaml"), "load_camera"),
        (lambda: Odometry(CAMERA, camera_height=-1), "height"),
        (lambda: Odometry(CAMERA, method="magic"), "bundle or sis"),
        (lambda: Odometry(CAMERA).update(BLACK, math.nan), "time"),
        (lambda: Odometry(CAMERA).update(BLACK.astype(float), 0), "uint8"),
        (lambda: Odometry(CAMERA).update(BLACK[:100], 0), "320x240"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()
