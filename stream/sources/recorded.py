"""The frames of a recording of ours, exactly as its run saw them."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.stream.messages.packets import Packet, Packets, decodable_tail
from kinopsis.stream.messages.topics import with_camera
from kinopsis.stream.recording.layout import is_mcap, nanoseconds
from kinopsis.stream.recording.mcap_file import McapFile
from kinopsis.stream.recording.pictures import PacketDecoder
from kinopsis.stream.recording.reader import Recording, header_of
from kinopsis.stream.sources.bag import Bag, BagSource, McapBag, RosBag, take_calibration
from kinopsis.stream.sources.base import SLACK, Picture, Source
from kinopsis.stream.sources.folder import natural_order
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.rendering import Renderer, check_size, checksum
from kinopsis.stream.sources.video import DEFAULT_RATE

_ENDINGS = ("frames", "packets", "image", "image/compressed")  # of a camera's topics
_KEYS_TRIED = 8


class RecordedSource(Source):
    def __init__(self, recording: Recording, camera: str, options: SourceOptions) -> None:
        super().__init__(str(recording.path), options)
        self._recording, self._topic = recording, with_camera(camera, Packets.topic)
        self._shape: tuple[tuple[int, int], bool] | None = None
        first = self.first_picture("none of its frames can be decoded")
        self.adopt(first)
        self._shape = self.size, self.grey
        assert first.codec
        self.format = f"Kinopsis recording, {first.codec.name}"
        count = recording.count("packets", self._topic)
        span = recording.last_time("packets", self._topic) - first.time
        self.rate = (count - 1) / span if count > 1 and span > 0 else DEFAULT_RATE
        self.duration = count / self.rate
        self.count = None if options.start or options.end else count
        bag = McapBag(recording.parts)
        take_calibration(self, bag, bag.named("calibration", camera), rectified=False)

    def pictures(self, start: float) -> Generator[Picture]:
        # A key frame does not always restore the pictures just after it.
        begin = self._key_time(start - SLACK)
        for _ in range(_KEYS_TRIED):
            with closing(self._decoded(begin, start)) as pictures:
                first = next(pictures, None)
                if not begin or (isinstance(first, Picture) and _is_exact(first)):
                    yield from self._kept(chain([first] if first else [], pictures))
                    return
            begin = self._key_time(begin / 1e9 - SLACK, before=True)
        yield from self._kept(self._decoded(begin, start))

    def _kept(self, pictures: Iterable[Picture | Packets]) -> Generator[Picture]:
        for each in pictures:
            if isinstance(each, Picture):
                yield each
            else:
                self.warn(f"frames from {each.index} to the next key frame are lost", "lost")

    def _decoded(self, begin: int, start: float) -> Generator[Picture | Packets]:
        """From `start` on, each message's picture; or the message, if that cannot be decoded."""
        decoder, expected = None, (0, 0)
        for entry in self._recording.entries("packets", self._topic, begin):
            message = self._recording.typed(entry, Packets, self._topic)
            if message is None:
                continue
            try:
                self._check(message)
                # A new part, or a gap, begins afresh at a key frame.
                if not decoder or decoder.codec != message.codec or entry[:2] != expected:
                    decoder, taken = PacketDecoder(message.codec), list[Packet]()
                    codec = replace(message.codec, opened=message.time)
                expected = entry.part, (entry.sequence + 1) % 2**32
                pixels = decoder.decode(message)
            except InputError as error:
                self.warn(f"a frame is left out: {error}", "frame")
                continue
            taken += message.packets
            start = -math.inf if message.time >= start - SLACK else start
            if start == -math.inf and pixels is not None:
                yield Picture(
                    message.time, pixels, codec, tuple(taken), message.pts, message.index, message
                )
                taken.clear()
                continue
            taken = decodable_tail(taken)
            if start == -math.inf:
                yield message

    def _check(self, message: Packets) -> None:
        how = message.rendering
        check_size(*how.size)
        if min(how.size) < 1 or (how.size, how.grey) != (self._shape or (how.size, how.grey)):
            raise InputError("a frame's size is impossible")
        if not (0 <= how.turns < 4 and 0 <= how.colorspace < 64 and 0 <= how.color_range < 3):
            raise InputError("a frame's orientation or colours are impossible")

    def _key_time(self, time: float, before: bool = False) -> int:
        """When the last key frame was stored, up to (or before) the first frame from `time` on."""
        lead = 0.25
        while time > self.origin:
            found = None
            for entry in self._recording.entries("packets", self._topic, nanoseconds(time - lead)):
                message = self._recording.typed(entry, Packets, self._topic)
                if message is None:
                    continue
                reached = message.time >= time
                if not (reached and before) and any(packet.key for packet in message.packets):
                    found = entry.time
                if reached:
                    break
            else:
                return nanoseconds(time)  # it lies past the end
            if found is not None or time - lead <= self.origin:
                return found or 0
            lead *= 4
        return 0


def _is_exact(picture: Picture) -> bool:
    assert picture.recorded
    image = Renderer().render(picture.pixels, picture.recorded.rendering)
    return checksum(image) == picture.recorded.checksum


def open_recorded(recording: Recording, options: SourceOptions) -> Source:
    cameras = recording.cameras()
    asked = (options.topic or "").strip("/")
    named = [c for c in cameras if asked in (c, *(with_camera(c, end) for end in _ENDINGS))]
    if not cameras:
        raise InputError(f"{recording.path}: there are no frames in it")
    if not named and (asked or len(cameras) > 1):
        choice = ", ".join(camera or "frames" for camera in cameras)
        raise InputError(f"{recording.path}: choose one of its cameras with --topic: {choice}")
    camera = (named or cameras)[0]
    source: Source
    if camera in recording.topics("images"):
        bag = McapBag(recording.parts)
        source = BagSource(bag, str(recording.path), options, bag.named("images", camera))
    else:
        source = RecordedSource(recording, camera, options)
    source.recording = recording
    return source


def open_bag(path: Path, options: SourceOptions) -> Source:
    """A recording of ours, or another program's bag: a file, or a folder of its parts."""
    bag = _bag_at(path)
    if isinstance(bag, Recording):
        return open_recorded(bag, options)
    return BagSource(bag, str(path), options)


def survey_bag(path: Path, options: SourceOptions) -> list[dict[str, str]]:
    """The facts of each camera, or of the chosen one; then of the whole."""
    bag = _bag_at(path)
    opener: Callable[[SourceOptions], Source]
    if isinstance(bag, Recording):
        cameras, whole = bag.cameras(), bag.survey() | McapBag(bag.parts).survey()
        opener = partial(open_recorded, bag)
    else:
        cameras, whole, opener = bag.images(), bag.survey(), partial(BagSource, bag, str(path))
    if options.topic:
        return [opener(options).survey(), whole]
    surveys = []
    for camera in cameras:
        try:
            facts = opener(replace(options, topic=camera)).survey()
        except InputError as error:
            facts = {"problem": str(error)}
        surveys.append({"topic": camera} | facts if len(cameras) > 1 else facts)
    return [*surveys, whole]


def _bag_at(path: Path) -> Recording | Bag:
    parts = sorted(path.glob("*.mcap"), key=natural_order) if path.is_dir() else [path]
    if not (parts and is_mcap(parts[0])):
        with suppress(IsADirectoryError), path.open("rb") as file:
            if file.read(7) == b"#ROSBAG":
                return RosBag(path, 1)
        return RosBag(path, 2)
    files = [McapFile(part) for part in parts]
    if not header_of(files[0]):
        if not (files[0].finished or files[0].channels):
            raise InputError(f"{path}: it is damaged, or was cut off before its first message")
        return McapBag(files)
    if path.is_dir():
        raise InputError(f"{path}: name one recording in this folder, such as {parts[0].name}")
    return Recording(path, files[0])
