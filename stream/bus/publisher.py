"""The sending end of a topic."""

import logging
import math
import secrets
import time as clock
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from types import TracebackType
from typing import Self

import msgspec
import numpy as np
import zmq

from kinopsis.core.arrays import Image, checked_image
from kinopsis.core.errors import InputError
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.folder import BusFolder, check_name
from kinopsis.stream.bus.ring import RingWriter
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import message_type

REDIAL_MS = 20  # how often a subscriber tries a topic that is not there yet
STALL_SECONDS = 5.0

_SETTLE_SECONDS = 4 * REDIAL_MS / 1000
_WINDOW = 64  # how far a lossless reader may fall behind
_FRAME_WINDOW = 16

_log = logging.getLogger("kinopsis")


@dataclass(frozen=True, kw_only=True)
class Encoded(Message):
    """Somebody else's message, passed on unread."""

    body: msgspec.Raw
    body_version: int

    @classmethod
    def of(cls, envelope: wire.Envelope) -> "Encoded":
        head = wire.decode(envelope.body, Message)
        return cls(
            index=head.index, time=head.time, body=envelope.body, body_version=envelope.version
        )


class Publisher:
    """Publishes one topic of the pipeline called `name`.

    It waits only for the readers named in `wait_for`, which get every message. While they hold it
    up, it calls `on_wait` ten times a second.
    """

    def __init__(
        self,
        topic: str,
        name: str = "default",
        wait_for: Iterable[str] = (),
        on_wait: Callable[[], None] = lambda: None,
    ) -> None:
        self.topic = check_name(topic, "topic")
        self._folder = BusFolder(name)
        address = self._folder.address(topic)
        self._claim = self._folder.claim(topic, f"{topic!r} already has a publisher in {name!r}")
        # A context of its own: ending it is the only way to wait for the last messages to leave.
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        self._socket.linger = 500
        self._socket.maxmsgsize = 4096
        self._socket.bind(address)
        self._settled = clock.monotonic() + _SETTLE_SECONDS
        self._sender = secrets.randbits(53)
        self._kind = message_type(topic)
        self._on_wait = on_wait
        self._finished: dict[str, int | None] = dict.fromkeys(wait_for)  # None until it joins
        self._window = _WINDOW
        self._count = 0
        self._last = wire.Envelope(topic, 1, self._sender, 0, -1, 0.0, wire.NOTHING, wire.NOTHING)
        self._ring: RingWriter | None = None
        self._reserved: tuple[int, Image] | None = None

    def send(self, image: Image | Message, time: float | None = None) -> None:
        """Publish an image captured at `time` (by default now), or a whole message."""
        if isinstance(image, Message):
            self.publish(image)
        else:
            when = clock.monotonic() if time is None else float(time)
            self.publish(Frame(index=self._last.index + 1, time=when, image=image))

    def reserve(self, shape: tuple[int, ...]) -> Image:
        """An array in shared memory. Fill it and pass it to `send`, which then copies nothing."""
        ring = self._ring_for(tuple(shape))
        if self._reserved is None:
            self._wait_for_room()
            unread = max((self._count - (done or 0) for done in self._finished.values()), default=0)
            self._reserved = ring.reserve(max(self._last.sequence + 1 - max(unread, 2), 1))
        return self._reserved[1] if self._reserved else np.empty(shape, np.uint8)

    def publish(
        self,
        message: Message,
        captured: float | None = None,
        step: wire.Step | None = None,
        keep: Callable[[bytes], None] | None = None,
    ) -> None:
        """Send a message with its provenance. `keep` gets its encoded body before any reader."""
        if self._kind is not None and not isinstance(message, (self._kind, Encoded)):
            raise InputError(f"{self.topic!r} takes {self._kind.__name__} messages")
        Message.check(message)  # the rest is checked by each reader
        self._wait_for_room()
        if captured is None:
            captured = clock.monotonic()
        sequence = self._last.sequence + 1
        content: object = message
        version = message.version
        if isinstance(message, Frame):
            content = self._store(message, sequence)
        elif isinstance(message, Encoded):
            content, version = message.body, message.body_version
        body = msgspec.Raw(wire.encode(content))
        if len(body) > message.most_bytes - 65536:
            raise InputError(f"a message on {self.topic!r} is past {message.most_bytes >> 20} MB")
        self._last = wire.Envelope(
            self.topic,
            version,
            self._sender,
            sequence,
            message.index,
            captured,
            _encoded(step),
            body,
        )
        if content is None:
            return
        if keep:
            keep(bytes(body))
        self._transmit(data := wire.encode(self._last))
        if self._ring:
            self._ring.announce(data)

    def publish_blank(self, index: int, captured: float, step: wire.Step | None = None) -> None:
        """Tell readers that wait for this frame that it brought no message."""
        self._wait_for_room()
        blank = msgspec.structs.replace(
            self._last, index=index, captured=captured, step=_encoded(step), body=wire.NOTHING
        )
        self._transmit(wire.BLANK + wire.encode(blank))

    def close(self, end: bool = True) -> None:
        """Remove the sockets. With `end` subscribers' loops finish; without, they wait."""
        if self._socket.closed:
            return
        try:
            if end:
                self._send_end()
        finally:
            self._socket.close()
            self._context.term()
            if self._ring:
                self._ring.close()
            self._ring = self._reserved = None
            self._claim.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if kind is not None:
            self._finished.clear()  # Ctrl-C must not wait for a stalled reader again
        self.close()

    def _ring_for(self, shape: tuple[int, ...]) -> RingWriter:
        if self._ring is None:
            self._ring = RingWriter(self._folder.file(self.topic, "pixels"), self._sender, shape)
            self._window = min(_FRAME_WINDOW, self._ring.depth)
        if shape != self._ring.shape:
            raise InputError(f"frames on {self.topic!r} are {self._ring.shape}, not {shape}")
        return self._ring

    def _store(self, frame: Frame, sequence: int) -> wire.Notice | None:
        """Put the pixels in the ring. If readers lease every slot, the frame is dropped."""
        image = frame.image
        if self._reserved is None or image is not self._reserved[1]:
            image = checked_image(image)
            np.copyto(self.reserve(image.shape), image)
        if self._reserved is None or self._ring is None:
            return None
        (slot, pixels), self._reserved = self._reserved, None
        pixels.setflags(write=False)
        self._ring.commit(slot, sequence)
        return wire.Notice(frame.index, frame.time, pixels.shape, slot)

    def _transmit(self, data: bytes) -> None:
        if not self._count:
            self._wait_until_read(0)
            clock.sleep(max(self._settled - clock.monotonic(), 0))  # earlier subscribers redial
        self._socket.send(data)
        self._count += 1
        if self._count % 256 == 0:
            self._read_upstream()  # or subscriptions would pile up unread

    def _send_end(self) -> None:
        last = self._last
        ending = msgspec.structs.replace(
            last, step=wire.NOTHING, body=wire.NOTHING, end=True, last=last.body
        )
        self._transmit(data := wire.encode(ending))
        self._wait_until_read(self._count)
        if self._kind is Frame:  # for direct readers that have lost their line
            self._socket.send(wire.BLANK + data)
        if self._ring:
            self._ring.announce(data)
            clock.sleep(_SETTLE_SECONDS)  # a reader of the first frame has yet to ask for the ring

    def _wait_for_room(self) -> None:
        if self._finished:
            self._wait_until_read(self._count - self._window + 1)

    def _wait_until_read(self, count: int) -> None:
        complain_at = clock.monotonic() + STALL_SECONDS
        while self._late(count):
            heard = self._socket.poll(100)
            self._read_upstream()
            if not heard and (late := self._late(count)):
                self._on_wait()
                if clock.monotonic() > complain_at:
                    _log.warning("%s is waiting for %s to read it", self.topic, ", ".join(late))
                    complain_at = math.inf

    def _late(self, count: int) -> list[str]:
        return [name for name, done in self._finished.items() if done is None or done < count]

    def _read_upstream(self) -> None:
        while self._socket.get(zmq.EVENTS) & zmq.POLLIN.value:  # type: ignore[operator]
            data = self._socket.recv()
            if data[:1] == wire.RECEIPT:
                with suppress(InputError):
                    receipt = wire.decode(data[1:], wire.Receipt)
                    if receipt.sender == self._sender and receipt.reader in self._finished:
                        self._finished[receipt.reader] = receipt.count
            elif data[1:2] == wire.READER:
                reader = data[2:].decode(errors="replace")
                if reader in self._finished and data[0] == 1:
                    self._finished[reader] = 0
                else:
                    self._finished.pop(reader, None)  # it has left


def _encoded(step: wire.Step | None) -> msgspec.Raw:
    return wire.NOTHING if step is None else msgspec.Raw(wire.encode(step))
