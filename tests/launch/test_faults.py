"""Live pipelines whose nodes are killed, frozen and slow."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import tomli_w

from kinopsis.core.tracking.boxes import iou
from kinopsis.stream import subscribe
from support.processes import KINOPSIS, alive, eventually, kinopsis, started
from support.toy_nodes import launch_file


def when(statuses, name, condition):
    return next(each.nodes[name] for each in statuses if condition(each.nodes[name]))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_each_node_comes_back_and_the_gap_shows(tmp_path, long_clip, number):
    with (
        subscribe("status", timeout=60) as statuses,
        subscribe("level", mode="every", timeout=60) as levels,
        started("launch", launch_file(tmp_path, long_clip), "--realtime") as run,
    ):
        for name in "meter", "boxer", "capture", "writer":
            before = when(statuses, name, lambda node: node.frames > 5)
            os.kill(before.pid, number)
            after = when(statuses, name, lambda node: node.restarts and node.gap)
            assert after.pid != before.pid and after.index > before.index
            assert not psutil.pid_exists(before.pid)
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
        seen = list(levels)
    assert all(level.whole and level.grey == level.index % 251 for level in seen)
    assert [level.index for level in seen] == sorted({level.index for level in seen})
    assert seen[-1].steps >= len(seen) - 1, "the meter did not resume its count"
    nodes = json.loads((tmp_path / "out/summary.json").read_text())["nodes"]
    assert [node["restarts"] for node in nodes.values()] == [1, 1, 1]
    assert (tmp_path / "out/after-restart-1/tracks.csv").exists()


def test_a_node_that_hangs_is_restarted(tmp_path, long_clip):
    file = launch_file(tmp_path, long_clip, "fail_at = 15\nhow = 'hang'")
    with subscribe("status", timeout=60) as statuses, started("launch", file, "--realtime"):
        assert when(statuses, "meter", lambda node: node.index > 20).restarts == 1


def test_a_node_that_keeps_dying_ends_the_run(tmp_path, long_clip):
    file = launch_file(tmp_path, long_clip, "fail_at = 5")
    stderr = kinopsis("launch", file, "--realtime", status=1).stderr
    assert stderr.splitlines()[-1] == "kinopsis: meter keeps failing: RuntimeError: out of cheese"


def test_a_slow_node_skips_frames_and_slows_nobody(tmp_path, long_clip):
    file = launch_file(tmp_path, long_clip, "seconds = 0.2")
    kinopsis("launch", file, "--realtime", "--set", "capture.end=1.5")
    nodes = json.loads((tmp_path / "out/summary.json").read_text())["nodes"]
    assert nodes["capture"]["frames"] == 45
    assert nodes["meter"]["dropped"] > 20 > nodes["boxer"]["dropped"]
    assert nodes["meter"]["restarts"] == 0


def test_a_hundred_random_kills_leave_no_hang_torn_frame_or_process(tmp_path, long_clip):
    choose, victims = random.Random(0), []
    with (
        subscribe("frames", mode="every", timeout=60) as frames,
        subscribe("tracks", timeout=60) as tracks,
        started("launch", launch_file(tmp_path, long_clip), "--realtime") as run,
    ):
        next(tracks)
        supervisor = psutil.Process(run.pid)
        while len(victims) < 100:
            living = eventually(lambda: [each for each in supervisor.children() if alive(each)])
            victims.append(choose.choice(living))
            victims[-1].kill()
            time.sleep(choose.uniform(0.03, 0.15))
            if len(victims) % 10 == 0:  # it must get going again
                next(tracks), next(tracks)
        nodes = supervisor.children()
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130, run.stderr.read()
        kept = list(frames)
    assert len(kept) > 30 and all((frame.image == frame.index % 251).all() for frame in kept)
    assert not any(map(alive, victims + nodes))


def test_the_real_nodes_carry_on_after_each_is_killed(film):
    tables = tomllib.loads(kinopsis("run", film.video, *film.flags, "--print").stdout)
    tables["nodes"]["capture"] = {"kind": "kinopsis.launch.demo:LoopNode", "source": "film.mp4"}
    (film.folder / "loop.toml").write_text(tomli_w.dumps(tables))
    with (
        subscribe("status", timeout=240) as statuses,
        subscribe("tracks", timeout=60) as tracks,
        subscribe("pose", timeout=60) as poses,
        started("launch", film.folder / "loop.toml") as run,
    ):
        when(statuses, "sfm", lambda node: node.frames)
        first_map = next(pose.map for pose in poses if pose.state == "tracking")
        for name in "tracker", "sfm", "classifier", "features":
            os.kill(when(statuses, name, lambda node: node.frames > 5).pid, signal.SIGKILL)
            index = when(statuses, name, lambda node: node.restarts and node.gap).index
        found = next(m for m in tracks if m.index > index and m.tracks[0].state == "tracking")
        shown = 74 - abs(found.index % 148 - 74)  # the film plays forwards and backwards
        assert found.tracks[0].id == 1
        assert iou(found.tracks[0].box, film.truth.ball_box(shown / 30)) > 0.3
        assert next(p.map for p in poses if p.index > index and p.state == "tracking") > first_map
        assert run.poll() is None


def test_a_small_dev_shm_and_a_read_only_install_work(tmp_path):
    """Twelve 4K frames are 300 MB."""
    for index in range(12):
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), np.full((2160, 3840, 3), 20 * index, np.uint8))
    folders = [Path(__file__).parents[2], Path(sys.prefix)]
    mounts = ["mount -t tmpfs -o size=64m none /dev/shm"]
    mounts += [
        f"mount --bind -o ro {shlex.quote(str(each))} {shlex.quote(str(each))}" for each in folders
    ]
    sandbox = ["unshare", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]
    if not shutil.which("unshare") or subprocess.run([*sandbox, "true"]).returncode:
        pytest.skip("needs the right to make a mount namespace")
    run = [
        KINOPSIS,
        "run",
        tmp_path,
        "--track",
        "99,99,400,400",
        "--sfm",
        "--out",
        tmp_path / "out",
    ]
    subprocess.run([*sandbox, *run], check=True)
    assert json.loads((tmp_path / "out/summary.json").read_text())["nodes"]["sfm"]["frames"] == 12
