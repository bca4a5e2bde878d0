"""The loops of sinks and producers."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from kinopsis.core.arrays import Image
from kinopsis.nodes.base import Producer, Sink
from kinopsis.nodes.running.runner import POLL_SECONDS, Runner
from kinopsis.stream.bus import wire
from kinopsis.stream.messages.base import Frame, Message

# Waking costs more than a message does, so a sink lets them gather. It must be quick only for a
# file, which waits for it, and for frames, which would have to be copied.
_GATHER_SECONDS, _QUICK_GATHER_SECONDS = 0.1, 0.015


class SinkRunner(Runner[Sink[Any]]):
    def connect(self) -> None:
        self._sources = [
            self.subscribe(topic, "every", queued=kind is Frame)
            for topic, kind in self.node.topics_in().items()
        ]

    def loop(self) -> None:
        ticked = time.monotonic()
        quick = not self.context.live or Frame in self.node.topics_in().values()
        while sources := [source for source in self._sources if not source.ended]:
            # Topics from outside the pipeline may never end: those are only emptied.
            over = self.wiring.upstream and self.wiring.upstream.isdisjoint(
                source.topic for source in sources
            )
            if not (ready := self.poll(sources, 0.0)):
                if over:
                    return
                self.wait((), _QUICK_GATHER_SECONDS if quick else _GATHER_SECONDS)
                ready = self.poll(sources)
            for source in ready:
                began = time.monotonic()
                if envelope := source.receive():
                    if self.node.wants(source.topic):
                        self.node.take(source.topic, source.open(envelope), envelope)
                    if envelope.index > self.vitals.index:
                        self.count_step(envelope.index, envelope.captured, began)
            if time.monotonic() - ticked > POLL_SECONDS:
                ticked = time.monotonic()
                self.node.tick()

    def rescue(self) -> None:
        with suppress(Exception):
            list(self.node.finish())


class ProducerRunner(Runner[Producer[Any]]):
    """The `Port` of a producer."""

    def loop(self) -> None:
        self.node.run(self)

    def allocate(self, shape: tuple[int, ...]) -> Image:
        return self.publishers[self.context.topic(Frame)].reserve(shape)

    def send(
        self,
        message: Message,
        topic: str | None = None,
        captured: float | None = None,
        step: wire.Step | None = None,
    ) -> None:
        began = time.monotonic()
        topic = topic or self.topic_of(message)
        if topic not in self.publishers:
            self.open_topic(topic)
        self.publish(message, topic, captured, step)
        if topic == self.first_topic:
            self.count_step(message.index, began if captured is None else captured, began)
        self.idle()

    def end(self, topic: str) -> None:
        if publisher := self.publishers.pop(topic, None):
            publisher.close()

    def idle(self, seconds: float = 0.0, sockets: Iterable[Any] = ()) -> list[Any]:
        self.commands.clear()
        if 0 < seconds < 0.002:
            time.sleep(seconds)  # finer than a poll
        return self.wait(sockets, min(seconds, POLL_SECONDS) if seconds >= 0.002 else 0.0)
