"""Odometry through the real command."""

import csv

import numpy as np
import pytest

from kinopsis.core.geometry.rigid import pose_matrix
from kinopsis.stream.camera_file import save_camera
from support.clips import write_clip
from support.flights import CAMERA, at, film
from support.processes import kinopsis, refusal

PATH = [at(x=0.3 * np.sin(i / 25), z=i / 20 - 3, pitch=-0.3) for i in range(50)]
WHEEL = """
from kinopsis.nodes import Node
from kinopsis.stream.messages.odometry import Speed

class Wheel(Node):
    publishes = (Speed,)

    def step(self, frame):
        yield Speed(index=frame.index, time=frame.time, metres_per_second=1.27)
"""
ROBOT = """
out = "first"
nodes.capture.source = "clip.mp4"
nodes.wheel.kind = "wheels:Wheel"
nodes.features = {}
nodes.sfm = {camera = "camera.yaml", speed = true, save_map = "room.map", mounting = {pitch = 17}}
"""


def rows(folder):
    return list(csv.DictReader((folder / "poses.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sfm")
    write_clip(folder / "clip.mp4", images=[np.dstack([image] * 3) for image in film(PATH)])
    save_camera(folder / "camera.yaml", CAMERA)
    (folder / "wheels.py").write_text(WHEEL)
    (folder / "robot.toml").write_text(ROBOT)
    return folder


def test_a_wheel_gives_metres_and_the_saved_map_keeps_them(folder):
    kinopsis("launch", "robot.toml", cwd=folder)
    first = rows(folder / "first")
    posed = [row for row in first if row["state"] == "tracking"]
    assert (len(first), first[0]["state"], first[-1]["scale"]) == (50, "starting", "metric")
    tum, refined, kitti = (
        np.loadtxt(folder / "first" / f"trajectory{kind}.txt")
        for kind in ("", "_refined", "_kitti")
    )
    assert (tum.shape, refined.shape, kitti.shape) == ((len(posed), 8), tum.shape, (50, 12))
    assert kitti[-1] == pytest.approx(pose_matrix(tum[-1, 1:])[:3].ravel(), abs=1e-6)
    truth = np.linalg.inv(PATH[0]) @ PATH[-1]
    assert tum[-1, 1:4] == pytest.approx(truth[:3, 3], abs=0.12)
    head, _, body = (folder / "first" / "map.ply").read_bytes().partition(b"end_header\n")
    points = np.frombuffer(body, "<f4").reshape(-1, 4)
    assert f"element vertex {len(points)}".encode() in head
    heights = (points[:, :3] @ PATH[0][:3, :3].T)[:, 1]
    assert np.percentile(heights, 85) == pytest.approx(1.5, abs=0.1)  # the floor

    again = "--camera", "camera.yaml", "--set", "sfm.load_map=room.map", "--start", 1
    kinopsis("run", "clip.mp4", *again, "--out", "second", cwd=folder)
    second = rows(folder / "second")
    assert {(row["state"], row["map"], row["scale"]) for row in second} == {
        ("tracking", "0", "metric")
    }
    for key in ("tx", "ty", "tz"):
        assert float(second[-1][key]) == pytest.approx(float(first[-1][key]), abs=0.05)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("load_map=clip.mp4", "not a Kinopsis map"),
        ("save_map=camera.yaml", "exists already"),
        ("camera_height=0", "over 0 metres"),
    ],
)
def test_bad_settings_are_refused_before_any_output(folder, setting, words):
    assert words in refusal(
        "run", "clip.mp4", "--sfm", "--set", f"sfm.{setting}", "--out", "none", cwd=folder
    )
    assert not (folder / "none").exists()
