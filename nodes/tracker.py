"""frames, and detections if asked -> tracks."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from kinopsis.core.arrays import Box
from kinopsis.core.errors import InputError
from kinopsis.core.tracking.multi import MAX_TARGETS, MultiTracker
from kinopsis.nodes.base import Node
from kinopsis.nodes.tracker_methods import Method, MethodSettings
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.tracks import Detections, Tracks

_DETECTOR_DELAY = 1.0  # seconds, at most


class TrackerSettings(MethodSettings):
    boxes: tuple[Box, ...] = Field((), max_length=MAX_TARGETS)  # targets in the first frame
    auto: bool = False  # follow whatever moves
    detections: bool = False  # follow the boxes on the `detections` topic


class TrackerNode(Node[TrackerSettings]):
    publishes = (Tracks,)

    def __init__(self, settings: TrackerSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self.reads = (Detections,) if settings.detections else ()
        memory = _DETECTOR_DELAY if settings.detections else 0.0
        self._method = Method(settings)
        self._targets = MultiTracker(self._method, auto=settings.auto, memory=memory, seed=seed)
        for box in settings.boxes:
            self._targets.add(box)
        self._detected = -1  # the frame of the last detections used

    def check(self, size: tuple[int, int]) -> None:
        self._method.check(size)
        self._targets.check(size)

    def step(self, message: Frame) -> Iterator[Tracks]:
        found = self.newest(Detections)
        if found and found.index != self._detected:
            self._detected = found.index
            tracks = self._targets.update(message.image, message.time, found.boxes, found.time)
        else:
            tracks = self._targets.update(message.image, message.time)
        self.waiting = "" if tracks else "no target yet"
        yield Tracks(
            index=message.index,
            time=message.time,
            tracks=tracks,
            portraits=self._targets.portraits,
            next_id=self._targets.next_id,
        )

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        match name, arguments:
            case "add", {"box": box}:
                return self._targets.add(box)
            case "remove", {"id": int(id)}:
                return self._targets.remove(id)
        raise InputError("the tracker's commands are 'add' with a box, and 'remove' with an id")

    def resume(self, last: Tracks) -> None:
        self._targets.resume(last.tracks, last.portraits, last.time, last.next_id)
