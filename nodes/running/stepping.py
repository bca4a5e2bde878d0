"""The loop of a `Node`: one step for each message of its driving topic."""

import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Node
from kinopsis.nodes.running.runner import Input, Runner, log
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.publisher import STALL_SECONDS
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.odometry import Features

_Place = tuple[int, int]  # a message's index, and how many with that index came before it
_ANY_REPEAT = 2**62
_NO_STEP = 2**62, wire.Step()


@dataclass
class _Side:
    """A topic that is read beside the driving one."""

    kind: type[Message]
    source: Input
    awaited: bool
    reached: _Place = (-1, 0)
    used: _Place | None = None
    unopened: deque[tuple[_Place, wire.Envelope]] = field(default_factory=lambda: deque(maxlen=256))


class NodeRunner(Runner[Node[Any]]):
    def connect(self) -> None:
        node, topic = self.node, self.context.topic
        self._driver = self.subscribe(topic(node.driver), node.live_mode, node.live_mode == "every")
        self._sides = [
            _Side(kind, self.subscribe(topic(kind), "every"), topic(kind) in self.wiring.awaited)
            for kind in node.reads
        ]
        self._size: tuple[int, int] | None = None

    def loop(self) -> None:
        if self.wiring.script:
            self._follow(iter(self.wiring.script()))
        told = iter(self.wiring.commands() if self.wiring.commands else ())
        telling = next(told, None)
        while envelope := self._next(self._driver):
            message = self._driver.open(envelope)
            if message is None:
                self._publish_blanks(envelope, set(), None)
                continue
            while telling and telling[0] <= message.index:
                if self.vitals.frames or telling[0] == message.index:  # not from before the start
                    self._obey_again(telling[1])
                telling = next(told, None)
            for side in self._sides:
                self._receive(side, (message.index, 0))
                self._use(side, (message.index, _ANY_REPEAT))
            self._step(message, envelope, self.context.life)
            del message  # frees the lease while we wait

    def _step(self, message: Message, envelope: wire.Envelope, life: int) -> None:
        began = time.monotonic()
        self._check_size(message)
        used = {side.source.topic: side.used for side in self._sides if side.used}
        inputs = {topic: index for topic, (index, _) in used.items()}
        repeats = {topic: repeat for topic, (_, repeat) in used.items() if repeat}
        step = wire.Step(life, self.resumed, inputs, self.commands, repeats)
        self.commands, self.resumed = [], b""
        published = set()
        try:
            for output in self.node.step(message) or ():
                topic = self.topic_of(output)
                first = topic == self.first_topic
                self.publish(output, topic, envelope.captured, step if first else None)
                published.add(topic)
        except InputError as error:
            if not (self.context.live or self.wiring.script):
                raise
            self.refuse(error)
        except Exception:
            # Published, so that a recording knows the step that failed, and can repeat it.
            self._publish_blanks(envelope, published, step)
            raise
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

    def _receive(self, side: _Side, place: _Place) -> None:
        """Take what has come on a topic; if it is awaited, up to this place."""
        while not side.awaited or side.reached < place:
            if side.awaited:
                envelope = self._next(side.source, STALL_SECONDS)
            else:
                envelope = side.source.receive()
            if envelope is None:
                break
            index, repeat = side.reached
            side.reached = envelope.index, repeat + 1 if envelope.index == index else 0
            if envelope.body != wire.NOTHING:
                side.unopened.append((side.reached, envelope))

    def _use(self, side: _Side, limit: _Place) -> None:
        """Make a topic's newest message at or before a place the node's input."""
        usable = [count for count, (place, _) in enumerate(side.unopened, 1) if place <= limit]
        if usable:
            place, newest = [side.unopened.popleft() for _ in range(usable[-1])][-1]
            if (message := side.source.open(newest)) is not None:
                self.node.inputs[side.kind], side.used = message, place
        elif not side.awaited and limit[0] % 32 == 0:
            side.source.mend()

    def _follow(self, script: Iterator[tuple[int, wire.Step]]) -> None:
        """Repeat a recorded run's steps, with its skips, inputs, commands and restarts."""
        life, stepped = 0, -1
        index, step = next(script, _NO_STEP)
        while envelope := self._next(self._driver):
            while index < envelope.index:
                if index > stepped:
                    log.warning("%s: the recording lacks frame %d", self.context.name, index)
                index, step = next(script, _NO_STEP)
            if step.life != life and step is not _NO_STEP[1]:
                life = step.life
                self._restart(step.resumed)
            # Other topics are read even while frames are skipped, or their publishers would stall.
            for side in self._sides:
                topic = side.source.topic
                used = step.inputs.get(topic, -1), step.repeats.get(topic, 0)
                self._receive(side, used if used[0] == envelope.index else (envelope.index, 0))
                self._use(side, used)
            message = self._driver.open(envelope) if envelope.index == index else None
            if message is None:
                if envelope.index == index:
                    log.warning("%s: the recording lacks frame %d", self.context.name, index)
                self._skip(envelope, step.resumed if envelope.index > stepped else b"")
                continue
            for command in step.commands:
                self._obey_again(command)
            stepped, (index, step) = index, next(script, _NO_STEP)
            try:
                self._step(message, envelope, life)
            except Exception:
                if step.life == life and step is not _NO_STEP[1]:
                    raise  # the recorded node went on from here
                log.exception("%s fails at frame %d, where it died", self.context.name, stepped)
            del message

    def _skip(self, envelope: wire.Envelope, saved: bytes) -> None:
        """A message that was saved but not recorded may still have reached another node."""
        published = set()
        if saved and (last := self.restored(saved)).index == envelope.index:
            published.add(self.topic_of(last))
            self.publish(last, captured=envelope.captured, step=wire.Step(unsent=True))
        self._publish_blanks(envelope, published, None)

    def _obey_again(self, command: wire.Command) -> None:
        try:
            self.node.command(command.name, command.arguments)
            self.commands.append(command)
        except InputError as error:
            log.warning("%s refuses the recorded %r: %s", self.context.name, command.name, error)

    def _restart(self, saved: bytes) -> None:
        assert self.wiring.rebuild
        self.node = self.wiring.rebuild()
        self._size = None
        for side in self._sides:
            side.used = None
        self.node.start()
        if saved:
            self.resume(saved)
