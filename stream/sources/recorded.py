"""The frames of a recording of ours, exactly as its run saw them."""

import math
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.stream.messages.packets import Packet, Packets, decodable_tail
from kinopsis.stream.recording.layout import nanoseconds
from kinopsis.stream.recording.mcap_file import McapFile
from kinopsis.stream.recording.pictures import PacketDecoder
from kinopsis.stream.recording.reader import Recording, header_of, is_mcap
from kinopsis.stream.sources.bag import BagSource, McapBag, RosBag, take_calibration
from kinopsis.stream.sources.base import Picture, Source
from kinopsis.stream.sources.folder import natural_order
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.video import DEFAULT_RATE

_ENDINGS = ("frames", "packets", "image", "image/compressed")  # of a camera's topics


class RecordedSource(Source):
    def __init__(self, recording: Recording, camera: str, options: SourceOptions) -> None:
        super().__init__(str(recording.path), options)
        self._recording, self._topic = recording, f"{camera}/{Packets.topic}".lstrip("/")
        self._bag = McapBag(recording.parts)
        self._shape: tuple[tuple[int, int], bool] | None = None
        first = next(self.pictures(-math.inf), None)
        if first is None:
            raise self.error("none of its frames can be decoded")
        self.adopt(first)
        self._shape = self.size, self.grey
        assert first.codec
        self.format = f"Kinopsis recording, {first.codec.name}"
        count = recording.count("packets", self._topic)
        span = recording.last_time("packets", self._topic) - first.time
        self.rate = (count - 1) / span if count > 1 and span > 0 else DEFAULT_RATE
        self.duration = count / self.rate
        self.count = None if options.start or options.end else count
        take_calibration(self, self._bag, self._bag.named("calibration", camera), rectified=False)

    def pictures(self, start: float) -> Generator[Picture]:
        decoder, expected = None, (0, 0)
        for entry in self._recording.entries("packets", self._topic, self._key_time(start)):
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
                self._recording.warn(self._topic, error)
                continue
            taken += message.packets
            if pixels is not None:
                yield Picture(
                    message.time, pixels, codec, tuple(taken), message.pts, message.index, message
                )
                taken.clear()
            else:
                taken = decodable_tail(taken)
                if message.time >= start:
                    self.warn(f"frames from {message.index} to the next key frame are lost", "lost")

    def _check(self, message: Packets) -> None:
        how = message.rendering
        self.check_size(*how.size)
        if min(how.size) < 1 or (how.size, how.grey) != (self._shape or (how.size, how.grey)):
            raise InputError("a frame's size is impossible")
        if not (0 <= how.turns < 4 and 0 <= how.colorspace < 64 and 0 <= how.color_range < 3):
            raise InputError("a frame's orientation or colours are impossible")

    def _key_time(self, start: float) -> int:
        """When the key frame that `start` needs was stored. Looks ever further back."""
        lead = 0.25
        while start - lead > self.origin:
            keys: list[tuple[int, int]] = []
            for entry in self._recording.entries("packets", self._topic, nanoseconds(start - lead)):
                if message := self._recording.typed(entry, Packets, self._topic):
                    keys += [(packet.pts, entry.time) for packet in message.packets if packet.key]
                    if message.time >= start - 1e-6:
                        if usable := [time for pts, time in keys if pts <= message.pts]:
                            return usable[-1]
                        break
            else:
                return nanoseconds(start)  # it lies past the end
            lead *= 4
        return 0

    def survey(self) -> dict[str, str]:
        return super().survey() | self._bag.survey()


def open_recorded(recording: Recording, options: SourceOptions) -> Source:
    cameras = recording.cameras()
    asked = (options.topic or "").strip("/")
    named = [c for c in cameras if asked in (c, *(f"{c}/{end}".lstrip("/") for end in _ENDINGS))]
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
    parts = sorted(path.glob("*.mcap"), key=natural_order) if path.is_dir() else [path]
    if not (parts and is_mcap(parts[0])):
        ros = 2 if path.is_dir() or path.suffix == ".db3" else 1
        return BagSource(RosBag(path, ros), str(path), options)
    files = [McapFile(part) for part in parts]
    if not header_of(files[0]):
        return BagSource(McapBag(files), str(path), options)
    if path.is_dir():
        raise InputError(f"{path}: name one recording in this folder, such as {parts[0].name}")
    return open_recorded(Recording(path, files[0]), options)
