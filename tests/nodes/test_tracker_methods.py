import csv
import subprocess
import sys

import cv2
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.synthetic.crossing import NAMES, CrossingFilm
from kinopsis.core.tracking.boxes import iou
from kinopsis.nodes.tracker_methods import Method, MethodSettings
from support.clips import write_clip
from support.processes import kinopsis

FILM, FRAMES = CrossingFilm(seed=1), 32
TRACK = "--track", ",".join(map(str, FILM.box(1, 0)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    write_clip(folder / "clip.mp4", images=[FILM.image(frame) for frame in range(FRAMES)])
    (folder / "people" / NAMES[1]).mkdir(parents=True)
    (folder / "people" / "Thumbs.db").touch()
    cv2.imwrite(str(folder / "people" / f"{NAMES[0]}.JPG"), FILM.template(0))
    cv2.imwrite(str(folder / "people" / NAMES[1] / "front.png"), FILM.template(1))
    return folder


def run(folder, out, table, *flags):
    kinopsis("run", "clip.mp4", *TRACK, "--out", out, *flags, cwd=folder)
    tracks, rows = (
        list(csv.DictReader((folder / out / name).read_text().splitlines()))
        for name in ("tracks.csv", table)
    )
    assert iou([float(tracks[-1][key]) for key in "xywh"], FILM.box(1, FRAMES - 1)) > 0.6
    return rows


def test_an_outline_is_followed_and_its_dynamics_learnt(folder):
    first = run(folder, "first", "outlines.csv", "--tracker", "outline")
    learning = "--set", "tracker.dynamics=first/outlines.csv"
    second = run(folder, "second", "outlines.csv", "--tracker", "outline", *learning)
    assert len(first) == len(second) == FRAMES and first != second


def test_a_track_is_named(folder):
    rows = run(folder, "named", "identities.csv", "--templates", "people")[-3:]
    assert [row["name"] for row in rows] == [*NAMES, "none"] and float(rows[1]["probability"]) > 0.9


def test_a_heads_pose_is_in_metres(folder):
    (folder / "camera.txt").write_text("1 PINHOLE 320 180 300 300 160 90")
    settings = "--set", "tracker.size=[0.16,0.22,0.19]", "--set", "tracker.camera=camera.txt"
    last = run(folder, "posed", "object_poses.csv", "--tracker", "ellipsoid", *settings)[-1]
    assert [float(last[key]) for key in ("tx", "ty", "tz")] == pytest.approx(
        (0.05, 0, 1.05), abs=0.1
    )


@pytest.mark.parametrize("method", ["outline", "ellipsoid", "cuboid", "templates"])
@pytest.mark.parametrize("box", [(0, 0, 320, 180), (318, 178, 2, 2), (100, 0, 3, 180)])
def test_blank_frames_odd_boxes_and_clocks_give_numbers(folder, method, box):
    settings = {"templates": folder / "people"} if method == "templates" else {"method": method}
    tracker = Method(MethodSettings(**settings))(FILM.image(0), box, 0)
    for shade, time in (0, 0.1), (255, 0.1), (128, -5), (0, 1e9), (7, 1e9 + 1e-7):
        track = tracker.update(np.full((180, 320), shade, np.uint8), time)
        numbers = *track.box, *track.velocity, track.confidence, *track.covariance.flat
        assert np.isfinite([*numbers, *(track.identities or {}).values()]).all()


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"method": "outline", "templates": "people"}, "for the method box"),
        ({"size": (1, 1, 1)}, "ellipsoid or cuboid"),
        ({"templates": "nowhere"}, "No such file"),
        ({"templates": "empty"}, "0 pictures"),
        ({"method": "outline", "dynamics": "clip.csv"}, "not an outlines.csv"),
        ({"method": "outline", "outline": [(0, 0), (1, 1)]}, "area"),
    ],
)
def test_bad_settings_are_named(tmp_path, monkeypatch, settings, says):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "clip.csv").write_text("frame,time,id,x\n0,0,1,5\n")
    with pytest.raises(InputError, match=says):
        Method(MethodSettings(**settings))


def test_the_default_tracker_loads_no_other_methods_kernels():
    script = "import sys, kinopsis.nodes.tracker; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "tracking.tracker" in modules
    assert "outline_edges" not in modules and "shape_filter" not in modules
