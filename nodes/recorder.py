"""Stores every topic of its pipeline, in one file or in parts."""

import logging
import math
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Settings, Sink, Topics
from kinopsis.stream.bus import wire
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.packets import Packet, Packets, decodable_tail
from kinopsis.stream.messages.status import Status
from kinopsis.stream.recording import layout
from kinopsis.stream.recording.pictures import LosslessEncoder
from kinopsis.stream.recording.writer import RecordingWriter

_FLUSH_SECONDS = 0.4

log = logging.getLogger(__name__)


class RecorderSettings(Settings):
    path: Path | None = None  # without one, it waits for the command `start`
    images: layout.Images = "exact"
    split_mb: float | None = Field(None, gt=0)
    split_seconds: float | None = Field(None, gt=0)


class RecorderNode(Sink[RecorderSettings]):
    """Takes the commands `start` (with a `path`, or named for the date), `stop` and `state`."""

    def __init__(self, settings: RecorderSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        if settings.path:
            _check_new(settings.path)
        self._path = settings.path
        self._id = secrets.token_hex(8)  # made before the fork, so a restart carries on with it
        self._file: RecordingWriter | None = None
        self._encoders: dict[str, LosslessEncoder] = {}
        self._lead_ins: dict[str, Packets] = {}  # by topic: what the next frame may refer to
        self._time: float | None = None  # of the latest frame
        self._seconds = 0.0  # of frames in this recording
        self._bytes = 0  # of its finished parts
        self._refused: set[str] = set()
        self._failure = ""
        self._begun: set[str] = set()  # topics with packets in this part
        self._part_began = math.inf  # on the frames' clock
        self._flushed = 0.0

    def topics_in(self) -> Topics:
        """Each camera's packets or its frames, never both."""
        topics = dict(self.context.topics)
        for topic in [topic for topic, kind in topics.items() if kind is Packets]:
            exact = self.settings.images == "exact"
            topics.pop(_sibling(topic, Frame) if exact else topic, None)
        return topics

    def wants(self, topic: str) -> bool:
        return self._file is not None or self.context.topics[topic] in (Frame, Packets)

    def start(self) -> None:
        self.waiting = "not recording"
        if self._path:
            self._begin(self._path, whole=not self.context.life)

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if name == "start":
            if self._file:
                raise InputError(f"{self._path} is being recorded already")
            path = Path(arguments.get("path") or time.strftime("kinopsis-%Y%m%d-%H%M%S.mcap"))
            _check_new(path)
            self._id = secrets.token_hex(8)
            self._begin(path, whole=self._time is None)
        elif name == "stop":
            self._end()
        elif name != "state":
            return super().command(name, arguments)
        return {"recording": self._file is not None, "path": self._path and str(self._path)}

    def take(self, topic: str, message: Message | None, envelope: wire.Envelope) -> None:
        with self._surviving_the_disk():
            if isinstance(message, Frame | Packets):
                self._advance(message.time)
            if self._file:
                try:
                    self._store(self._file, topic, message, envelope)
                except InputError as error:
                    if topic not in self._refused:
                        log.warning("A message on %s is not recorded: %s", topic, error)
                    self._refused.add(topic)
        if isinstance(message, Packets):
            packets = decodable_tail([*self._lead_in(topic, message), *message.packets])
            self._lead_ins[topic] = replace(message, packets=tuple(packets))

    def _store(
        self, file: RecordingWriter, topic: str, message: Message | None, envelope: wire.Envelope
    ) -> None:
        if isinstance(message, Frame | Packets):
            self._store_frame(file, topic, message, envelope.sequence)
        elif isinstance(message, Status):  # its own clock starts with the run
            if self._time is not None:
                file.write(topic, message, time=self._time)
        elif message is not None:
            file.write(topic, message)
        if envelope.step != wire.NOTHING:
            when = message.time if message else self._time or 0.0
            file.write_step(topic, envelope.index, when, wire.decode(envelope.step, wire.Step))

    def _store_frame(
        self, file: RecordingWriter, topic: str, frame: Frame | Packets, sequence: int
    ) -> None:
        if isinstance(frame, Packets):
            if topic not in self._begun:  # so that each file plays by itself
                self._begun.add(topic)
                frame = replace(frame, packets=(*self._lead_in(topic, frame), *frame.packets))
            file.write(topic, frame, sequence)
        elif self.settings.images == "exact":
            encoder = self._encoders.get(topic) or self._encoders.setdefault(
                topic, LosslessEncoder()
            )
            file.write(_sibling(topic, Packets), encoder.encode(frame), sequence)
        else:
            file.write_image(topic, frame, jpeg=self.settings.images == "jpeg")

    def _lead_in(self, topic: str, message: Packets) -> tuple[Packet, ...]:
        earlier = self._lead_ins.get(topic)
        return earlier.packets if earlier and earlier.codec == message.codec else ()

    def _advance(self, frame_time: float) -> None:
        """Count the time, and begin a new part if this one is full."""
        if self._file and self._time is not None:
            self._seconds += max(frame_time - self._time, 0)
        self._time = frame_time
        if self._file:
            self._part_began = min(self._part_began, frame_time)
            long = frame_time - self._part_began >= (self.settings.split_seconds or math.inf) - 1e-6
            if long or self._file.size >= 1e6 * (self.settings.split_mb or math.inf):
                self._close()
                self._open_part()
                self._part_began = frame_time

    def tick(self) -> None:
        with self._surviving_the_disk():
            if self._file and time.monotonic() - self._flushed > _FLUSH_SECONDS:
                self._flushed = time.monotonic()
                self._file.flush()

    def finish(self) -> Iterable[Message]:
        self._end()
        self.context.vitals[self.context.name].write("error", self._failure)
        return ()

    def _begin(self, path: Path, whole: bool) -> None:
        self._path, self._seconds, self._bytes = path, 0.0, 0
        self._header = layout.Header(
            id=self._id,
            part=0,
            live=self.context.live,
            whole=whole,
            images=self.settings.images,
            settings=dict(self.context.settings),
        )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._open_part()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def _open_part(self) -> None:
        assert self._path
        part = self._header.part + 1
        while (part > 1 or self.context.life) and layout.part_path(self._path, part).exists():
            part += 1
        self._header = replace(self._header, part=part)
        path = layout.part_path(self._path, part)
        self._file = RecordingWriter(
            path, self._header, self.context.calibrations, self.context.files
        )
        self._begun.clear()
        self._part_began, self._flushed, self.waiting = math.inf, time.monotonic(), ""

    def _close(self) -> None:
        assert self._file
        self._file.close()
        self._bytes += self._file.path.stat().st_size
        self._file = None

    def _end(self) -> None:
        with self._surviving_the_disk():
            if self._file:
                self._close()
                self.waiting = "not recording"
                rate = (
                    f", {3600e-9 * self._bytes / self._seconds:.3g} GB an hour"
                    if self._seconds
                    else ""
                )
                log.warning("Recorded %s: %.1f MB%s", self._path, self._bytes / 1e6, rate)

    @contextmanager
    def _surviving_the_disk(self) -> Iterator[None]:
        """A live run goes on without its recording, and fails only when it ends."""
        try:
            yield
        except OSError as error:
            if self._file:
                self._file.abandon()
            self._file = None
            self.waiting = self._failure = f"{self._path} was cut off: {error.strerror}"
            if not self.context.live:
                raise OSError(self._failure) from None
            log.warning("%s; the run goes on", self._failure)


def _check_new(path: Path) -> None:
    if path.suffix.lower() != ".mcap":
        raise InputError(f"{path}: a recording's name must end in .mcap")
    if os.path.lexists(path):
        raise InputError(f"{path}: it exists already, and a recording is never overwritten")
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path}: {folder} is not a folder that can be written to")


def _sibling(topic: str, kind: type[Message]) -> str:
    return f"{topic.rpartition('/')[0]}/{kind.topic}".lstrip("/")
