"""Stores every topic of its pipeline, in one file or in parts."""

import logging
import math
import mmap
import os
import secrets
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Settings, Sink, Topics
from kinopsis.stream import linux
from kinopsis.stream.bus import wire
from kinopsis.stream.files import check_writable
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.packets import Packet, Packets, decodable_tail
from kinopsis.stream.messages.status import Status
from kinopsis.stream.messages.topics import camera_of, with_camera
from kinopsis.stream.recording import layout
from kinopsis.stream.recording.pictures import STILLS, LosslessEncoder, uncoded
from kinopsis.stream.recording.writer import RecordingWriter

_FLUSH_SECONDS = 0.4
_FORECAST_SECONDS = 10
_LATE_SECONDS = 0.15
_SMOOTHING = 0.1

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
        self._path: Path | None = None
        # The id and path of the recording under way, in memory that outlives a restart.
        self._under_way = mmap.mmap(-1, 8192)
        self._note(settings.path)
        self._file: RecordingWriter | None = None
        self._encoders: defaultdict[str, LosslessEncoder] = defaultdict(LosslessEncoder)
        self._coding = self._writing = 0.0  # seconds a raw frame, lately
        self._lead_ins: dict[str, Packets] = {}  # by topic: what the next frame may refer to
        self._time: float | None = None  # of the latest frame
        # By topic, since each camera has a clock of its own:
        self._spans: dict[str, tuple[float, float]] = {}  # of its frames in this recording
        self._part_began: dict[str, float] = {}
        self._begun: set[str] = set()  # those with packets in this part
        self._bytes = 0  # of the finished parts
        self._refused: set[str] = set()
        self._failure = ""
        self._forecast = False  # whether the user has been told how long the disk will last
        self._flushed = 0.0

    def topics_in(self) -> Topics:
        """Each camera's packets or its frames, never both."""
        topics = dict(self.context.topics)
        if Frame not in topics.values():  # no node reads them, but a user's program may send some
            topics[Frame.topic] = Frame
        for topic in [topic for topic, kind in topics.items() if kind is Packets]:
            exact = self.settings.images == "exact"
            topics.pop(_sibling(topic, Frame) if exact else topic, None)
        return topics

    def wants(self, topic: str) -> bool:
        return self._file is not None or self.context.topics.get(topic) is Packets

    def start(self) -> None:
        linux.reuse_large_blocks()
        self.waiting = "not recording"
        if self._under_way[0]:
            self._begin(whole=not self.context.life)

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if name == "start":
            if self._file:
                raise InputError(f"{self._path} is being recorded already")
            path = Path(str(arguments.get("path") or time.strftime("kinopsis-%Y%m%d-%H%M%S.mcap")))
            _check_new(path)
            self._note(path)
            self._begin(whole=not self.context.vitals[self.context.name].frames)
        elif name == "stop":
            self._end()
        elif name != "state":
            return super().command(name, arguments)
        return {"recording": self._file is not None, "path": self._path and str(self._path)}

    def take(self, topic: str, message: Message | None, envelope: wire.Envelope) -> None:
        with self._surviving_the_disk():
            if isinstance(message, Frame | Packets):
                self._advance(topic, message.time)
            if self._file:
                try:
                    self._store(self._file, topic, message, envelope)
                except InputError as error:
                    if topic not in self._refused:
                        log.warning("A message on %s is not recorded: %s", topic, error)
                    self._refused.add(topic)
        if isinstance(message, Packets) and message.codec.name not in STILLS:
            packets = decodable_tail([*self._lead_in(topic, message), *message.packets])
            self._lead_ins[topic] = replace(message, packets=tuple(packets))

    def _store(
        self, file: RecordingWriter, topic: str, message: Message | None, envelope: wire.Envelope
    ) -> None:
        if isinstance(message, Frame | Packets):
            self._store_frame(file, topic, message, envelope)
        elif isinstance(message, Status):  # its own clock starts with the run
            if self._time is not None:
                file.write(topic, message, time=self._time)
        elif message is not None:
            file.write(topic, message)
        if envelope.step != wire.NOTHING:
            step = wire.decode(envelope.step, wire.Step)
            if not step.unsent:
                when = message.time if message else self._time or 0.0
                file.write_step(topic, envelope.index, when, step)

    def _store_frame(
        self, file: RecordingWriter, topic: str, frame: Frame | Packets, envelope: wire.Envelope
    ) -> None:
        if isinstance(frame, Packets):
            if topic not in self._begun:  # so that each file plays by itself
                self._begun.add(topic)
                frame = replace(frame, packets=(*self._lead_in(topic, frame), *frame.packets))
            file.write(topic, frame, envelope.sequence)
        elif self.settings.images == "exact":
            self._store_raw(file, topic, frame, envelope)
        else:
            file.write_image(topic, frame, jpeg=self.settings.images == "jpeg")

    def _store_raw(
        self, file: RecordingWriter, topic: str, frame: Frame, envelope: wire.Envelope
    ) -> None:
        """When it falls behind, it leaves frames uncoded rather than drop them."""
        began = time.monotonic()
        late = self.context.live and began - envelope.captured > _LATE_SECONDS
        if late and self._coding > self._writing:  # a slow disk would only be given more to do
            packets = uncoded(frame)
        else:
            packets = self._encoders[topic].encode(frame)
            self._coding += (time.monotonic() - began - self._coding) * _SMOOTHING
        began = time.monotonic()
        file.write(_sibling(topic, Packets), packets, envelope.sequence)
        self._writing += (time.monotonic() - began - self._writing) * _SMOOTHING

    def _lead_in(self, topic: str, message: Packets) -> tuple[Packet, ...]:
        earlier = self._lead_ins.get(topic)
        return earlier.packets if earlier and earlier.codec == message.codec else ()

    def _advance(self, topic: str, now: float) -> None:
        """Count the time, and begin a new part if this one is full."""
        self._time = now
        if not self._file:
            return
        self._spans[topic] = self._spans.get(topic, (now, now))[0], now
        seconds = now - self._part_began.get(topic, now) + 1e-6
        long = seconds >= (self.settings.split_seconds or math.inf)
        large = self._file.size >= 1e6 * (self.settings.split_mb or math.inf)
        if self._part_began and (long or large):
            self._close()
            self._open_part()
        self._part_began.setdefault(topic, now)
        if self.context.live and not self._forecast and self._seconds >= _FORECAST_SECONDS:
            self._forecast = True
            self._say_how_long()

    @property
    def _seconds(self) -> float:
        return max((last - first for first, last in self._spans.values()), default=0)

    def _say_how_long(self) -> None:
        """A camera goes on until the disk is full, so the user is told early."""
        assert self._file
        hourly = 3600 * (self._bytes + self._file.size) / self._seconds
        hours = shutil.disk_usage(self._file.path.parent).free / hourly
        log.warning("Recording %.3g GB an hour; the disk has room for %.1f h", hourly / 1e9, hours)

    def tick(self) -> None:
        with self._surviving_the_disk():
            if self._file and time.monotonic() - self._flushed > _FLUSH_SECONDS:
                self._flushed = time.monotonic()
                self._file.flush()

    def finish(self) -> Iterable[Message]:
        self._end()
        self.context.vitals[self.context.name].write("error", self._failure)
        return ()

    def _note(self, path: Path | None) -> None:
        noted = os.fsencode(f"{secrets.token_hex(8)} {path}") if path else b""
        self._under_way[:] = noted.ljust(len(self._under_way), b"\0")

    def _begin(self, whole: bool) -> None:
        identity, _, name = os.fsdecode(self._under_way[:].rstrip(b"\0")).partition(" ")
        path = self._path = Path(name)
        self._spans, self._bytes, self._forecast = {}, 0, False
        self._header = layout.Header(
            id=identity,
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
            self._note(None)
            raise InputError(f"{path}: {error.strerror}") from None

    def _open_part(self) -> None:
        assert self._path
        part = self._header.part + 1
        while (part > 1 or self.context.life) and layout.part_path(self._path, part).exists():
            part += 1
        self._header = replace(self._header, part=part)
        path = layout.part_path(self._path, part)
        packed = self.settings.images == "jpeg" or Frame not in self.topics_in().values()
        self._file = RecordingWriter(
            path, self._header, self.context.calibrations, self.context.files, packed
        )
        self._begun.clear()
        self._part_began.clear()
        self._flushed, self.waiting = time.monotonic(), ""

    def _close(self) -> None:
        assert self._file
        self._file.close()
        self._bytes += self._file.path.stat().st_size
        self._file = None

    def _end(self) -> None:
        self._note(None)
        with self._surviving_the_disk():
            if self._file:
                self._close()
                self.waiting = "not recording"
                seconds = self._seconds
                rate = f", {3600e-9 * self._bytes / seconds:.3g} GB an hour" if seconds > 0 else ""
                missed = self.context.vitals[self.context.name].dropped
                rate += f"; it missed {missed} messages" * bool(missed)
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
            self._note(None)
            self.waiting = self._failure = f"{self._path} was cut off: {error.strerror}"
            if not self.context.live:
                raise OSError(self._failure) from None
            log.warning("%s; the run goes on", self._failure)


def _check_new(path: Path) -> None:
    if path.suffix.lower() != ".mcap":
        raise InputError(f"{path}: a recording's name must end in .mcap")
    if os.path.lexists(path):
        raise InputError(f"{path}: it exists already, and a recording is never overwritten")
    try:
        check_writable(path, overwrite=False)
    except OSError as error:  # such as a name that is too long
        raise InputError(f"{path}: {error.strerror}") from None


def _sibling(topic: str, kind: type[Message]) -> str:
    return with_camera(camera_of(topic), kind.topic)
