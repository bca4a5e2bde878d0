"""What the loops of all nodes share: publishing, commands, signs of life and stopping."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import zmq

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Component
from kinopsis.nodes.vitals import Order, Phase
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.commands import CommandServer
from kinopsis.stream.bus.publisher import Publisher
from kinopsis.stream.bus.queued import QueuedSubscriber
from kinopsis.stream.bus.subscriber import Mode, Subscriber
from kinopsis.stream.messages.base import Frame, Message

POLL_SECONDS = 0.1

Input = Subscriber | QueuedSubscriber
Shape = TypeVar("Shape", bound=Component[Any])

log = logging.getLogger("kinopsis")


@dataclass(frozen=True)
class Wiring:
    """What the pipeline tells a runner."""

    readers: Mapping[str, list[str]] = field(default_factory=dict)  # lossless ones, by topic
    lossless: frozenset[str] = frozenset()  # inputs whose publisher waits for this node
    awaited: frozenset[str] = frozenset()  # topics on which somebody waits for each frame
    upstream: frozenset[str] = frozenset()  # inputs whose end this node waits for
    checked: bool = False  # whether the node has been told the size of its frames
    # To repeat a recorded run: each step's driving index and record, and a way to restart.
    script: Callable[[], Iterable[tuple[int, wire.Step]]] | None = None
    rebuild: Callable[[], Any] | None = None
    commands: Callable[[], Iterable[tuple[int, wire.Command]]] | None = None  # or only these


class Stopped(BaseException):
    """The supervisor has told this node to stop."""


class Runner(Generic[Shape]):
    def __init__(self, node: Shape, wiring: Wiring) -> None:
        self.node = node
        self.context = node.context
        self.wiring = wiring
        self.vitals = node.context.vitals[node.context.name]
        self.publishers: dict[str, Publisher] = {}
        self.commands: list[wire.Command] = []  # obeyed since the last step
        self.resumed = b""
        self._inputs: list[Input] = []
        self._opened = ExitStack()
        self._earlier = self.vitals.cpu, self.vitals.dropped, self.vitals.refused
        self._missed = self._refusals = 0
        self._reason: str | None = None
        self._restarted = self.vitals.frames > 0
        self._resumes = type(node).resume is not Component.resume
        self.first_topic = next(iter(node.topics_out()), None)
        self._topics = {kind: topic for topic, kind in reversed(node.topics_out().items())}

    def run(self) -> None:
        with self._opened:
            self._open()
            try:
                with suppress(Stopped):
                    self.loop()
            except BaseException:
                self.rescue()
                raise
            self.vitals.phase = Phase.FINISHING
            with suppress(Stopped):
                for message in self.node.finish():
                    self.publish(message)
            for publisher in self.publishers.values():
                with suppress(Stopped):
                    publisher.close()
            self.beat()

    def loop(self) -> None:
        raise NotImplementedError

    def connect(self) -> None:
        """Subscribe to the inputs."""

    def rescue(self) -> None:
        """Save what can be saved after an error."""

    def subscribe(self, topic: str, mode: Mode, queued: bool = False) -> Input:
        pipeline = self.context.pipeline
        if topic in self.wiring.lossless:
            source: Input = Subscriber(topic, pipeline, "every", self.context.name)
        elif queued:
            source = QueuedSubscriber(topic, pipeline)
        else:
            source = Subscriber(topic, pipeline, mode)
        self._opened.callback(source.close)
        self._inputs.append(source)
        return source

    def poll(self, sources: Iterable[Input], seconds: float = POLL_SECONDS) -> list[Input]:
        """Wait for input, obeying commands meanwhile. Returns the sources that have some."""
        draining = self.vitals.order == Order.DRAIN
        waited = {source.pollable: source for source in sources}
        ready = self.wait(waited, seconds)
        if not ready and seconds:
            if draining:
                raise Stopped
            for source in waited.values():
                source.mend()
        return [waited[socket] for socket in ready if socket in waited]

    def wait(self, sockets: Iterable[Any], seconds: float) -> list[Any]:
        self._check_in()
        watched = [(socket, 1) for socket in (self._server.pollable, *sockets)]
        ready: list[Any] = [socket for socket, _ in zmq.zmq_poll(watched, int(1000 * seconds))]
        if self._server.pollable in ready:
            self._server.serve(self._obey)
        return ready

    def open_topic(self, topic: str) -> None:
        readers = self.wiring.readers.get(topic, ())
        self.publishers[topic] = Publisher(topic, self.context.pipeline, readers, self._check_in)
        self._opened.callback(self.publishers[topic].close, end=False)

    def topic_of(self, message: Message) -> str:
        if type(message) not in self._topics:
            raise TypeError(f"{type(message).__name__} is not among what this node `publishes`")
        return self._topics[type(message)]

    def publish(
        self,
        message: Message,
        topic: str | None = None,
        captured: float | None = None,
        step: wire.Step | None = None,
    ) -> None:
        topic = topic or self.topic_of(message)
        keep = self.vitals.save if self._resumes and topic == self.first_topic else None
        self.publishers[topic].publish(message, captured, step, keep)

    def restored(self, saved: bytes) -> Message:
        kind = next(iter(self.node.topics_out().values()))
        return wire.decode(saved, Message if kind is Frame else kind)

    def resume(self, saved: bytes) -> None:
        self.node.resume(self.restored(saved))
        self.resumed = saved

    def count_step(self, index: int, captured: float, began: float) -> None:
        vitals, now = self.vitals, time.monotonic()
        if self._restarted:
            self._restarted = False
            self._missed = max(index - vitals.index - 1, 0)
            vitals.gap = now - vitals.last_output
        vitals.frames += 1
        vitals.index = index
        vitals.last_output = now
        vitals.longest_step = max(vitals.longest_step, now - began)
        vitals.count_latency(now - captured)

    def refuse(self, error: InputError) -> None:
        if not self._refusals:
            log.warning("%s is refusing a message: %s", self.context.name, error)
        self._refusals += 1

    def beat(self) -> None:
        vitals, (cpu, dropped, refused) = self.vitals, self._earlier
        vitals.beats += 1
        vitals.cpu = cpu + time.process_time()
        vitals.dropped = dropped + self._missed + sum(each.dropped for each in self._inputs)
        vitals.refused = refused + self._refusals + sum(each.refused for each in self._inputs)
        if self.node.waiting != self._reason:
            self._reason = self.node.waiting
            vitals.write("reason", self._reason)

    def _open(self) -> None:
        self._server = CommandServer(self.context.name, self.context.pipeline)
        self._opened.callback(self._server.close)
        for topic in self.node.topics_out():
            self.open_topic(topic)
        self.connect()
        self.node.start()
        if saved := self.vitals.last_saved():
            self.resume(saved)
        self.vitals.phase = Phase.RUNNING

    def _check_in(self) -> None:
        self.beat()
        if self.vitals.order == Order.STOP:
            raise Stopped

    def _obey(self, command: wire.Command) -> Any:
        if self.wiring.script:
            raise InputError("this run follows its recording, and takes no commands")
        reply = self.node.command(command.name, command.arguments)
        self.commands.append(command)
        return reply
