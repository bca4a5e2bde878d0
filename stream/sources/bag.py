"""The images of a ROS 1 or ROS 2 bag, with the camera_info beside them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError

from kinopsis.core.errors import InputError
from kinopsis.stream.calibration import fitted
from kinopsis.stream.messages.packets import IMAGE_FILE, Codec, Packet
from kinopsis.stream.recording import layout, standard
from kinopsis.stream.recording.mcap_file import MAX_RECORD, McapFile
from kinopsis.stream.recording.standard import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from kinopsis.stream.sources.base import Picture, Source
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.rendering import decode_image
from kinopsis.stream.sources.video import DEFAULT_RATE

_SEEK_LEAD = 1.0  # seconds by which the delay from a stamp to its storing may vary

Stored = tuple[int, int | None, bytes | memoryview]  # when it was logged, its frame number, itself


class Bag(ABC):
    ros = 2
    format: str
    topics: dict[str, tuple[str, int]]  # the type and number of messages

    @abstractmethod
    def stored(self, topic: str, start: int = 0) -> Iterator[Stored]: ...

    @abstractmethod
    def end(self, topic: str) -> int:
        """About when the topic's last message was logged, in nanoseconds."""

    def images(self) -> list[str]:
        return [
            t for t, (kind, n) in self.topics.items() if n and kind in (IMAGE, COMPRESSED_IMAGE)
        ]

    def decode(self, topic: str, data: bytes | memoryview) -> Any:
        """By ROS's own definitions: the bag's would have to be compiled."""
        store = standard.typestore(self.ros)
        read = store.deserialize_cdr if self.ros == 2 else store.deserialize_ros1
        try:
            if self.ros == 2 and data[:4] == zstandard.FRAME_HEADER:  # `--compression-mode message`
                data = zstandard.ZstdDecompressor().stream_reader(data).read(MAX_RECORD)
            return read(data, self.topics[topic][0])
        except (SerdeError, AssertionError, ValueError, IndexError, zstandard.ZstdError):
            raise InputError("a message is malformed") from None

    def survey(self) -> dict[str, str]:
        return {topic: f"{count} {kind}" for topic, (kind, count) in sorted(self.topics.items())}


class McapBag(Bag):
    """MCAP files in order. Unlike ROS's readers, it takes those that were never finished."""

    format = "ROS 2 bag"

    def __init__(self, files: list[McapFile]) -> None:
        self._files = files
        self.topics = {}
        for file in files:
            file.warn_if_cut()
            for number, channel in file.channels.items():
                schema = file.schemas.get(channel.schema_id)
                kind = schema.name if schema else channel.message_encoding
                if channel.message_encoding == "ros1":
                    self.ros, self.format, kind = 1, "ROS 1 bag", kind.replace("/", "/msg/")
                _, count = self.topics.get(channel.topic, (kind, 0))
                self.topics[channel.topic] = kind, count + file.counts[number]

    def named(self, role: layout.Role, topic: str) -> str | None:
        """The ROS topic that plays this role in a recording of ours."""
        wanted = {"role": role, "topic": topic}.items()
        every = (channel for file in self._files for channel in file.channels.values())
        return next(
            (channel.topic for channel in every if wanted <= channel.metadata.items()), None
        )

    def stored(self, topic: str, start: int = 0) -> Iterator[Stored]:
        for file in self._files:
            ours = layout.METADATA in file.metadata
            for record in file.messages(_channels(file, topic), start):
                yield record.time, record.sequence if ours else None, record.data

    def end(self, topic: str) -> int:
        return max(file.last_time(_channels(file, topic)) for file in self._files)

    def survey(self) -> dict[str, str]:
        megabytes = sum(file.size for file in self._files) / 1e6
        return {"files": f"{len(self._files)}, {megabytes:.1f} MB", **super().survey()}


def _channels(file: McapFile, topic: str) -> set[int]:
    return {number for number, channel in file.channels.items() if channel.topic == topic}


class RosBag(Bag):
    """A ROS 1 file, or a ROS 2 folder or SQLite file."""

    def __init__(self, path: Path, ros: int) -> None:
        self._path, self.ros, self.format = path, ros, f"ROS {ros} bag"
        with self._opened() as reader:
            self.topics = {name: (t.msgtype or "", t.msgcount) for name, t in reader.topics.items()}
            self._end = reader.end_time

    @contextmanager
    def _opened(self) -> Iterator[rosbag1.Reader | rosbag2.Reader]:
        try:
            with (rosbag1 if self.ros == 1 else rosbag2).Reader(self._path) as reader:
                yield reader
        except Exception as error:  # SQLite, LZ4 and the rest each raise their own
            reason = str(error).partition("\n")[0][:200] or type(error).__name__
            raise InputError(f"{self._path}: the bag cannot be read: {reason}") from None

    def stored(self, topic: str, start: int = 0) -> Iterator[Stored]:
        with self._opened() as reader:
            for _, time, data in reader.messages(reader.topics[topic].connections, start or None):
                yield int(time), None, memoryview(data)  # SQLite keeps any type in any column

    def end(self, topic: str) -> int:
        return self._end


class BagSource(Source):
    """Times are the images' own stamps, or the bag's where those are zero."""

    def __init__(
        self, bag: Bag, description: str, options: SourceOptions, topic: str | None = None
    ) -> None:
        super().__init__(description, options)
        self._bag, self._topic = bag, topic or self._choose(bag, options.topic)
        kind, count = bag.topics[self._topic]
        self._stamped, self._delay = True, 0.0
        first = self.first_picture(f"no image on {self._topic} can be read")
        self.adopt(first)
        self.format = f"{bag.format}, {kind.rpartition('/')[2]} on {self._topic}"
        span = bag.end(self._topic) / 1e9 - self._delay - first.time
        self.rate = (count - 1) / span if count > 1 and span > 1e-6 else DEFAULT_RATE
        self.duration = count / self.rate
        self.count = None if options.start or options.end else count
        take_calibration(
            self, bag, self._info_topic(), rectified="rect" in self._topic.replace("direct", "")
        )

    def _choose(self, bag: Bag, asked: str | None) -> str:
        images = bag.images()
        if not images:
            raise self.error("there is no topic of images in it")
        if asked:
            chosen = [topic for topic in images if topic.strip("/") == asked.strip("/")]
        else:
            plain = [t for t in images if t.removesuffix("/compressed") not in set(images) - {t}]
            chosen = [topic for topic in plain if "depth" not in topic.lower()] or plain
        if len(chosen) != 1:
            raise self.error(
                f"choose one of its image topics with --topic: {', '.join(sorted(images))}"
            )
        return chosen[0]

    def _info_topic(self) -> str | None:
        """ROS puts `camera_info` beside the image topic, whatever transport follows that."""
        camera = self._topic.removesuffix("/compressed").rpartition("/")[0]
        return next(
            (t for t in self._bag.topics if t.strip("/") == f"{camera}/camera_info".strip("/")),
            None,
        )

    def pictures(self, start: float) -> Generator[Picture]:
        seeking = start - _SEEK_LEAD > self.origin
        begin = layout.nanoseconds(start + self._delay - _SEEK_LEAD) if seeking else 0
        last = None
        for logged, number, data in self._bag.stored(self._topic, begin):
            try:
                image = self._bag.decode(self._topic, data)
                stamp = image.header.stamp.sec * 10**9 + image.header.stamp.nanosec
                if last is None and not seeking:
                    self._stamped = stamp != 0
                    self._delay = (logged - stamp) / 1e9 if self._stamped else 0.0
                time = (stamp if self._stamped else logged) / 10**9
                if number is None and last is not None and time <= last:
                    raise InputError("its time does not follow the one before")
                last = time
                if time >= start - 1e-3:
                    yield _picture(image, time, number)
            except InputError as error:
                self.warn(f"an image on {self._topic} is left out: {error}")


def _picture(image: Any, time: float, number: int | None) -> Picture:
    if hasattr(image, "encoding"):
        return Picture(time, standard.pixels_of(image), number=number)
    data = image.data.tobytes()
    # image_transport compresses Bayer and YUV images as they are, and says so only in `format`.
    if image.format.lower().startswith("bayer") and (mosaic := decode_image(data)).ndim == 2:
        return Picture(time, standard.demosaiced(mosaic, image.format.partition(";")[0]))
    return Picture(time, decode_image(data), Codec(IMAGE_FILE), (Packet(data),), number=number)


def take_calibration(source: Source, bag: Bag, topic: str | None, rectified: bool) -> None:
    if topic is None or bag.topics[topic][0] != CAMERA_INFO:
        return
    try:
        if first := next(bag.stored(topic), None):
            camera = standard.calibration_of(bag.decode(topic, first[2]), rectified, source.size)
            source.calibration = fitted(camera, source.size, f"{source.description}, {topic}")
    except InputError as error:
        source.warn(f"the calibration on {topic} is not used: {error}")
