"""Pipelines of users' nodes on files, as real processes."""

import csv
import json
import os
import signal
import sys
import tomllib

import numpy as np
import psutil
import pytest

from kinopsis.core import InputError
from kinopsis.stream import Publisher, send_command, subscribe
from support.processes import alive, eventually, kinopsis, refusal, started
from support.toy_nodes import launch_file


def rows(out):
    with (out / "tracks.csv").open() as file:
        return [[int(float(row[key])) for key in ("frame", *"xyw")] for row in csv.DictReader(file)]


def summary(out):
    return json.loads((out / "summary.json").read_text())


def test_a_file_loses_nothing_and_side_topics_are_awaited(tmp_path, short_clip):
    kinopsis("launch", launch_file(tmp_path, short_clip, "every = 90\nseconds = 0.001"))
    assert rows(tmp_path / "out") == [[i, i, i // 90 * 90, i // 90 * 90 + 1] for i in range(200)]
    report = summary(tmp_path / "out")
    assert (report["outcome"], report["frames"]) == ("done", 200)
    assert list(report["nodes"]) == ["capture", "meter", "boxer"]
    assert len({node["pid"] for node in report["nodes"].values()}) == 3
    for node in report["nodes"].values():
        assert (node["frames"], node["dropped"]) == (200, 0)
        assert node["cpu_ms"] > 0 and 0 < node["latency_ms_p50"] <= node["latency_ms_p99"]
        assert not psutil.pid_exists(node["pid"])
    assert report["settings"]["nodes"]["meter"]["every"] == 90


def test_earlier_results_are_neither_overwritten_nor_mixed_in(tmp_path, short_clip):
    out = tmp_path / "out"
    out.mkdir()
    (out / "labels.csv").write_text("earlier")
    (out / "notes.txt").write_text("mine")
    file = launch_file(tmp_path, short_clip)
    assert "already holds results" in refusal("launch", file)
    assert "no such setting" in refusal("launch", file, "--overwrite", "--set", "meter.evry=2")
    assert (out / "labels.csv").read_text() == "earlier"
    kinopsis("launch", file, "--overwrite")
    assert not (out / "labels.csv").exists() and (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("how", "cause"), [("raise", "out of cheese"), ("exit", "status 3")])
def test_a_node_that_dies_on_a_file_fails_the_run_by_name(tmp_path, short_clip, how, cause):
    with subscribe("level", mode="every", timeout=60) as levels:
        file = launch_file(tmp_path, short_clip, f"fail_at = 50\nhow = '{how}'")
        line = kinopsis("launch", file, status=1).stderr.splitlines()[-1]
        assert len(list(levels)) <= 50
    assert line.startswith("kinopsis: meter failed") and cause in line
    assert summary(tmp_path / "out")["outcome"] == "failed"


def test_a_node_that_hangs_on_a_file_fails_the_run(tmp_path, short_clip):
    file = launch_file(tmp_path, short_clip, "fail_at = 50\nhow = 'hang'\npatience = 2")
    assert "meter failed: it was stuck" in kinopsis("launch", file, status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_finish_the_files_and_leave_nothing(tmp_path, long_clip, number):
    file = launch_file(tmp_path, long_clip, "seconds = 0.01")
    with subscribe("tracks", timeout=60) as tracks, started("launch", file) as run:
        eventually(lambda: next(tracks).index > 20)
        nodes = psutil.Process(run.pid).children()
        (os.kill if number == signal.SIGKILL else os.killpg)(run.pid, number)
        run.communicate()
        eventually(lambda: not any(map(alive, nodes)))
        last = list(tracks)[-1].index
    assert [row[0] for row in rows(tmp_path / "out")] == list(range(last + 1))
    if number != signal.SIGKILL:
        assert run.returncode == 130
        assert summary(tmp_path / "out")["outcome"] == "interrupted"


def test_a_signal_after_the_nodes_have_ended_still_leaves_the_summary(tmp_path, short_clip):
    program = (
        "import os, signal; from kinopsis.launch import cli, session; summary = session._summary\n"
        "session._summary = lambda *run: os.kill(os.getpid(), signal.SIGTERM) or summary(*run)\n"
        "cli.main()"
    )
    file = launch_file(tmp_path, short_clip)
    with started("-c", program, "launch", file, program=sys.executable) as run:
        assert run.wait() == 0
    assert summary(tmp_path / "out")["outcome"] == "done"


def test_a_named_reader_is_waited_for_and_loses_nothing(tmp_path, short_clip):
    with started("launch", launch_file(tmp_path, short_clip), "--wait-for", "mine") as run:
        assert "Waiting for the reader mine" in run.stderr.readline()
        with subscribe(["frames", "tracks"], mode="every", reader="mine", timeout=60) as pairs:
            kept = list(pairs)
        assert run.wait() == 0
    assert [(frame.image.min(), tracks.tracks[0].box[0]) for frame, tracks in kept] == [
        (index, index) for index in range(200)
    ]


def test_a_file_does_not_race_ahead_of_a_users_topic(short_clip):
    line = refusal("run", short_clip, "--track", "detections")
    assert "'detections'" in line and "--wait-for" in line


def test_commands_are_answered_and_a_file_can_be_stepped(tmp_path, long_clip):
    file = launch_file(tmp_path, long_clip, "seconds = 0.005")
    with subscribe("level", timeout=60) as levels, started("launch", file):
        next(levels)
        assert "already running" in refusal("launch", file, "--out", tmp_path / "other")
        assert not (tmp_path / "other").exists()
        send_command("capture", "pause")
        with subscribe("status", timeout=60) as statuses:
            nodes = next(
                each.nodes
                for each in statuses
                if each.nodes["capture"].reason == "paused"
                and each.nodes["capture"].index == each.nodes["meter"].index
            )
        steps = nodes["meter"].frames
        assert send_command("meter", "add", {"steps": 1000}) == steps + 1000
        for bad, cause in (("add", "arguments are wrong"), ("dance", "no command")):
            with pytest.raises(InputError, match=cause):
                send_command("meter", bad)
        with pytest.raises(InputError, match="no node called 'sfm'"):
            send_command("sfm", "add")
        send_command("capture", "step")
        assert next(each for each in levels if each.index == steps).steps == steps + 1001


def test_lone_nodes_join_a_users_publisher_in_any_order(tmp_path, short_clip):
    launch_file(tmp_path, short_clip)
    with (
        Publisher("frames", name="robot") as camera,
        started("node", "toy_nodes:Boxer", "--name", "robot", cwd=tmp_path) as boxer,
        started("node", "toy_nodes:Meter", "every=2", "--name", "robot", cwd=tmp_path) as meter,
        subscribe("tracks", name="robot", timeout=0.05) as tracks,
        subscribe("status", name="robot", mode="every", timeout=60) as statuses,
    ):

        def level_is_used():
            camera.send(np.full((8, 8), 77, np.uint8))
            try:
                grey, level_index, *_ = next(tracks).tracks[0].box
            except TimeoutError:
                return False
            return grey == 77 and level_index >= 0

        eventually(level_is_used)
        seen = set()
        eventually(lambda: seen.update(next(statuses).nodes) or seen == {"boxer", "meter"})
        camera.close()
        assert (boxer.wait(), meter.wait()) == (0, 0)


def test_two_cameras_have_their_own_topics_and_folders(tmp_path, short_clip):
    file = launch_file(tmp_path, short_clip)
    file.write_text(
        "out = 'out'\n"
        + "".join(
            f"[nodes.'{camera}/capture']\nsource = '{short_clip}'\nstart = {start}\n"
            f"[nodes.'{camera}/meter']\nkind = 'toy_nodes:Meter'\n"
            f"[nodes.'{camera}/boxer']\nkind = 'toy_nodes:Boxer'\n"
            for camera, start in (("front", 0), ("rear", 5))
        )
    )
    kinopsis("launch", file)
    assert [row[1] for row in rows(tmp_path / "out/front")] == list(range(200))
    assert [row[1] for row in rows(tmp_path / "out/rear")] == list(range(150, 200))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[nodes.capture\n", "not valid TOML"),
        ("", "nodes: field required"),
        ("sead = 1\n[nodes.capture]\n", "sead: there is no such setting"),
        ("[nodes.capture]\n", "capture.source: field required"),
        ("[nodes.capture]\nsource = 'gone.mp4'", "gone.mp4"),
        ("[nodes.trakker]\n", "no kind 'trakker'"),
        ("[nodes.mine]\nkind = 'nowhere:Mine'", "cannot load nowhere:Mine"),
        ("[nodes.a]\nkind='toy_nodes:Meter'\n[nodes.b]\nkind='toy_nodes:Meter'", "both publish"),
    ],
)
def test_a_bad_launch_file_gets_one_line(tmp_path, short_clip, text, cause):
    file = launch_file(tmp_path, short_clip)
    file.write_text(text)
    line = refusal("launch", file, "--out", tmp_path / "out")
    assert cause in line and file.name in line
    assert not (tmp_path / "out").exists()


def test_a_launch_file_saved_on_windows_and_a_long_temporary_path_work(tmp_path, short_clip):
    file = launch_file(tmp_path, short_clip, top="# caméra")
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    temporary = tmp_path / ("long" * 50)
    temporary.mkdir()
    kinopsis("launch", file, env=os.environ | {"TMPDIR": str(temporary)})
    assert len(rows(tmp_path / "out")) == 200


def test_run_prints_its_launch_file():
    printed = kinopsis("run", "0", "--track", "(1, 2, 30, 40.5)", "--seed", "3", "--print").stdout
    assert tomllib.loads(printed) == {
        "seed": 3,
        "nodes": {"capture": {"source": "0"}, "tracker": {"boxes": [[1, 2, 30, 40.5]]}},
    }
    assert "X,Y,W,H" in refusal("run", "0", "--track", "1,2,3")
    assert "--trak" in refusal("run", "0", "--trak", "1,2,3")
