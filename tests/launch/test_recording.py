"""Recording, running again and replaying, with real processes."""

import json
import os
import resource
import signal
import subprocess
from functools import partial
from itertools import islice

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from kinopsis.core import InputError
from kinopsis.stream import Publisher, open_source, send_command, subscribe
from kinopsis.stream.bus import wire
from kinopsis.stream.recording.reader import Recording
from support.cameras import RtspCamera
from support.clips import numbered, write_clip
from support.processes import eventually, kinopsis, refusal, started
from support.recordings import record
from support.toy_nodes import Level, launch_file


def rosbags_counts(path):
    """Every message is decoded by the definitions in the file."""
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)
        return {name: topic.msgcount for name, topic in reader.topics.items()}


def again(file, recording, *flags):
    """The tracks of the same launch file, with the recording as its source."""
    out = file.with_name("again")
    source = f"capture.source={recording}"
    kinopsis("launch", file, "--set", source, "--out", out, "--overwrite", *flags)
    return (out / "tracks.csv").read_bytes()


def levels_until(levels, condition):
    return next(level for level in levels if condition(level))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A file run of 60 frames, in parts of a second."""
    folder = tmp_path_factory.mktemp("recorded")
    clip = write_clip(folder / "clip.mp4", 60)
    file = launch_file(folder, clip)
    flags = "--record", folder / "run.mcap", "--set", "recorder.split_seconds=1"
    environment = os.environ | {"KINOPSIS_BUS": str(folder / "bus")}
    assert "GB an hour" in kinopsis("launch", file, *flags, env=environment).stderr
    return folder


def test_a_file_run_is_a_ros_bag_and_gives_the_same_results_again(recorded):
    parts = [recorded / name for name in ("run.mcap", "run.2.mcap", "run.3.mcap")]
    counts = [rosbags_counts(part) for part in parts]
    assert [count["/packets"] for count in counts] == [25, 25, 10]
    for topic in "/level", "/tracks", "/tracks/boxes", "/tracks/steps":
        assert sum(count.get(topic, 0) for count in counts) == 60
    assert again(recorded / "toys.toml", parts[0]) == (recorded / "out/tracks.csv").read_bytes()
    pixels = [frame.image for frame in open_source(recorded / "clip.mp4")]
    for part, first in zip(parts, (0, 25, 50), strict=True):
        assert np.array_equal([frame.image for frame in open_source(part)], pixels[first:])
    assert "60 kinopsis_msgs/msg/Tracks" in kinopsis("info", parts[0]).stdout


def test_bad_requests_touch_nothing(recorded, tmp_path):
    file, run, out = recorded / "toys.toml", recorded / "run.mcap", ("--out", tmp_path / "out")
    before = run.read_bytes()
    assert "never overwritten" in refusal("launch", file, *out, "--record", run, "--overwrite")
    assert "needs a Kinopsis recording" in refusal("launch", file, *out, "--as-recorded")
    second_part = "--set", f"capture.source={recorded / 'run.2.mcap'}"
    assert "from the start" in refusal("launch", file, *second_part, *out, "--as-recorded")
    assert run.read_bytes() == before
    assert not list(tmp_path.glob("out"))


def test_a_live_run_is_repeated_with_its_skips_commands_and_restarts(tmp_path, long_clip):
    file, recording = launch_file(tmp_path, long_clip, "seconds = 0.08"), tmp_path / "live.mcap"
    with (
        subscribe("status", timeout=60) as statuses,
        subscribe("level", timeout=60) as levels,
        started("launch", file, "--realtime", "--record", recording) as run,
    ):
        levels_until(levels, lambda level: level.index > 5)
        send_command("meter", "add", {"steps": 1000})
        levels_until(levels, lambda level: level.steps > 1000)
        for name in "meter", "boxer", "capture":
            send_command("capture", "pause")  # a message cut off midway may reach only some readers
            os.kill(list(islice(statuses, 3))[-1].nodes[name].pid, signal.SIGKILL)
            next(
                s for s in statuses if s.nodes[name].restarts and s.nodes[name].state != "starting"
            )
            send_command("capture", "play")
            list(islice(levels, 4))
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
    live = (tmp_path / "out/tracks.csv").read_bytes()
    quick = "--set", "meter.seconds=0"
    assert again(file, recording, "--as-recorded", *quick) == live
    assert again(file, recording, *quick) != live
    assert rosbags_counts(recording)["/commands"] == 1


def test_a_message_that_died_with_its_node_is_repeated_for_those_that_got_it(tmp_path):
    saved = wire.encode(Level(index=3, time=0.12, grey=0, whole=True, steps=500))

    def steps(writer, frame):
        if frame.index != 3:
            step = wire.Step(int(frame.index > 3), saved * (frame.index == 4))
            writer.write_step("level", frame.index, frame.time, step)
        step = wire.Step(inputs={"level": frame.index})
        writer.write_step("tracks", frame.index, frame.time, step)

    record(write_clip(tmp_path / "clip.mp4", 6), tmp_path / "run.mcap", steps)
    rows = again(launch_file(tmp_path, ""), tmp_path / "run.mcap", "--as-recorded").splitlines()
    assert [float(row.split(b",")[5]) for row in rows[1:]] == [1, 2, 3, 500, 501, 502]


def test_a_crash_in_the_field_happens_again_at_the_desk(tmp_path, long_clip):
    file, recording = launch_file(tmp_path, long_clip, "fail_at = 20"), tmp_path / "run.mcap"
    live = kinopsis("launch", file, "--realtime", "--record", recording, status=1)
    assert "meter keeps failing" in live.stderr
    flags = "--set", f"capture.source={recording}", "--out", tmp_path / "desk", "--as-recorded"
    desk = kinopsis("launch", file, *flags).stderr
    assert "meter fails at frame 2" in desk
    assert 'raise RuntimeError("out of cheese")' in desk


def test_two_cameras_share_a_recording(tmp_path):
    clips = {"front": write_clip(tmp_path / "a.mp4", 30), "back": tmp_path / "b.avi"}
    write_clip(clips["back"], 20, "rawvideo", pix_fmt="bgr24")
    file, recording = launch_file(tmp_path, ""), tmp_path / "run.mcap"
    table = "[nodes.'{0}/capture']\nsource = '{1}'\n[nodes.'{0}/boxer']\nkind = 'toy_nodes:Boxer'\n"
    file.write_text("".join(table.format(*each) for each in clips.items()))
    kinopsis("launch", file, "--record", recording)
    for camera, clip in clips.items():
        stored = [frame.image for frame in open_source(recording, topic=camera)]
        assert np.array_equal(stored, [frame.image for frame in open_source(clip)])
    with pytest.raises(InputError, match="--topic: back, front"):
        open_source(recording)
    with (
        subscribe("back/tracks", mode="every", reader="me", timeout=60) as tracks,
        started("replay", recording, "--wait-for", "me"),
    ):
        assert [each.index for each in tracks] == list(range(20))


def test_a_users_frames_and_messages_are_recorded_and_fed_back(tmp_path):
    launch_file(tmp_path, "")
    file, recording = tmp_path / "bus.toml", tmp_path / "bus.mcap"
    boxer = "[nodes.boxer]\nkind = 'toy_nodes:Boxer'\n"
    file.write_text(f"out = 'out'\n{boxer}")
    with (
        subscribe("status", timeout=60) as statuses,
        subscribe("tracks", timeout=60) as tracks,
        started("launch", file, "--record", recording) as run,
    ):
        next(s for s in statuses if all(node.state != "starting" for node in s.nodes.values()))
        with Publisher("frames") as frames, Publisher("level") as levels:
            for index in range(20):
                for steps in range(3):  # the node may see any of these
                    levels.send(Level(index=index, time=index / 7, grey=0, whole=True, steps=steps))
                    if steps == index % 3:
                        frames.send(numbered(index), index / 7)
                        next(tracks)
        assert run.wait() == 0
    file.write_text(f"[nodes.capture]\n{boxer}")
    assert again(file, recording, "--as-recorded") == (tmp_path / "out/tracks.csv").read_bytes()
    assert np.array_equal([f.image for f in open_source(recording)], list(map(numbered, range(20))))


def test_a_killed_run_opens_as_it_is_and_can_be_repaired(tmp_path, long_clip, caplog, bus):
    recording = tmp_path / "run.mcap"
    flags = "--realtime", "--record", recording
    with (
        subscribe("level", timeout=60) as levels,
        started("launch", launch_file(tmp_path, long_clip), *flags) as run,
    ):
        last = levels_until(levels, lambda level: level.index > 60).index
        os.killpg(run.pid, signal.SIGKILL)
    for left in bus.glob("*/*/*"):
        left.unlink()
    greys = [frame.image.max() for frame in open_source(recording)]
    assert greys == list(range(len(greys)))
    assert len(greys) > last - 30
    assert "cut off" in caplog.text
    kinopsis("repair", recording)
    assert rosbags_counts(tmp_path / "run-repaired.mcap")["/packets"] == len(greys)


@pytest.mark.parametrize("live", [False, True])
def test_a_full_disk_fails_the_run_and_keeps_what_was_written(tmp_path, live):
    random = np.random.default_rng(0)
    noise = [random.integers(256, size=(64, 96, 3), dtype=np.uint8) for _ in range(160)]
    clip = write_clip(
        tmp_path / "noise.rgb.h264",
        codec="libx264rgb",
        images=noise,
        pix_fmt="bgr24",
        options={"qp": "0"},
    )
    flags = ["--record", tmp_path / "run.mcap", "--set", "capture.rate=80"] + ["--realtime"] * live
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    done = kinopsis("launch", launch_file(tmp_path, clip), *flags, status=1, preexec_fn=limit)
    assert "run.mcap was cut off: File too large" in done.stderr.splitlines()[-1]
    kept = [frame.image for frame in open_source(tmp_path / "run.mcap")]
    assert 10 < len(kept) < 160
    assert np.array_equal(kept, noise[: len(kept)])
    assert json.loads((tmp_path / "out/summary.json").read_text())["frames"] == 160 or not live


def test_recording_starts_on_command_between_key_frames_and_outlives_a_restart(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", 250)
    file = launch_file(tmp_path, clip)
    file.write_text(file.read_text() + "[nodes.recorder]\n")
    with (
        subscribe("level", timeout=60) as levels,
        started("launch", file, "--realtime", cwd=tmp_path),
    ):
        levels_until(levels, lambda level: level.index > 12)
        assert send_command("recorder", "state") == {"recording": False, "path": None}
        path = tmp_path / send_command("recorder", "start")["path"]
        with pytest.raises(InputError, match="already"):
            send_command("recorder", "start")
        now = next(levels).index
        levels_until(levels, lambda level: level.index > now + 20)
        with subscribe("status", timeout=60) as statuses:
            os.kill(next(statuses).nodes["recorder"].pid, signal.SIGKILL)
            next(s for s in statuses if s.nodes["recorder"].restarts)
        eventually(path.with_suffix(".2.mcap").exists)
        assert not send_command("recorder", "stop")["recording"]
    pixels = {frame.time: frame.image for frame in open_source(clip)}
    frames = list(open_source(path))
    assert len(frames) > 3
    assert all(np.array_equal(frame.image, pixels[frame.time]) for frame in frames)


@pytest.mark.parametrize(("images", "topic"), [("plain", "/image"), ("jpeg", "/image/compressed")])
def test_ros_images_are_a_choice(recorded, tmp_path, images, topic):
    path = tmp_path / "ros.mcap"
    flags = "--record", path, "--set", f"recorder.images={images}", "--out", tmp_path / "out"
    kinopsis("launch", recorded / "toys.toml", *flags)
    counts = rosbags_counts(path)
    assert (counts[topic], "/packets" in counts) == (60, False)
    for ours, theirs in zip(open_source(path), open_source(recorded / "clip.mp4"), strict=True):
        assert ours.time == theirs.time
        assert np.abs(ours.image - theirs.image.astype(int)).mean() <= (images == "jpeg") * 4


def test_replay_publishes_what_was_stored_from_any_time_and_loops(recorded):
    stored = list(Recording(recorded / "run.mcap").messages("level"))
    flags = "--start", 0.8, "--end", 1.2, "--loop", "--wait-for", "me"
    with (
        subscribe("level", mode="every", reader="me", timeout=60) as levels,
        started("replay", recorded / "run.mcap", *flags),
    ):
        seen = [next(levels) for _ in range(25)]
    assert seen[:10] == stored[20:30]
    assert [(level.index, level.steps) for level in seen] == [
        (20 + n, 21 + n % 10) for n in range(25)
    ]
    assert [level.time for level in seen] == pytest.approx(np.arange(20, 45) / 25)


def test_replay_steps_and_seeks(recorded):
    pixels = [frame.image for frame in open_source(recorded / "clip.mp4")]
    with (
        subscribe("frames", mode="every", timeout=60) as frames,
        started("replay", recorded / "run.mcap", "--step", stdin=subprocess.PIPE) as run,
    ):
        assert next(frames).index == 0
        print(file=run.stdin, flush=True)
        assert next(frames).index == 1
        for index in 37, 12:
            send_command("replay", "seek", {"time": index / 25})
            frame = next(frames)
            assert frame.index == index
            assert np.array_equal(frame.image, pixels[index])
        state = {"paused": True, "speed": 1.0, "time": 0.48, "start": 0.0, "duration": 2.36}
        assert send_command("replay", "state") == state | {"seekable": True}
        send_command("replay", "speed", {"speed": 10})
        send_command("replay", "play")
        assert [frame.index for frame in frames][-1] == 59
        assert run.wait() == 0


def test_a_camera_that_is_down_shows_in_status_and_its_password_nowhere(tmp_path):
    recording = tmp_path / "run.mcap"
    with (
        RtspCamera(tmp_path) as camera,
        subscribe("status", timeout=60) as statuses,
        started("launch", launch_file(tmp_path, camera.url), "--record", recording) as run,
    ):
        capture = (status.nodes["capture"] for status in statuses)
        next(node for node in capture if node.frames > 10)
        camera.stop()
        down = next(node for node in capture if "refused" in node.reason)
        os.kill(down.pid, signal.SIGKILL)  # a new process must wait for the camera too
        next(node for node in capture if node.restarts and "refused" in node.reason)
        camera.start()
        assert next(node for node in capture if node.frames > down.frames + 10).restarts == 1
        run.send_signal(signal.SIGINT)
        said = "".join(run.communicate())
    said += (tmp_path / "out/summary.json").read_text() + json.dumps(
        Recording(recording).header.settings
    )
    assert "127.0.0.1" in said
    assert "w!d" not in said and "w%21d" not in said
    live = (tmp_path / "out/tracks.csv").read_bytes()
    assert again(tmp_path / "toys.toml", recording, "--as-recorded") == live
