"""Recordings as files: exact frames, users' types, seeks and damage."""

import io
import struct
import tracemalloc
import zlib
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import cv2
import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from numpy.typing import NDArray
from rosbags.highlevel import AnyReader

from kinopsis.core import InputError
from kinopsis.launch.rerun import recalled
from kinopsis.stream import open_source
from kinopsis.stream.bus import wire
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.recording import mcap_file
from kinopsis.stream.recording.cdr import Cdr
from kinopsis.stream.recording.layout import Header
from kinopsis.stream.recording.pictures import LosslessEncoder, uncoded
from kinopsis.stream.recording.reader import Recording
from kinopsis.stream.recording.schema import SEPARATOR
from kinopsis.stream.recording.writer import RecordingWriter
from kinopsis.stream.sources.opening import survey
from support.clips import numbered, write_clip
from support.recordings import record


@dataclass(frozen=True)
class Part:
    name: str
    weights: NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class Varied(Message):
    topic = "varied"

    flag: bool = True
    mood: Literal["up", "down"] = "down"
    text: str = "é\0测"
    blob: bytes = b"\0\1"
    nothing: float | None = None
    box: tuple[float, float] = (1.5, -np.inf)
    mixed: tuple[int, str] = (-(2**62), "")
    ragged: list[list[int]] = field(default_factory=lambda: [[], [1, 2]])
    table: dict[str, tuple[int, ...]] = field(default_factory=lambda: {"a": (1,)})
    parts: tuple[Part, ...] = (Part("empty", np.zeros((0, 3), np.float32)),)
    matrix: NDArray[np.float64] | None = field(default_factory=lambda: np.eye(2, 3))
    untyped: np.ndarray = field(default_factory=lambda: np.arange(3, dtype=np.int16))
    either: int | str = "one"
    anything: Any = field(default_factory=lambda: {"a": [1, {"b": None}]})


def with_states(writer, frame):
    writer.write("varied", Varied(index=frame.index, time=frame.time))
    step = wire.Step(inputs={"a": 1}, commands=[wire.Command("add", {"box": [1, 2]})])
    writer.write_step("varied", frame.index, frame.time, step)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    record(write_clip(folder / "clip.mp4", 12), folder / "run.mcap", with_states)
    return folder / "run.mcap"


def test_a_users_type_comes_back_whole_and_rosbags_reads_it(recording):
    back = list(Recording(recording).messages("varied"))[3]
    assert wire.encode(back) == wire.encode(Varied(index=3, time=0.12))
    assert back.parts[0].weights.shape == (0, 3)
    with AnyReader([recording]) as reader:
        connection, _, data = next(reader.messages(reader.topics["/varied"].connections))
        theirs = reader.deserialize(data, connection.msgtype)
    assert (theirs.mood, theirs.mixed.item0, theirs.table[0].key) == ("down", -(2**62), "a")
    assert theirs.matrix[0].data.tolist() == [1, 0, 0, 0, 1, 0]


CODINGS = {
    "reordered.mp4": {"options": {"x264-params": "open-gop=1:bframes=3:b-adapt=0"}},
    "refresh.mkv": {"options": {"x264-params": "intra-refresh=1:bframes=3"}},
    "bare.hevc": {"codec": "libx265", "options": {"x265-params": "log-level=0"}},
    "xvid.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "motion.mov": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "raw.avi": {"codec": "rawvideo", "pix_fmt": "bgr24"},
}


@pytest.mark.parametrize("name", CODINGS)
@pytest.mark.parametrize("start", [None, 0.68])
def test_pixels_are_exact_from_any_time(tmp_path, caplog, name, start):
    clip, path = write_clip(tmp_path / name, 45, **CODINGS[name]), tmp_path / "run.mcap"
    frames = record(clip, path, start=start)
    for first in 0, 1, 8, 9, 10, 19, len(frames) - 1:
        back = list(open_source(path, start=frames[first].time - frames[0].time))
        assert [frame.time for frame in back] == [frame.time for frame in frames[first:]]
        assert np.array_equal([f.image for f in back], [f.image for f in frames[first:]])
    assert ("magicyuv" in open_source(path).format) == (name == "raw.avi")
    assert not caplog.records


def test_a_gradual_refresh_is_given_time_to_become_exact(tmp_path, shared):
    kitchen = open_source(shared / "data/odometry/sevenscenes_kitchen/video.mp4", end=4.5)
    images = [cv2.resize(frame.image, (320, 240)) for frame in kitchen]
    options = {"x264-params": "intra-refresh=1:bframes=3:keyint=30:scenecut=0"}
    clip = write_clip(tmp_path / "clip.mkv", images=images, options=options)
    whole = [frame.image for frame in record(clip, tmp_path / "whole.mcap")]
    for first in range(90, 120, 3):
        start, part = first / 25, tmp_path / f"{first}.mcap"
        sought = open_source(tmp_path / "whole.mcap", start=start)
        for frames in record(clip, part, start=start), open_source(part), sought:
            assert np.array_equal([frame.image for frame in frames], whole[first:])


@pytest.mark.parametrize("shape", [(1, 1), (3, 5, 3), (241, 321), (241, 321, 3)])
def test_raw_frames_of_any_size_are_exact(tmp_path, shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    writer, coded = (
        RecordingWriter(tmp_path / "a.mcap", Header(id="test")),
        LosslessEncoder().encode,
    )
    for index, encode in enumerate([coded, uncoded, coded]):
        frame = Frame(index=index, time=index, image=image + index)
        writer.write("packets", encode(frame), index)
    writer.close()
    back = [frame.image for frame in open_source(tmp_path / "a.mcap")]
    assert np.array_equal(back, [image, image + 1, image + 2])


@pytest.mark.parametrize("cut", [False, True])
def test_a_seek_reads_only_where_it_lands(tmp_path, monkeypatch, cut):
    path, images = tmp_path / "run.mcap", [numbered(n % 256, (32, 16)) for n in range(1000)]
    record(write_clip(tmp_path / "clip.mp4", images=images), path)
    if cut:
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    opened, unpacked = [], mcap_file._unpacked
    monkeypatch.setattr(mcap_file, "_unpacked", lambda c: opened.append(1) or unpacked(c))
    assert next(iter(open_source(path, start=30))).time == 30
    assert len(opened) < 12  # of 200 chunks


def read_all(path):
    """The frames that come out of everything that reads recordings; None if it is refused."""
    try:
        survey(str(path))
        mcap_file.repair(path, mended := path.with_name("mended.mcap"))
        mended.unlink()
        stored = Recording(path)
        stored.span()
        with recalled(stored, {"start": 0.1}):
            list(stored.commands("varied"))
        for topic in stored.topics("messages"):
            list(stored.messages(topic))
        list(islice(open_source(path, start=0.1), 1))
        return list(open_source(path))
    except InputError as error:
        assert "\n" not in str(error)
        return None


def test_a_cut_or_a_wrong_byte_never_gives_a_wrong_frame(recording, tmp_path):
    whole, path, random = recording.read_bytes(), tmp_path / "a.mcap", np.random.default_rng(0)
    truth = {frame.time: frame.image for frame in open_source(recording)}
    counts = set()
    for trial in range(120):
        data, place = bytearray(whole), random.integers(8, len(whole))
        data[place : place + 1 if trial % 2 else None] = random.bytes(1)
        path.write_bytes(data)
        frames = read_all(path) or []
        assert all(np.array_equal(frame.image, truth[frame.time]) for frame in frames)
        counts.add(len(frames))
    assert {0, 12} < counts


def rewritten(path, change):
    """A well-formed MCAP file, so that what `change` does to its contents meets no checksum."""
    out = io.BytesIO()
    writer, channels = Writer(out, compression=CompressionType.NONE), {}
    writer.start("ros2")

    def changed(texts):
        return {key: change(text.encode()).decode(errors="replace") for key, text in texts.items()}

    with path.open("rb") as file:
        reader = make_reader(file)
        for each in reader.iter_metadata():
            writer.add_metadata(each.name, changed(each.metadata))
        for schema, channel, message in reader.iter_messages():
            if channel.id not in channels:
                kind = writer.register_schema(schema.name, schema.encoding, change(schema.data))
                about = changed(channel.metadata)
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", kind, about)
            data, time = change(message.data), message.log_time
            writer.add_message(channels[channel.id], time, data, time, message.sequence)
    writer.finish()
    return out.getvalue()


def mutator(random, chance):
    def change(data):
        data = bytearray(data)
        while data and random.random() < chance:
            place, width = random.integers(len(data)), random.choice([1, 1, 4, 8])
            filling = random.choice([0, 1, 0x7F, 0xFF, random.integers(256)])
            data[place : place + width] = [filling] * width
        return bytes(data)

    return change


def test_malformed_contents_give_frames_or_one_line(recording, tmp_path):
    random, path, outcomes = np.random.default_rng(0), tmp_path / "a.mcap", set()
    for _ in range(80):
        path.write_bytes(rewritten(recording, mutator(random, 0.15)))
        outcomes.add(read_all(path) is None)
    assert outcomes == {True, False}


def test_a_chunk_that_unpacks_to_gigabytes_is_not_unpacked(recording, tmp_path):
    packer = zstandard.ZstdCompressor(1).compress
    packed = packer(bytes(1 << 24)) * 256
    chunks = b""
    for claimed in 1 << 32, 1 << 20:
        body = struct.pack("<QQQII4sQ", 0, 1, claimed, 0, 4, b"zstd", len(packed)) + packed
        chunks += struct.pack("<BQ", 6, len(body)) + body
    (tmp_path / "a.mcap").write_bytes(mcap_file.MAGIC + chunks)
    tracemalloc.start()
    assert read_all(tmp_path / "a.mcap") is None
    assert tracemalloc.get_traced_memory()[1] < 20e6
    tracemalloc.stop()


def test_a_small_image_file_that_claims_a_huge_size_is_refused(tmp_path):
    data = bytearray(cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1])
    for side in 10_000, 30_000:
        data[16:24] = struct.pack(">II", side, side)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        (tmp_path / "huge.png").write_bytes(data)
        with pytest.raises(InputError, match="past the limit of 8K"):
            open_source(tmp_path)


@pytest.mark.parametrize(
    "definition",
    [
        f"a/A a\n{SEPARATOR}a/A\na/A again",
        f"a/A[999999] a\n{SEPARATOR}a/A\na/B[999999] b\n{SEPARATOR}a/B\n",
        "missing/Type a",
        "string[] a",
    ],
)
def test_endless_or_incomplete_definitions_are_refused(definition):
    with pytest.raises(InputError):
        Cdr(definition).decode(b"\0\1\0\0" + b"\xff" * 64)


def test_a_recording_cannot_name_code_or_files_outside_itself(tmp_path, caplog):
    (secret := tmp_path / "camera.yaml").write_text("of this machine")
    nodes = {"mine": {"kind": "os:system"}, "sfm": {"camera": str(secret), "save_map": "map.npz"}}
    header = Header(id="test", settings={"nodes": nodes})
    RecordingWriter(tmp_path / "a.mcap", header).close()
    with recalled(Recording(tmp_path / "a.mcap"), {}) as tables:
        assert tables == {"sfm": {}}
    assert "runs again only from a launch file" in caplog.text
    RecordingWriter(tmp_path / "b.mcap", header, files={"../escaped": secret}).close()
    with pytest.raises(InputError, match="leads elsewhere"):
        recalled(Recording(tmp_path / "b.mcap"), {}).__enter__()


def test_another_version_is_refused_by_number(recording, tmp_path):
    newer = rewritten(recording, lambda data: b"2" if data == b"1" else data)
    (tmp_path / "a.mcap").write_bytes(newer)
    with pytest.raises(InputError, match="has version '2', not 1"):
        open_source(tmp_path / "a.mcap")
