"""The receiving end of a topic. `receive` gives an envelope, and `open` the message in it."""

import logging
from types import SimpleNamespace
from typing import Any, Literal, cast

import msgspec
import zmq
from zmq.utils.monitor import recv_monitor_message

from kinopsis.core.errors import InputError
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.folder import BusFolder, check_name
from kinopsis.stream.bus.publisher import REDIAL_MS
from kinopsis.stream.bus.ring import RingReader
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import message_type

Mode = Literal["latest", "every"]

_RECEIPT_EVERY = 4  # fewer than any publisher's window

_log = logging.getLogger("kinopsis")


class Subscriber:
    """One socket. With `reader` it sends receipts, so that a publisher can wait for it."""

    keeps_line = False  # to the ring's writer

    def __init__(self, topic: str, name: str, mode: Mode, reader: str | None = None) -> None:
        self.topic = check_name(topic, "topic")
        self.dropped = 0  # messages skipped or lost
        self.refused = 0  # malformed ones
        self.ended = False
        self.ending: wire.Envelope | None = None  # that said so
        self.kind = message_type(topic)
        self._folder = BusFolder(name)
        self._addresses = {self._folder.address(topic)}
        self._reader = reader
        self._count = self._receipted = 0
        self._sequences: dict[int, int] = {}  # the latest from each sender
        self._ring: RingReader | None = None
        self._timeout_ms = -1
        self._finished_sender: int | None = None

        role = zmq.XSUB if reader else zmq.SUB
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self._socket = context.socket(role)
        self._socket.linger = 100 if reader else 0
        self._socket.reconnect_ivl = REDIAL_MS
        self._socket.maxmsgsize = wire.MAX_BYTES
        self._socket.conflate = mode == "latest"
        self._monitor = self._socket.get_monitor_socket(
            zmq.EVENT_CONNECTED | zmq.EVENT_DISCONNECTED
        )
        if reader:
            self._socket.send(b"\x01")
            self._socket.send(b"\x01" + wire.READER + reader.encode())
        else:
            self._socket.subscribe(wire.ENVELOPE if mode == "latest" else b"")
        self._socket.connect(*self._addresses)
        self.pollable: zmq.Socket[bytes] | int = self._socket
        self._find_statuses()

    def receive(self, timeout: float = 0.0) -> wire.Envelope | None:
        """The next envelope, or None. Frames must be opened before the next call."""
        if self._reader and self._count - self._receipted >= _RECEIPT_EVERY:
            self._send_receipt(next(iter(self._sequences), 0))
        if (data := self._read(timeout)) is None:
            return None
        try:
            envelope = wire.decode(data.removeprefix(wire.BLANK), wire.Envelope)
        except InputError as error:
            self._refuse(error)
            return None
        if envelope.sender == self._finished_sender:
            return None  # the end of frames is said twice
        self._count += 1
        known = self._sequences.pop(envelope.sender, None)
        fresh = envelope.sequence - (envelope.sequence - 1 if known is None else known)
        self.dropped += max(fresh - 1, 0)
        if not envelope.end:
            self.ended = False
            if self.topic != "status":
                self._sequences.clear()  # any other sender has died
            self._sequences[envelope.sender] = envelope.sequence
            return envelope if fresh > 0 or not self.keeps_line else None  # a line repeats one
        self.ended = self.topic != "status" or not self._sequences
        self._finished_sender = envelope.sender
        self.ending = msgspec.structs.replace(envelope, last=wire.NOTHING)
        if self._reader:
            self._send_receipt(envelope.sender)
        if fresh > 0 and envelope.last != wire.NOTHING:
            return msgspec.structs.replace(self.ending, body=envelope.last, end=False)
        return None

    def open(self, envelope: wire.Envelope) -> Message | None:
        """The message; None if it is blank or malformed, or a frame that has been overwritten."""
        if envelope.body == wire.NOTHING:
            return None
        try:
            if self.kind is None:
                return cast(Message, SimpleNamespace(**wire.decode(envelope.body, dict[str, Any])))
            if envelope.version != self.kind.version:
                raise InputError(f"it has version {envelope.version}, not {self.kind.version}")
            if self.kind is Frame:
                return self._open_frame(envelope)
            return wire.decode(envelope.body, self.kind)
        except InputError as error:
            self._refuse(error)
            return None

    def mend(self) -> None:
        """Call when idle. ZeroMQ never redials after it has hung up on an oversized message."""
        cut = {}
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)
            cut[event["endpoint"].decode()] = event["event"] == zmq.EVENT_DISCONNECTED
        for address in (address for address in cut if cut[address]):
            if not self._socket.poll(0):
                self._socket.disconnect(address)
                self._socket.connect(address)
        self._find_statuses()

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
            self._monitor.close(linger=0)
            self._socket.close()
        if self._ring:
            self._ring.line.close()
        self._ring = None

    def _read(self, timeout: float) -> bytes | None:
        if (timeout_ms := int(timeout * 1000)) != self._timeout_ms:
            self._socket.rcvtimeo = self._timeout_ms = timeout_ms
        try:
            return self._socket.recv()
        except zmq.Again:
            if timeout:
                self.mend()
            return None

    def _find_statuses(self) -> None:
        if self.topic == "status":  # lone nodes and other hosts each have their own
            for path in self._folder.path.glob("status@*.sock"):
                if (address := f"ipc://{path}") not in self._addresses:
                    self._addresses.add(address)
                    self._socket.connect(address)

    def _open_frame(self, envelope: wire.Envelope) -> Frame | None:
        notice = wire.decode(envelope.body, wire.Notice)
        if self._ring is None or self._ring.sender != envelope.sender:
            try:
                patience = 60.0 if self._reader else 0.5
                self._ring = RingReader(self._folder.file(self.topic, "pixels"), patience)
                if not self.keeps_line:
                    self._ring.line.close()
            except OSError:
                self._ring = None
        image = None
        if self._ring is not None and self._ring.sender == envelope.sender:
            image = self._ring.take(notice.slot, envelope.sequence, notice.shape)
        if image is None:
            self.dropped += 1
            return None
        frame = Frame(index=notice.index, time=notice.time, image=image)
        frame.check()
        return frame

    def _send_receipt(self, sender: int) -> None:
        self._receipted = self._count
        receipt = wire.Receipt(self._reader or "", sender, self._count)
        self._socket.send(wire.RECEIPT + wire.encode(receipt))

    def _refuse(self, error: InputError) -> None:
        if not self.refused:
            _log.warning("refusing a message on %s: %s", self.topic, error)
        self.refused += 1
