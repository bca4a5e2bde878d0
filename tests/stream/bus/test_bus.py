import asyncio
import os
import signal
import sys
import threading
import time
from dataclasses import dataclass

import msgpack
import numpy as np
import pytest
import zmq

from kinopsis.core import InputError
from kinopsis.core.arrays import Doubles, Floats
from kinopsis.stream import Publisher, subscribe
from kinopsis.stream.bus import queued, wire
from kinopsis.stream.bus.folder import BusFolder
from kinopsis.stream.bus.subscriber import Subscriber
from kinopsis.stream.messages.base import Message
from kinopsis.stream.messages.odometry import Pose, Speed
from support.processes import eventually, started


@dataclass(frozen=True, kw_only=True)
class Sample(Message):
    topic = "sample"

    matrix: Doubles | None = None
    bulk: Floats | None = None


def picture(index, shape=(48, 64, 3)):
    return np.full(shape, index % 251, np.uint8)


def speed(index):
    return Speed(index=index, time=index / 30, metres_per_second=float(index))


def in_background(function):
    thread = threading.Thread(target=function)
    thread.start()
    return thread


def test_a_subscriber_that_starts_first_gets_everything_and_then_ends():
    with subscribe("speed", mode="every") as speeds:
        with Publisher("speed") as out:
            for index in range(300):
                out.send(speed(index))
        assert list(speeds) == [speed(index) for index in range(300)]
        assert speeds.dropped == 0


def test_latest_skips_to_the_newest_counts_the_skips_and_gets_the_last():
    with subscribe("speed", timeout=30) as speeds:
        with Publisher("speed") as out:
            while True:
                out.send(speed(0))
                if next(speeds):
                    break
            for index in range(1, 3001):
                out.send(speed(index))
                if index % 200 == 0:
                    time.sleep(0.02)
        time.sleep(0.3)
        assert list(speeds) == [speed(3000)]
        assert speeds.dropped == 2999


@pytest.mark.parametrize("shape", [(0, 3), (4, 4), (5,)])
def test_arrays_keep_their_shape_and_type(shape):
    values = np.random.default_rng(0).normal(size=shape)
    sent = Sample(index=1, time=0.5, matrix=values, bulk=values.astype(np.float32))
    got = wire.decode(wire.encode(sent), Sample)
    np.testing.assert_array_equal(got.matrix, sent.matrix, strict=True)
    np.testing.assert_array_equal(got.bulk, sent.bulk, strict=True)


def test_a_reader_that_keeps_every_frame_and_crop_has_the_right_pixels():
    def feed():
        with Publisher("frames", wait_for=["keeper"]) as out:
            for index in range(400):
                out.send(picture(index), index / 30)

    with subscribe("frames", mode="every", reader="keeper", timeout=30) as frames:
        feeder = in_background(feed)
        kept = [(frame.index, frame.time, frame.image[5:9, 3:]) for frame in frames]
    feeder.join()
    assert [(index, when) for index, when, _ in kept] == [(i, i / 30) for i in range(400)]
    assert all((crop == index % 251).all() and not crop.flags.writeable for index, _, crop in kept)


def test_a_leased_view_never_changes_and_the_publisher_never_waits():
    with Publisher("frames") as out, subscribe("frames", timeout=30) as frames:
        out.send(picture(7))
        held = next(frames).image[10:20]
        assert not held.flags.owndata and not held.base.flags.owndata
        for index in range(500):
            out.send(picture(100 + index % 100))
        assert (held == 7).all()
        assert eventually(lambda: next(frames).index == 500)


@pytest.mark.parametrize("behind", [3, 2000])
def test_latest_frames_skip_to_the_newest_however_far_behind(behind):
    with subscribe("frames", timeout=30) as frames:
        with Publisher("frames") as out:
            for newest in range(0, 4 * behind, behind):
                for index in range(max(newest - behind + 1, 0), newest + 1):
                    out.send(picture(index), index)
                assert next(frames).index == newest
            for index in range(behind):
                out.send(picture(index), index)
        assert list(frames)[-1].index == 4 * behind


def test_latest_frames_go_on_with_a_new_publisher_and_in_asyncio():
    async def following(frames):
        return (await anext(frames)).image[0, 0, 0]

    with subscribe("frames", timeout=30) as frames:
        for life in range(3):
            out = Publisher("frames")
            with pytest.raises(TimeoutError):  # lets the reader see that the last has gone
                asyncio.run(asyncio.wait_for(anext(frames), 0.2))
            for grey in range(10 * life, 10 * life + 4):
                out.send(picture(grey))
                assert asyncio.run(following(frames)) == grey
            out.close(end=life == 2)
        assert not list(frames)


def test_a_slot_filled_in_place_is_sealed_when_sent():
    with Publisher("frames") as out, subscribe("frames", timeout=30) as frames:
        slot = out.reserve((48, 64))
        slot[:] = 9
        out.send(slot, 1.5)
        frame = next(frames)
        assert frame.image.shape == (48, 64) and (frame.image == 9).all() and frame.time == 1.5
        with pytest.raises(ValueError, match="read-only"):
            slot[:] = 1


def test_a_full_queue_drops_the_oldest_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(queued, "QUEUE_BYTES", 60_000)
    with subscribe("frames", mode="every") as frames:
        with Publisher("frames") as out:
            for index in range(20):
                out.send(picture(index))
            eventually(lambda: frames.dropped == 15)
        assert [frame.index for frame in frames] == [15, 16, 17, 18, 19]
    assert "too slow" in caplog.text


def test_frozen_and_killed_readers_stop_nobody():
    holder = (
        "from kinopsis.stream import subscribe; import time\n"
        "frames = subscribe('frames'); kept = [next(frames), next(frames)]\n"
        "print(flush=True); time.sleep(100)"
    )
    with Publisher("frames") as out, started("-c", holder, program=sys.executable) as reader:
        heard = in_background(reader.stdout.readline)
        while heard.is_alive():
            out.send(picture(0))
            time.sleep(0.01)
        for number in signal.SIGSTOP, signal.SIGKILL:
            os.kill(reader.pid, number)
            with subscribe("frames", timeout=30) as frames:
                time.sleep(0.2)
                for index in range(200):
                    out.send(picture(index))
                    assert (next(frames).image == index).all()


def test_topics_join_by_frame():
    with subscribe(["speed", "sample"], mode="every") as pairs:
        with Publisher("speed") as speeds, Publisher("sample") as samples:
            for index in range(0, 20, 2):
                speeds.send(speed(index))
            for index in range(0, 20, 3):
                samples.send(Sample(index=index, time=0.0))
        assert [(a.index, b.index) for a, b in pairs] == [(0, 0), (6, 6), (12, 12), (18, 18)]


@pytest.mark.parametrize("mode", ["latest", "every"])
def test_asyncio_and_timeouts(mode):
    async def main():
        with subscribe("speed", mode=mode, timeout=0.05) as speeds, pytest.raises(TimeoutError):
            await anext(speeds)
        with subscribe("speed", mode=mode) as speeds, Publisher("speed") as out:
            waiting = asyncio.ensure_future(anext(speeds))
            await asyncio.sleep(0.2)
            assert not waiting.done()
            out.send(speed(4))
            assert await waiting == speed(4)
            out.close()
            assert [each async for each in speeds] == []

    asyncio.run(main())
    with pytest.raises(TimeoutError, match="nothing came on pose"):
        next(subscribe("pose", mode=mode, timeout=0.05))


def test_pyzmq_and_msgpack_alone_read_the_wire(bus):
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.subscribe(b"")
        socket.connect(f"ipc://{bus}/kinopsis-{os.getuid()}/default/pose.sock")
        with Publisher("pose") as out:
            time.sleep(0.3)
            out.send(Pose(index=3, time=0.1, state="tracking", world_from_camera=np.eye(4)))
        first, last = (msgpack.unpackb(socket.recv()) for _ in range(2))
    assert (first["topic"], first["version"], first["sequence"]) == ("pose", 1, 1)
    assert first["body"]["world_from_camera"] == np.eye(4).tolist()
    assert last["end"] and last["body"] is None


def test_a_second_publisher_is_refused():
    with Publisher("speed"), pytest.raises(InputError, match="already has a publisher"):
        Publisher("speed")


@pytest.mark.parametrize(
    ("image", "time", "cause"),
    [
        (np.zeros((4, 4), np.float32), 0, "uint8"),
        (np.zeros((5, 4), np.uint8), 0, r"\(4, 4\), not \(5, 4\)"),
        (np.zeros((4, 4), np.uint8), float("nan"), "finite"),
        (None, 0, "numpy array"),
    ],
)
def test_a_bad_frame_is_refused_and_loses_nothing(image, time, cause):
    with Publisher("frames") as out, subscribe("frames", mode="every", timeout=30) as frames:
        out.send(picture(1, (4, 4)), 0)
        with pytest.raises(InputError, match=cause):
            out.send(image, time)
        out.send(picture(2, (4, 4)), 1)
        assert [next(frames).image[0, 0] for _ in range(2)] == [1, 2]


def envelope(body, version=1):
    fields = {"topic": "speed", "version": version, "sender": 1, "sequence": 1, "index": 0}
    return msgpack.packb(fields | {"captured": 0.0, "step": None, "body": body, "end": False})


def test_malformed_and_oversized_messages_are_counted_and_the_topic_goes_on():
    good = {"index": 0, "time": 0.0, "metres_per_second": 1.0}
    bad = [
        b"",
        b"\x8agarbage",
        b"\xdd\xff\xff\xff\xff",
        envelope(good | {"time": float("nan")}),
        envelope(good | {"metres_per_second": "fast"}),
        envelope(good, version=2),
        envelope(None)[:-6].replace(b"body\xc0", b"body" + b"\x91" * 100_000),
    ]
    folder = BusFolder("default")
    claim = folder.claim("speed", "")
    reader = Subscriber("speed", "default", "every")

    def read():
        while not ((found := reader.receive(0.05)) and (message := reader.open(found))):
            if socket.poll(0) and socket.recv() == b"\x01":
                for data in script.pop(0):
                    socket.send(data)
        return message

    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.xpub_verbose = True
        socket.bind(folder.address("speed"))
        script = [[*bad, envelope(good)], [envelope(good)]]
        assert read().metres_per_second == 1 and reader.refused == len(bad)
        socket.send(bytes(wire.MAX_BYTES + 1))
        assert read().metres_per_second == 1
    reader.close()
    claim.release()


def test_the_decoder_survives_fuzzing():
    rng = np.random.default_rng(0)
    pose = Pose(index=3, time=0.1, state="tracking", world_from_camera=np.eye(4))
    sample = Sample(index=1, time=0.5, bulk=np.ones((3, 2), np.float32))
    refused = 0
    for message in [pose, sample] * 2000:
        data = bytearray(wire.encode(message))
        for position in rng.integers(len(data), size=rng.integers(1, 4)):
            data[position] = rng.integers(256)
        try:
            assert isinstance(wire.decode(bytes(data), type(message)), type(message))
        except InputError:
            refused += 1
    assert 1000 < refused < 4000


def test_a_bus_folder_that_others_can_open_is_refused(bus):
    (bus / f"kinopsis-{os.getuid()}").mkdir(mode=0o755)
    with pytest.raises(InputError, match="only you can open"):
        subscribe("pose")
