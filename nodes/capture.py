"""Frames from a camera or a file, decoded straight into shared memory."""

import math
import os
import re
import time
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

from pydantic import ValidationInfo, field_serializer, field_validator

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Port, Producer, Settings
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.sources.base import Source
from kinopsis.stream.sources.opening import open_source
from kinopsis.stream.sources.options import SourceOptions

_MAX_LATENESS = 0.25  # seconds; beyond it a paced file slips instead of rushing to catch up


class CaptureSettings(Settings):
    source: str
    start: float | None = None
    end: float | None = None
    size: tuple[int, int] | None = None
    rate: float | None = None
    topic: str | None = None
    timeout: float = 5.0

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
        return re.sub(r"://.*@", "://", source)

    @property
    def options(self) -> SourceOptions:
        return SourceOptions(
            **{each.name: getattr(self, each.name) for each in fields(SourceOptions)}
        )


class CaptureNode(Producer[CaptureSettings]):
    """A file takes the commands `pause`, `play`, `step` and `speed`."""

    publishes = (Frame,)

    def __init__(self, settings: CaptureSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        with self._open() as self.source:
            self.live, self.size, self.count = self.source.live, self.source.size, self.source.count
            self.calibration = self.source.calibration
        self._last: Message | None = None  # published before a restart
        self._steps = math.inf  # frames that may go out before pausing
        self._speed: float | None = None  # None: as fast as the readers allow
        self._anchor: tuple[float, float] | None = None  # a frame's time, and when it was due

    def start(self) -> None:
        if self.live:
            self.source = self._open()
            if self.source.size != self.size:
                raise InputError(f"{self.source.description}: its frames have changed size")
        elif self.context.live:
            self._speed = 1.0

    def resume(self, last: Message) -> None:
        self._last = last
        if not self.live:  # like a camera, it has gone on meanwhile
            gap = time.monotonic() - self.context.vitals[self.context.name].last_output
            self.source.start = last.time + max(gap, 0.5 / self.source.rate)

    def run(self, port: Port) -> None:
        offset = 0
        with self.source:
            for frame in self.source.frames(port.allocate):
                self.waiting = self.source.problem
                if frame is None:
                    port.idle()
                    continue
                if self._last and frame.index == 0:
                    missed = round((frame.time - self._last.time) * self.source.rate)
                    offset = self._last.index + max(missed, 1)
                self._wait_until_due(frame.time, port)
                port.send(replace(frame, index=frame.index + offset) if offset else frame)

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if self.live or name not in ("pause", "play", "step", "speed"):
            return super().command(name, arguments)
        if name == "speed":
            speed = arguments["speed"]
            if speed is not None and not 0 < speed < math.inf:
                raise InputError(f"the speed must be more than 0, not {speed}")
            self._speed = speed
        else:
            self._steps = {"pause": 0, "play": math.inf, "step": 1}[name]
        self._anchor = None
        return None

    def _open(self) -> Source:
        return open_source(self.settings.source, **asdict(self.settings.options))

    def _wait_until_due(self, frame_time: float, port: Port) -> None:
        while (delay := self._delay(frame_time)) > 0:
            self.waiting = "" if self._steps else "paused"
            port.idle(delay)
        self.waiting = ""
        self._steps -= 1

    def _delay(self, frame_time: float) -> float:
        if not self._steps:
            return math.inf
        if self._speed is None:
            return 0.0
        now = time.monotonic()
        if self._anchor:
            delay = self._anchor[1] + (frame_time - self._anchor[0]) / self._speed - now
            if delay > -_MAX_LATENESS:
                return delay
        self._anchor = frame_time, now
        return 0.0
