"""Publishes the topics of a recording, as they were stored."""

import heapq
import math
import os
import select
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Port, Producer, Settings, Topics
from kinopsis.nodes.pace import Pace
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import with_camera
from kinopsis.stream.recording.reader import Recording
from kinopsis.stream.sources.base import Source
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.recorded import open_recorded


class ReplaySettings(Settings):
    path: Path
    topics: tuple[str, ...] = ()  # by default, all
    speed: float | None = Field(None, gt=0)  # by default 1 if the run is live, else no limit
    start: float | None = None  # seconds after the first frame
    end: float | None = None
    loop: bool = False
    paused: bool = False
    keyboard: bool = False  # step for each line of standard input


class ReplayNode(Producer[ReplaySettings]):
    """Takes the commands of `Pace`, `seek` with a `time` on the frames' clock, and `state`."""

    def __init__(self, settings: ReplaySettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._recording = recording = Recording(settings.path)
        cameras = {with_camera(name, Frame.topic): name for name in recording.cameras()}
        stored = [*cameras, *recording.topics("messages")]
        if missing := set(settings.topics) - set(stored):
            raise InputError(
                f"{settings.path}: it has {', '.join(stored)}; not {', '.join(missing)}"
            )
        if not stored:
            raise InputError(f"{settings.path}: there are no messages in it")
        chosen = [topic for topic in stored if topic in (settings.topics or stored)]
        self._topics = {t: Frame if t in cameras else recording.kind(t) for t in chosen}
        self._sources: dict[str, Source] = {
            topic: open_recorded(recording, SourceOptions(topic=topic))
            for topic in chosen
            if topic in cameras
        }
        for source in self._sources.values():
            source.keep_numbers = True
            self.size, self.count, self.calibration = source.size, source.count, source.calibration
        self._origin, self._last = recording.span()
        span = SourceOptions(start=settings.start, end=settings.end)
        self._start = self._origin + span.start if span.start else -math.inf
        self._end = self._origin + (span.end or math.inf)
        if self._start > self._last + 1e-6:
            raise InputError(f"{settings.path}: it ends after {self._last - self._origin:.3f} s")
        self._pace = Pace(settings.speed, settings.paused)
        self._seek: float | None = None
        self._lap = 0, 0.0  # what a loop has added to the frames' numbers and times
        # A node's own standard input is closed when it is forked.
        self._keys = os.dup(0) if settings.keyboard else None

    def topics_out(self) -> Topics:
        return self._topics

    def start(self) -> None:
        if self.context.live and self._pace.speed is None:
            self._pace.speed = 1.0

    def resume(self, last: Message) -> None:
        self._seek = last.time + 1e-5 if last.time < self._last else None

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if name == "seek":
            time = arguments.get("time")
            if not (isinstance(time, int | float) and math.isfinite(time)):
                raise InputError(f"seek takes a time in seconds, not {time!r}")
            self._seek = min(time, self._last)
        elif name in Pace.COMMANDS:
            self._pace.obey(name, arguments)
        elif name != "state":
            return super().command(name, arguments)
        return self._pace.state(self._origin, self._last - self._origin, seekable=True)

    def run(self, port: Port) -> None:
        while True:
            start, self._seek = self._start if self._seek is None else self._seek, None
            first, last = self._play(start, port)
            if self._seek is not None:
                self._pace.jump()
            elif self.settings.loop and first and last:
                # Numbers and times go on rising, so that no reader sees its clock set back.
                rate = min((source.rate for source in self._sources.values()), default=30.0)
                self._lap = (
                    self._lap[0] + last.index + 1 - first.index,
                    self._lap[1] + last.time + 1 / rate - first.time,
                )
                self._pace.rewind(last.time + 1 / rate - first.time)
            else:
                return

    def _play(self, start: float, port: Port) -> tuple[Message | None, Message | None]:
        """Publish up to the end or a seek. Returns the stamps of the first and last messages."""
        first = last = None
        paced = -math.inf
        with closing(self._merged(start)) as merged:
            for topic, message in merged:
                if message.time > paced:  # a frame's states go out with it, even when stepping
                    while self._seek is None and not self._pace.due(message.time, self, port):
                        self._read_keys()
                    paced = message.time
                if self._seek is not None:
                    break
                stamp = Message(index=message.index, time=message.time)
                first, last = (
                    first or stamp,
                    stamp if not last or stamp.index >= last.index else last,
                )
                if any(self._lap):
                    index, time = message.index + self._lap[0], message.time + self._lap[1]
                    message = replace(message, index=index, time=time)
                port.send(message, topic)
        return first, last

    def _merged(self, start: float) -> Generator[tuple[str, Message]]:
        def stored(topic: str) -> Iterator[tuple[str, Message]]:
            messages: Iterator[Message]
            if source := self._sources.get(topic):
                source.start, source.end = start, self._end
                messages = iter(source)
            else:
                messages = self._recording.messages(topic, start)
            for message in messages:
                if message.time >= self._end - 1e-6:
                    return
                yield topic, message

        yield from heapq.merge(*map(stored, self._topics), key=lambda pair: pair[1].time)

    def _read_keys(self) -> None:
        if self._keys is not None and select.select([self._keys], [], [], 0)[0]:
            typed = os.read(self._keys, 1)
            if typed == b"\n":
                self._pace.obey("step", {})
            elif not typed:  # Ctrl-D
                self._keys = None
                self._pace.obey("play", {})
