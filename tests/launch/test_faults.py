"""Live pipelines whose nodes are killed, frozen and slow."""

import json
import os
import random
import signal
import time

import psutil
import pytest

from kinopsis.stream import subscribe
from support.processes import alive, eventually, kinopsis, started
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
