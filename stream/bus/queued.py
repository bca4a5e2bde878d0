"""A subscriber that keeps up while its owner is busy, because the ring will not wait for it."""

import logging
import socket
import threading
from collections import deque

from kinopsis.stream.bus import wire
from kinopsis.stream.bus.subscriber import Subscriber
from kinopsis.stream.messages.base import Frame, Message

QUEUE_BYTES = 256 << 20

_OVERHEAD_BYTES = 2048  # of Python objects, for each message

_log = logging.getLogger("kinopsis")


class QueuedSubscriber:
    """A thread opens every message into a queue of bounded size.

    When that is full the oldest goes, unless this is a named reader, which holds its publisher up.
    """

    def __init__(self, topic: str, name: str, reader: str | None = None) -> None:
        self.topic = topic
        self._source = Subscriber(topic, name, "every", reader)
        self._lossless = reader is not None
        self._queue: deque[tuple[wire.Envelope, Message | None, int]] = deque()
        self._bytes = self._overflow = 0
        self._changed = threading.Condition()
        self._closing = self._complete = False
        self._message: Message | None = None
        self._bell, self._ringer = socket.socketpair()  # readable while there is news
        self._bell.setblocking(False)
        self.pollable = self._bell.fileno()
        self._thread = threading.Thread(target=self._fill, daemon=True)
        self._thread.start()

    @property
    def dropped(self) -> int:
        return self._source.dropped + self._overflow

    @property
    def refused(self) -> int:
        return self._source.refused

    @property
    def ended(self) -> bool:
        return self._complete and not self._queue

    def receive(self, timeout: float = 0.0) -> wire.Envelope | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._queue or self._complete, timeout):
                return None
            if not self._queue:
                return None
            envelope, self._message, size = self._queue.popleft()
            self._bytes -= size
            if not self._queue:
                self._bell.recv(1)
            self._changed.notify()
            return envelope

    def open(self, envelope: wire.Envelope) -> Message | None:
        """The message of the envelope last received."""
        message, self._message = self._message, None
        return message

    def mend(self) -> None:
        """The thread does this."""

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()
        self._queue.clear()
        self._bell.close()
        self._ringer.close()

    def _fill(self) -> None:
        try:
            while not (self._closing or self._source.ended):
                if envelope := self._source.receive(0.1):
                    self._append(envelope, self._source.open(envelope))
        finally:
            self._source.close()
            with self._changed:
                self._complete = True
                self._ringer.send(b"!")
                self._changed.notify()

    def _append(self, envelope: wire.Envelope, message: Message | None) -> None:
        size = message.image.nbytes if isinstance(message, Frame) else 3 * len(envelope.body)
        size += _OVERHEAD_BYTES
        with self._changed:
            if not self._queue:
                self._ringer.send(b"!")
            self._queue.append((envelope, message, size))
            self._bytes += size
            self._changed.notify()
            while self._bytes > QUEUE_BYTES and len(self._queue) > 1 and not self._closing:
                if self._lossless:
                    self._changed.wait()
                    continue
                if not self._overflow:
                    _log.warning("a reader of %s is too slow: dropping the oldest", self.topic)
                self._overflow += 1
                self._bytes -= self._queue.popleft()[2]
