import csv

import numpy as np
import pytest

from kinopsis.core import InputError, Odometry
from kinopsis.core.geometry.alignment import similarity
from kinopsis.core.geometry.rigid import rotation_vector
from kinopsis.stream import save_camera
from support.clips import write_clip
from support.flights import CAMERA, at, film, fly, sway
from support.processes import kinopsis

PATH = sway(50)


@pytest.fixture(scope="module")
def frames():
    return list(film(PATH))


def test_the_node_follows_a_flight_and_maps_it(tmp_path, frames):
    write_clip(tmp_path / "room.mp4", images=[np.dstack([frame] * 3) for frame in frames])
    save_camera(tmp_path / "camera.yaml", CAMERA)
    flags = "--camera", "camera.yaml", "--set", "sfm.method=sis", "--out", "out"
    kinopsis("run", "room.mp4", *flags, cwd=tmp_path)
    rows = list(csv.DictReader((tmp_path / "out/poses.csv").read_text().splitlines()))
    assert {row["state"] for row in rows[10:]} == {"tracking"}
    got = np.array([[row[key] for key in ("tx", "ty", "tz")] for row in rows[10:]], float)
    truth = np.array(PATH)[10:, :3, 3]
    true_from_got = similarity(got, truth)
    assert np.abs(np.insert(got, 3, 1, axis=1) @ true_from_got[:3].T - truth).mean() < 0.02
    assert (tmp_path / "out/map.ply").stat().st_size > 100 * 16


def test_a_covered_lens_is_reported_and_begins_a_new_map(frames):
    odometry = Odometry(CAMERA, method="sis")
    poses = fly(odometry, [*frames[:20], 0 * frames[0], 0 * frames[0], *frames[22:35]])
    assert [(poses[i].state, poses[i].map) for i in (19, 21, -1)] == [
        ("tracking", 0),
        ("lost", 1),
        ("tracking", 1),
    ]
    assert "blank" in poses[21].reason and odometry.sfm.refined_map().map == 0


def test_standing_and_turning_give_an_orientation_but_no_position():
    path = [at(yaw=0.015 * max(i - 3, 0)) for i in range(45)]
    poses = fly(Odometry(CAMERA, method="sis"), film(path))
    assert "tracking" not in {pose.state for pose in poses} and "depth" in poses[-1].reason
    turn = rotation_vector(poses[-1].world_from_camera[:3, :3])
    assert turn == pytest.approx((0, 0.615, 0), abs=0.01)


def test_what_only_the_bundle_method_does_is_refused():
    with pytest.raises(InputError, match="for the method bundle"):
        Odometry(CAMERA, method="sis", camera_height=1.5)
