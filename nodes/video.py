"""Writes the annotated video, a file for each camera. Each frame waits for its own results."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Settings, Sink, Topics
from kinopsis.stream.annotation import DRAWN, annotated
from kinopsis.stream.bus.wire import Envelope
from kinopsis.stream.files import check_not_input, check_writable
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import camera_of
from kinopsis.stream.video_writer import VideoWriter

_LIVE_BACKLOG = 60  # frames that may wait for a node that is slow or down


class VideoSettings(Settings):
    path: Path  # the camera `front` gets PATH-front.mp4


class VideoNode(Sink[VideoSettings]):
    def topics_in(self) -> Topics:
        cameras = self._paths()
        return {
            topic: kind
            for topic, kind in self.context.topics.items()
            if kind in (Frame, *DRAWN) and camera_of(topic) in cameras
        }

    def check_context(self) -> None:
        if self.settings.path.suffix.lower() != ".mp4":
            raise InputError(f"{self.settings.path}: a video's name must end in .mp4")
        tables = self.context.settings["nodes"].values()
        sources = [table["source"] for table in tables if isinstance(table.get("source"), str)]
        for path in self._paths().values():
            check_not_input([path], map(Path, sources))
            check_writable(path, self.context.settings["overwrite"])

    def start(self) -> None:
        self._reels: dict[str, _Reel] = {}
        for camera, path in self._paths().items():
            if self.context.life:
                path = path.with_stem(f"{path.stem}-after-restart-{self.context.life}")
            if self.context.settings["overwrite"]:
                path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            topics = [topic for topic in self.topics_in() if camera_of(topic) == camera]
            self._reels[camera] = _Reel(path, topics, self.context.live)

    def take(self, topic: str, message: Message | None, envelope: Envelope) -> None:
        self._reels[camera_of(topic)].take(topic, envelope.index, message)

    def finish(self) -> Iterable[Message]:
        for reel in self._reels.values():
            reel.close()
        return ()

    def _paths(self) -> dict[str, Path]:
        path, topics = self.settings.path, self.context.topics
        cameras = [camera_of(topic) for topic, kind in topics.items() if kind is Frame]
        return {each: path.with_stem(f"{path.stem}-{each}") if each else path for each in cameras}


class _Reel:
    def __init__(self, path: Path, topics: list[str], live: bool) -> None:
        self._writer, self._live = VideoWriter(path, quality=23), live
        self._reached = dict.fromkeys(topics, -1)
        self._frames: deque[Frame] = deque()
        self._results: dict[int, list[Message]] = {}

    def take(self, topic: str, index: int, message: Message | None) -> None:
        self._reached[topic] = index
        if isinstance(message, Frame):
            self._frames.append(message)
        elif message:
            self._results.setdefault(index, []).append(message)
        complete = min(self._reached.values())
        while self._frames and (
            self._frames[0].index <= complete or (self._live and len(self._frames) > _LIVE_BACKLOG)
        ):
            self._write_oldest()

    def close(self) -> None:
        with self._writer:
            while self._frames:
                self._write_oldest()

    def _write_oldest(self) -> None:
        frame = self._frames.popleft()
        self._writer.write(annotated(frame.image, self._results.get(frame.index, ())), frame.time)
        self._results = {i: found for i, found in self._results.items() if i > frame.index}
