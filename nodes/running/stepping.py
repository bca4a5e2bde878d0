"""The loop of a `Node`: one step for each message of its driving topic."""

import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Node
from kinopsis.nodes.running.runner import Input, Runner, log
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.publisher import STALL_SECONDS
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.odometry import Features


@dataclass
class _Side:
    """A topic that is read beside the driving one."""

    kind: type[Message]
    source: Input
    awaited: bool
    reached: int = -1
    unopened: deque[wire.Envelope] = field(default_factory=lambda: deque(maxlen=256))


class NodeRunner(Runner[Node[Any]]):
    def connect(self) -> None:
        node, topic = self.node, self.context.topic
        self._driver = self.subscribe(topic(node.driver), node.live_mode, node.live_mode == "every")
        self._sides = [
            _Side(kind, self.subscribe(topic(kind), "every"), topic(kind) in self.wiring.awaited)
            for kind in node.reads
        ]
        self._size: tuple[int, int] | None = None
        self._recent: deque[Message] = deque(maxlen=2)

    def loop(self) -> None:
        if self.wiring.script:
            self._follow(self.wiring.script())
        while envelope := self._next(self._driver):
            message = None if self.wiring.script else self._driver.open(envelope)
            if message is None:
                self._publish_blanks(envelope, set(), None)
                continue
            for side in self._sides:
                self._advance(side, message.index)
            self._step(message, envelope, self.context.life)
            del message  # frees the lease while we wait

    def _step(self, message: Message, envelope: wire.Envelope, life: int) -> None:
        began = time.monotonic()
        self._check_size(message)
        used = {self.context.topic(kind): seen.index for kind, seen in self.node.inputs.items()}
        step: wire.Step | None = wire.Step(life, self.resumed, used, self.commands)
        self.commands, self.resumed = [], None
        published = set()
        try:
            for output in self.node.step(message) or ():
                topic = self.topic_of(output)
                first = topic == self.first_topic
                self.publish(output, topic, envelope.captured, step if first else None)
                published.add(topic)
                if first and self.wiring.script:
                    self._recent.append(output)
        except InputError as error:
            if not self.context.live:
                raise
            self.refuse(error)
        self._publish_blanks(envelope, published, step)
        self.count_step(message.index, envelope.captured, began)

    def _publish_blanks(
        self, envelope: wire.Envelope, published: set[str], step: wire.Step | None
    ) -> None:
        for topic, publisher in self.publishers.items():
            first = topic == self.first_topic
            if topic not in published and (first or topic in self.wiring.awaited):
                publisher.publish_blank(envelope.index, envelope.captured, step if first else None)

    def _check_size(self, message: Message) -> None:
        """The supervisor cannot do this where frames come from a user's program."""
        if self._size is None and isinstance(message, Frame | Features):
            if isinstance(message, Features):
                self._size = message.size
            else:
                self._size = message.image.shape[1], message.image.shape[0]
            if not self.wiring.checked:
                self.node.check(self._size)

    def _next(self, source: Input, patience: float = math.inf) -> wire.Envelope | None:
        """Wait for an envelope. None means that the topic has ended."""
        complain_at = time.monotonic() + patience
        while not source.ended:
            if self.poll([source]) and (envelope := source.receive()):
                return envelope
            if time.monotonic() > complain_at:
                log.warning("%s is waiting for a message on %s", self.context.name, source.topic)
                complain_at = math.inf
        return None

    def _advance(self, side: _Side, index: int) -> None:
        """Make a topic's newest message at or before a frame the node's input."""
        while not side.awaited or side.reached < index:
            if side.awaited:
                envelope = self._next(side.source, STALL_SECONDS)
            else:
                envelope = side.source.receive()
            if envelope is None:
                break
            side.reached = envelope.index
            if envelope.body != wire.NOTHING:
                side.unopened.append(envelope)
        usable = [place for place, each in enumerate(side.unopened) if each.index <= index]
        if usable:
            newest = [side.unopened.popleft() for _ in range(usable[-1] + 1)][-1]
            if (message := side.source.open(newest)) is not None:
                self.node.inputs[side.kind] = message
        elif not side.awaited and index % 32 == 0:
            side.source.mend()

    def _follow(self, script: Iterable[tuple[int, wire.Step]]) -> None:
        """Repeat a recorded run's steps, with its skips, inputs, commands and restarts."""
        life = 0
        envelope = self._next(self._driver)
        for index, step in script:
            while envelope and envelope.index < index:
                envelope = self._next(self._driver)
            if envelope is None:
                return
            message = self._driver.open(envelope) if envelope.index == index else None
            if message is None:
                log.warning("%s: the recording lacks frame %d", self.context.name, index)
                continue
            if step.life != life:
                life = step.life
                self._restart(step.resumed)
            for command in step.commands:
                self.node.command(command.name, command.arguments)
            self.commands = list(step.commands)
            for side in self._sides:
                if side.source.topic in step.inputs:
                    self._advance(side, step.inputs[side.source.topic])
            self._step(message, envelope, life)

    def _restart(self, resumed: int | None) -> None:
        assert self.wiring.rebuild
        self.node = self.wiring.rebuild()
        self._size = None
        self.node.start()
        for last in self._recent:
            if last.index == resumed:
                self.node.resume(last)
                self.resumed = resumed
