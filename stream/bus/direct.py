"""Frames for `latest` readers, announced over the line that brought them the ring.

ZeroMQ wakes a thread at each end as well as the reader, which is much of what a frame costs. So
while a reader has a line it hears of frames there, and ZeroMQ brings it only the end of the stream.
"""

import select
from contextlib import suppress

import zmq

from kinopsis.stream.bus import wire
from kinopsis.stream.bus.publisher import REDIAL_MS
from kinopsis.stream.bus.ring import RingReader
from kinopsis.stream.bus.subscriber import Subscriber

_MOST_BYTES = 1 << 16


class DirectSubscriber(Subscriber):
    keeps_line = True

    def __init__(self, topic: str, name: str) -> None:
        super().__init__(topic, name, "latest")
        self._poller: select.poll | None = None
        # A socket of its own, since CONFLATE would also keep only the last of two subscriptions.
        self._ends = self._socket.context.socket(zmq.SUB)
        self._ends.linger, self._ends.conflate, self._ends.reconnect_ivl = 0, True, REDIAL_MS
        self._ends.subscribe(wire.BLANK)
        self._ends.connect(*self._addresses)

    def close(self) -> None:
        self._ends.close()
        super().close()

    def _read(self, timeout: float) -> bytes | None:
        ring = self._ring
        if ring is None or ring.line.fileno() < 0:
            return self._read_without_line(timeout)
        if self._poller is None:
            self._socket.unsubscribe(wire.ENVELOPE)
            self._ends.poll(0)  # ZeroMQ subscribes to a new publisher only when it is called
            self._poller, self.pollable = select.poll(), ring.line.fileno()
            self._poller.register(ring.line, select.POLLIN)
        newest, wait = None, 1000 * timeout
        while self._poller.poll(wait):
            if not (data := ring.line.recv(_MOST_BYTES)):
                if self._redial(ring):
                    return self._read(timeout)
                return newest or self._read_without_line(timeout)
            newest, wait = data, 0
        return newest

    def _read_without_line(self, timeout: float) -> bytes | None:
        if self._ends.poll(0):
            return super()._read(0) or self._ends.recv()
        return super()._read(timeout)

    def _redial(self, ring: RingReader) -> bool:
        """The publisher has ended or died, or has hung up because we were far behind."""
        self._socket.subscribe(wire.ENVELOPE)
        self._poller, self.pollable = None, self._socket
        with suppress(OSError):
            ring.redial()
            return True
        return False
