"""Every example runs. Those that steer something exit with an error if they miss."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from kinopsis.stream import send_command, subscribe
from support.processes import eventually, kinopsis, started

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "examples"


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(example, tmp_path):
    done = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout


def test_a_custom_node_is_recorded_and_replayed(short_clip, tmp_path):
    file, recording = EXAMPLES / "custom_node/exposure.toml", tmp_path / "run.mcap"
    kinopsis("launch", file, "--set", f"capture.source={short_clip}", "--record", recording)
    with (
        subscribe("exposure", mode="every", reader="test", timeout=60) as exposures,
        started("replay", recording, "--wait-for", "test"),
    ):
        assert [each.dark for each in exposures] == [grey < 60 for grey in range(200)]


def read_beside_a_run(film, reader, *wrapper):
    """What a reader prints, with the film held at its start until the reader has connected."""
    flags = "--set=capture.paused=true", "--set=capture.speed=1", "--set=sfm.mounting={x=0.2}"
    command = *wrapper, EXAMPLES / "readers" / reader
    with (
        started("run", film.video, *film.flags[:4], *flags) as run,
        started(*command[1:], program=command[0]) as process,
        subscribe("status", timeout=240) as statuses,
    ):
        eventually(lambda: next(statuses).nodes["capture"].reason == "paused")
        eventually(lambda: is_connected(process))
        send_command("capture", "play")
        assert run.wait(120) == 0
        printed, errors = process.communicate(timeout=60)
        assert process.returncode == 0, errors
    return printed.splitlines()


def is_connected(process):

    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    tasks = (task for each in family for task in Path(f"/proc/{each.pid}/task").glob("*/comm"))
    return any(task.read_text().startswith("ZMQ") for task in tasks)


def test_poses_with_only_pyzmq_and_msgpack(film):
    rows = np.loadtxt(read_beside_a_run(film, "raw_poses.py", sys.executable))
    assert rows[-1, 0] == 74
    assert np.corrcoef(rows[:, 1], np.sin(0.6 * rows[:, 0] / 30))[0, 1] > 0.99


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_frames_in_an_opencv_window(film):
    lines = read_beside_a_run(
        film, "show_frames.py", "xvfb-run", "--auto-servernum", sys.executable
    )
    assert lines[-1] == "frame 74: 1 targets"


def test_ros_odometry_against_stand_ins(film):
    stand_ins = TESTS / "support/ros_stand_ins.py"
    lines = read_beside_a_run(film, "ros2_odometry.py", sys.executable, stand_ins)
    odometry = [json.loads(line) for line in lines]
    assert {(each["header"]["frame_id"], each["child_frame_id"]) for each in odometry} == {
        ("odom", "base_link")
    }
    # The film's camera slides to its right, which for a base is -y.
    assert odometry[-1]["pose"]["pose"]["position"]["y"] < 0
    assert np.median([each["twist"]["twist"]["linear"]["y"] for each in odometry]) < 0
