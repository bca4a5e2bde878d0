"""One launch file over two hosts: on loopback, and across network namespaces."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
import pytest
import zmq

from kinopsis.core import InputError
from kinopsis.stream import link, send_command, subscribe
from kinopsis.stream.bus import wire
from support.processes import KINOPSIS, eventually, free_address, kinopsis, refusal, started
from support.toy_nodes import launch_file


def two_hosts(folder, source, robot, desk, top="keys = 'keys'"):
    """The robot captures and wants tracks; the desk, which writes the results, does the rest."""
    file = launch_file(folder, source, top=top)
    text = file.read_text().replace("[nodes.capture]", "[nodes.capture]\nhost = 'robot'")
    file.write_text(
        f"{text}[hosts.desk]\naddress = '{desk}'\n"
        f"[hosts.robot]\naddress = '{robot}'\nwants = ['tracks']\n"
    )
    return file


def share(file, host, *wrapper):
    command = *wrapper, KINOPSIS, "launch", file, "--host", host, "--name", host
    return started(*command[1:], program=command[0])


def test_topics_commands_and_the_end_cross_and_strangers_get_nothing(tmp_path, long_clip):
    robot_address = free_address()
    file = two_hosts(tmp_path, long_clip, robot_address, free_address())
    kinopsis("keys", tmp_path / "keys", "robot", "desk")
    assert (tmp_path / "keys/robot.key_secret").stat().st_mode & 0o077 == 0
    assert "already has a key" in refusal("keys", tmp_path / "keys", "desk")
    link.make_keys(tmp_path / "other", ["desk"])
    shutil.copy(tmp_path / "keys/robot.key", tmp_path / "other")

    with (
        subscribe("tracks", name="robot", timeout=60) as tracks,
        subscribe("level", name="robot", timeout=0.5) as unwanted,
        share(file, "desk") as desk,
        share(file, "robot") as robot,
        zmq.Context() as context,
    ):
        seen = next(tracks)
        assert abs(seen.tracks[0].box[0] - seen.index % 251) <= 1
        assert send_command("meter", "add", {"steps": 10**6}, name="robot") > 10**6
        with pytest.raises(InputError, match="no command 'dance'"):
            send_command("meter", "dance", name="robot")
        with pytest.raises(TimeoutError):
            next(unwanted)

        for keys in None, link.Keys(tmp_path / "other", "desk", ["robot"]):
            with link.dial(context, "robot", robot_address, keys) as stranger:
                stranger.linger = 0
                for _ in range(5):
                    if stranger.poll(50, zmq.POLLOUT):
                        stranger.send(wire.encode(link.Hello(("frames",), 0.0, 0.0)))
                        stranger.send(wire.encode(link.Order(0, "capture", wire.Command("pause"))))
                    assert not stranger.poll(50)
        assert eventually(lambda: next(tracks).index > seen.index + 60)

        robot.send_signal(signal.SIGINT)
        assert (robot.wait(), desk.wait()) == (130, 0)
    assert (tmp_path / "out/tracks.csv").read_text().count("\n") > 20


def test_beyond_loopback_needs_keys(tmp_path, short_clip):
    file = two_hosts(tmp_path, short_clip, "192.0.2.1:7447", "192.0.2.2:7447", top="")
    assert "need `keys`" in refusal("launch", file, "--host", "robot")
    assert "desk, robot" in refusal("launch", file)


@contextmanager
def linked_namespaces():
    names = [f"kinopsis{os.getpid()}{end}" for end in "ab"]

    def ip(*arguments):
        subprocess.run(["ip", *arguments], check=True, capture_output=True)

    with ExitStack() as made:
        try:
            for name in names:
                ip("netns", "add", name)
                made.callback(ip, "netns", "delete", name)
            pair = f"link add wire type veth peer name wire netns {names[1]}"
            ip("-n", names[0], *pair.split())
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("needs iproute2, and the right to make network namespaces")
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "wire")
            ip("-n", name, "link", "set", "wire", "up")
        yield [("ip", "netns", "exec", name) for name in names]


def test_a_slow_link_gives_fewer_frames_and_a_cut_heals_despite_other_clocks(tmp_path):
    (tmp_path / "noise").mkdir()
    noise = np.random.default_rng(0).integers(256, size=(240, 320), dtype=np.uint8)
    cv2.imwrite(str(tmp_path / "noise.png"), noise)  # 65 kB as a JPEG
    for index in range(3000):
        os.link(tmp_path / "noise.png", tmp_path / f"noise/{index:04}.png")
    file = two_hosts(tmp_path, tmp_path / "noise", "192.0.2.1:7447", "192.0.2.2:7447")
    link.make_keys(tmp_path / "keys", ["robot", "desk"])
    other_clock = "unshare", "--time", "--monotonic", "5000"
    if subprocess.run([*other_clock, "true"], capture_output=True).returncode:
        other_clock = ()

    with (
        linked_namespaces() as (robot, desk),
        share(file, "robot", *robot, *other_clock),
        share(file, "desk", *desk),
        subscribe("frames", name="robot", timeout=60) as captured,
        subscribe("frames", name="desk", timeout=60) as fetched,
        subscribe("status", name="desk", mode="every", timeout=60) as statuses,
    ):

        def node_where(name, condition):
            nodes = (status.nodes[name] for status in statuses if name in status.nodes)
            return next(filter(condition, nodes))

        assert 0.1 < node_where("meter", lambda node: node.frames > 10).latency_ms_p50 < 2000
        assert node_where("capture", lambda node: node.frames), "the robot's status crosses too"

        limit = "tc qdisc add dev wire root tbf rate 3mbit burst 8kb latency 5s"
        subprocess.run([*robot, *limit.split()], check=True)
        time.sleep(2.5)
        indices = [next(fetched).index for _ in range(4)]
        assert indices[-1] - indices[0] > 9
        assert next(captured).index - indices[-1] < 30

        subprocess.run([*robot, *["ip", "link", "set", "wire", "down"]], check=True)
        node_where("fetch@desk", lambda node: "no answer from robot" in node.reason)
        time.sleep(link.SILENCE_SECONDS)
        subprocess.run([*robot, *["ip", "link", "set", "wire", "up"]], check=True)
        healed = next(captured).index
        assert eventually(lambda: next(fetched).index > healed)
