"""Picks a camera's next frame to show, with the results of that very frame."""

import time
from collections import deque
from collections.abc import Container

from kinopsis.nodes.base import Topics
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.subscriber import Subscriber
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.labels import Labels
from kinopsis.stream.messages.odometry import Features, Pose
from kinopsis.stream.messages.tracks import Tracks

RESULTS = (Features, Tracks, Labels, Pose)

_KEPT = 64  # envelopes of each topic
_PATIENCE = 0.15  # seconds that a frame waits for its results; the ring keeps it a little longer


class _Recent:
    """A topic's last envelopes. Only those that are shown get decoded."""

    def __init__(self, topic: str, pipeline: str) -> None:
        self.source = Subscriber(topic, pipeline, "every")
        self.envelopes: deque[wire.Envelope] = deque(maxlen=_KEPT)

    def catch_up(self) -> dict[int, wire.Envelope]:
        while envelope := self.source.receive():
            if envelope.body != wire.NOTHING:
                self.envelopes.append(envelope)
        return {envelope.index: envelope for envelope in self.envelopes}


class Matcher:
    def __init__(self, pipeline: str, topics: Topics, shown_before: Container[str]) -> None:
        self.topic = next(topic for topic, kind in topics.items() if kind is Frame)
        self.shown = self.topic in shown_before
        self._frames = _Recent(self.topic, pipeline)
        self._results = [_Recent(name, pipeline) for name in topics if topics[name] in RESULTS]
        self._last: tuple[wire.Envelope, int] | None = None  # with its number of results

    def newest(self) -> tuple[Frame, list[Message]] | None:
        """The frame with the most results, and of those the newest; None if that is no news."""
        self._frames.catch_up()
        results = [(each.source, each.catch_up()) for each in self._results]
        results = [(source, found) for source, found in results if found]
        frames, now = self._frames.envelopes, time.monotonic()
        if not frames:
            return None
        while frames[0].captured < frames[-1].captured - _PATIENCE:
            frames.popleft()

        def count(frame: wire.Envelope) -> int:
            return sum(frame.index in found for _, found in results)

        best = max(reversed(frames), key=count)
        incomplete = count(best) < len(results) and now - frames[0].captured < _PATIENCE / 2
        if (best, count(best)) == self._last and len(frames) > 1:
            if now - frames[1].captured < _PATIENCE:
                return None
            frames.popleft()  # a node has stopped, or the source has paused on a frame it skipped
            return self.newest()
        if incomplete or (best, count(best)) == self._last:
            return None
        while frames[0] is not best:
            frames.popleft()
        self._last = best, count(best)
        if not isinstance(frame := self._frames.source.open(best), Frame):
            return None
        self.shown = True
        opened = (
            source.open(found[best.index]) for source, found in results if best.index in found
        )
        return frame, [message for message in opened if message]

    def close(self) -> None:
        for each in (self._frames, *self._results):
            each.source.close()
