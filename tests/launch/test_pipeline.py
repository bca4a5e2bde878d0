"""The five nodes together, on a rendered film."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from kinopsis.core.tracking.boxes import iou
from kinopsis.stream import open_source
from support.processes import kinopsis, refusal

RESULTS = "tracks.csv", "poses.csv", "labels.csv", "trajectory.txt", "trajectory_refined.txt"
LAUNCH_FILES = sorted((Path(__file__).parents[2] / "launch").glob("*.toml"))


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_five_processes_write_every_file_and_the_same_again(film, tmp_path):
    first, second, video = tmp_path / "first", tmp_path / "second", tmp_path / "seen.mp4"
    kinopsis("run", film.video, *film.flags, "--out", first, "--video", video)
    printed = kinopsis("run", film.video, *film.flags, "--print").stdout
    (tmp_path / "same.toml").write_text(printed)
    kinopsis("launch", tmp_path / "same.toml", "--out", second)

    for name in (*RESULTS, "map.ply"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    nodes = json.loads((first / "summary.json").read_text())["nodes"]
    assert set(nodes) == {"capture", "features", "tracker", "sfm", "classifier"}
    assert len({node["pid"] for node in nodes.values()}) == 5
    assert {(node["frames"], node["dropped"]) for node in nodes.values()} == {(75, 0)}

    tracks = rows(first / "tracks.csv")
    boxes = np.array([[row[side] for side in "xywh"] for row in tracks], float)
    assert iou(boxes, [film.truth.ball_box(n / 30) for n in range(75)]).min() > 0.5
    assert sum(row["state"] == "tracking" for row in rows(first / "poses.csv")) > 65
    assert rows(first / "labels.csv")[-1]["label"] == "waves"

    report = (first / "report.html").read_text()
    assert report.count("<svg") == 5
    assert not re.search("https?:|<script", report)

    # Each frame carries its own box, in the first target's colour.
    frames = list(open_source(video))
    assert len(frames) == 75
    for frame, (x, y, w, h) in zip(frames, boxes.round().astype(int), strict=True):
        edge = frame.image[y + h - 2 : y + h + 2, x + 2 : x + w - 2].astype(float)
        assert np.abs(edge - (32, 176, 255)).mean(axis=(1, 2)).min() < 60
    assert "exists already" in refusal("run", film.video, "--track", "auto", "--video", video)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--track", "400,10,20,20"], "320x240"),
        (["--track", "10,10,20"], "X,Y,W,H"),
        (["--camera", "nowhere.yaml"], "nowhere.yaml"),
        (["--classify", "nowhere.model"], "nowhere.model"),
        (["--sfm", "--video", "seen.avi"], ".mp4"),
    ],
)
def test_bad_input_touches_no_output(film, tmp_path, flags, cause):
    assert cause in refusal("run", film.video, *flags, "--out", "out", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_overwriting_spares_what_the_run_reads(film, tmp_path):
    video = shutil.copy(film.video, tmp_path)
    model = shutil.copy(film.folder / "textures.model", tmp_path / "taught_texture.model")
    for flags in ("--video", video), ("--out", tmp_path):
        assert "reads it" in refusal("run", video, "--classify", model, *flags, "--overwrite")
    assert len(list(tmp_path.iterdir())) == 2


def test_each_camera_has_its_own_results_and_video(film, tmp_path):
    for name in "film.mp4", "camera.yaml":
        shutil.copy(film.folder / name, tmp_path)
    (file,) = (path for path in LAUNCH_FILES if path.stem == "two-cameras")
    flags = [f"--set={camera}/capture.source=film.mp4" for camera in ("front", "rear")]
    flags += ["--set=front/sfm.camera=camera.yaml", "--set=rear/capture.end=1"]
    kinopsis("launch", shutil.copy(file, tmp_path), *flags, "--video", tmp_path / "seen.mp4")
    assert len(rows(tmp_path / "out/front/poses.csv")) == 75
    assert (tmp_path / "out/rear/tracks.csv").exists()
    lengths = [len(list(open_source(tmp_path / f"seen-{side}.mp4"))) for side in ("front", "rear")]
    assert lengths == [75, 30]


@pytest.mark.parametrize("file", LAUNCH_FILES, ids=lambda path: path.stem)
def test_example_launch_files_name_real_settings(file):
    from kinopsis.launch.kinds import node_class, settings_class
    from kinopsis.launch.plan import Plan, read_table, validated

    plan = validated(Plan, read_table(file), file.parent)
    for name, node in plan.nodes.items():
        settings = settings_class(node_class(node.kind_of(name), file.parent))
        assert isinstance(validated(settings, node.model_extra, file.parent), settings)


def test_the_demo_scores_itself_from_any_folder(tmp_path):
    (tmp_path / "core").mkdir()
    (tmp_path / "core/__init__.py").write_text("raise RuntimeError")
    said = kinopsis("demo", cwd=tmp_path).stdout
    assert float(re.search(r"([\d.]+)% of [\d.]+ m", said)[1]) < 0.5
    assert float(re.search(r"true box ([\d.]+)", said)[1]) > 0.6
    assert int(re.search(r"(\d+)% right", said)[1]) > 90
    assert (tmp_path / "kinopsis-demo/demo.png").stat().st_size > 50_000
    assert "not empty" in refusal("demo", "--out", "kinopsis-demo", cwd=tmp_path)
