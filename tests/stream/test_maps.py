import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from kinopsis.core import InputError, Odometry
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.stream import load_map, save_map
from support.flights import CAMERA, at, degrees_between, film, fly, sway

FIRST = sway(70)
LATER = [at(0.8 - i / 40, 0.1, 0.2, yaw=-0.1) for i in range(20)]


def saved(folder, camera):
    odometry = Odometry(camera)
    poses = fly(odometry, film(FIRST))
    odometry.sfm.refined_map()
    save_map(folder / "room.map", odometry.sfm.atlas)
    unit = np.linalg.norm(poses[-1].world_from_camera[:3, 3]) / np.linalg.norm(FIRST[-1][:3, 3])
    return folder / "room.map", unit


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("map"), CAMERA)


def test_a_later_run_is_posed_in_the_saved_map_from_its_first_frame(room):
    path, unit = room
    odometry = Odometry(CAMERA, atlas=load_map(path))
    for pose, truth in zip(fly(odometry, film(LATER)), LATER, strict=True):
        assert (pose.state, pose.map) == ("tracking", 0)
        assert pose.world_from_camera[:3, 3] / unit == pytest.approx(truth[:3, 3], abs=0.12)
        assert degrees_between(pose.world_from_camera, truth) < 1.3
    original = load_map(path)
    assert (
        odometry.sfm.atlas.poses[original.keyframes()] == original.poses[original.keyframes()]
    ).all()


def test_a_run_that_begins_elsewhere_joins_the_saved_map(room):
    path, unit = room
    way = [at(i / 50 - 1.5, yaw=max(1.9 - i / 40, 0)) for i in range(100)]
    poses = fly(Odometry(CAMERA, atlas=load_map(path)), film([way[0]] * 31 + way))
    assert [pose.map for pose in (poses[40], poses[-1])] == [1, 0]
    assert poses[-1].world_from_camera[:3, 3] / unit == pytest.approx(way[-1][:3, 3], abs=0.05)


def test_a_map_keeps_the_focal_length_that_was_learnt(tmp_path):
    path, _ = saved(tmp_path, None)
    (pose,) = fly(Odometry(atlas=load_map(path)), film(LATER[:1]))
    assert (pose.state, pose.calibrated) == ("tracking", False)
    assert pose.focal_length == pytest.approx(CAMERA.fx, rel=0.05)


@pytest.mark.parametrize(
    ("camera", "words"),
    [(CAMERA.resized(160, 120), "320x240"), (replace(CAMERA, fx=150), "another lens")],
)
def test_another_camera_is_refused(room, camera, words):
    with pytest.raises(InputError, match=words):
        fly(Odometry(camera, atlas=load_map(room[0])), film(LATER, camera=camera))


def altered(data, name, change):
    arrays, file = dict(np.load(io.BytesIO(data))), io.BytesIO()
    np.savez(file, **arrays | {name: change(arrays[name])})
    return file.getvalue()


def empty_zip(_):
    zipfile.ZipFile(file := io.BytesIO(), "w").close()
    return file.getvalue()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"", "not a Kinopsis map"),
        (empty_zip, "not a Kinopsis map"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:9000] + bytes(20) + data[9020:], "damaged"),
        (lambda data: altered(data, "kinopsis_map", lambda old: old + 1), "version 2"),
        (lambda data: altered(data, "links", lambda old: old * 1000), "do not agree"),
        (lambda data: altered(data, "points", lambda old: old * np.nan), "do not agree"),
        (lambda data: altered(data, "poses", lambda old: old[:-1]), "do not agree"),
        (lambda data: altered(data, "poses", lambda old: old.astype(object)), "wrong type"),
        (lambda data: altered(data, "maps", lambda old: old.repeat(500)), "wrong type or size"),
    ],
)
def test_a_damaged_map_is_refused(room, tmp_path, damage, words):
    (tmp_path / "bad.map").write_bytes(damage(room[0].read_bytes()))
    with pytest.raises(InputError, match=f"bad.map: .*{words}"):
        load_map(tmp_path / "bad.map")


def test_a_map_is_not_overwritten(room):
    with pytest.raises(InputError, match="exists"):
        save_map(room[0], Atlas())


def test_a_full_atlas_forgets_and_carries_on():
    odometry = Odometry(CAMERA, atlas=Atlas(capacity=24))
    poses = fly(odometry, film([at(z=i / 15 - 3.5, x=np.sin(i / 9)) for i in range(110)]))
    assert {(pose.state, pose.map) for pose in poses[10:]} == {("tracking", 0)}
    assert odometry.sfm.keyframes > 24 > len(odometry.sfm.map().keyframes)
    assert len(odometry.sfm.refined_map().trajectory) > 100
