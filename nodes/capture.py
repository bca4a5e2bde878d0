"""Frames from a camera or a file, decoded straight into shared memory."""

import itertools
import os
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, fields, replace
from typing import Any

from pydantic import Field, ValidationInfo, field_serializer, field_validator

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Port, Producer, Settings, Topics
from kinopsis.nodes.pace import Pace
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.packets import Packets
from kinopsis.stream.recording.pictures import LosslessEncoder
from kinopsis.stream.sources.base import Source
from kinopsis.stream.sources.live import back_off
from kinopsis.stream.sources.opening import open_source
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.urls import is_url, redacted


class CaptureSettings(Settings):
    source: str
    start: float | None = None
    end: float | None = None
    size: tuple[int, int] | None = None
    rate: float | None = None
    topic: str | None = None
    timeout: float = 5.0
    speed: float | None = Field(None, gt=0)  # of a file, times real time; by default no limit
    paused: bool = False  # after a file's first frame

    @field_validator("source", mode="before")
    @classmethod
    def _anchor_source(cls, source: Any, info: ValidationInfo) -> Any:
        if isinstance(source, int):
            return str(source)
        if isinstance(source, str) and source and info.context:
            path = info.context["folder"] / source
            return str(path) if os.path.exists(path) else source  # noqa: PTH110
        return source

    @field_serializer("source")
    def _without_password(self, source: str) -> str:
        return redacted(source) if is_url(source) else source

    @property
    def options(self) -> SourceOptions:
        return SourceOptions(
            **{each.name: getattr(self, each.name) for each in fields(SourceOptions)}
        )


class CaptureNode(Producer[CaptureSettings]):
    """A file takes the commands of `Pace`, and `state`."""

    publishes = (Frame,)

    def __init__(self, settings: CaptureSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        with self._open() as self.source:
            self.live, self.size, self.count = self.source.live, self.source.size, self.source.count
            self.calibration, self.recording = self.source.calibration, self.source.recording
        if self.live:
            self.greeting = f"{self.source.description}: {self.source.granted}"
        self._last: Message | None = None  # published before a restart
        self._pace = Pace(settings.speed, settings.paused)

    def topics_out(self) -> Topics:
        """A recorder is given the source's own packets, which are small and exact."""
        kinds = (Frame, Packets) if self.context.recorded and self.source.has_packets else (Frame,)
        return {self.context.topic(kind): kind for kind in kinds}

    def start(self) -> None:
        if self.context.live and not self.live:
            self._pace.speed = self.settings.speed or 1.0

    def resume(self, last: Message) -> None:
        self._last = last
        if not self.live:  # like a camera, it has gone on meanwhile
            gap = time.monotonic() - self.context.vitals[self.context.name].last_output
            self.source.start = last.time + max(gap, 0.5 / self.source.rate)

    def run(self, port: Port) -> None:
        if self.live:
            self._reopen(port)
        source, offset, lossless = self.source, 0, LosslessEncoder()
        source.keep_packets, source.keep_numbers = len(self.topics_out()) > 1, True
        with source:
            for frame in source.frames(port.allocate):
                self.waiting = source.problem
                if frame is None:
                    port.idle()
                    continue
                if self._last and frame.index == 0:
                    missed = round((frame.time - self._last.time) * source.rate)
                    offset = self._last.index + max(missed, 1)
                while not (self.live or self._pace.due(frame.time, self, port)):
                    pass
                if source.keep_packets:  # first, so that no frame is used but not recorded
                    packets = source.packets or lossless.encode(frame)
                    port.send(replace(packets, index=frame.index + offset))
                port.send(replace(frame, index=frame.index + offset))

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if name in Pace.COMMANDS and not self.live:
            self._pace.obey(name, arguments)
        elif name != "state":
            return super().command(name, arguments)
        return self._pace.state(self.source.origin, self.source.duration, seekable=False)

    def _open(self) -> Source:
        return open_source(self.settings.source, **asdict(self.settings.options))

    def _reopen(self, port: Port) -> None:
        """The camera answered the supervisor, so it is tried for ever, and commands are heard."""
        with ThreadPoolExecutor(1) as opener:
            for attempt in itertools.count():
                opening = opener.submit(self._open)
                while not wait([opening], 0.1).done:
                    port.idle()
                try:
                    source = opening.result()
                    break
                except InputError as error:
                    self.waiting = str(error).removeprefix(f"{self.source.description}: ")
                again = time.monotonic() + back_off(attempt)
                while (left := again - time.monotonic()) > 0:
                    port.idle(left)
        source.match(self.source)
        self.source = source
