"""Sends this host's topics to the hosts that ask. A slow link gets fewer messages, not older."""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

import cv2
import zmq
from zmq.auth.thread import ThreadAuthenticator

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Port, Producer
from kinopsis.nodes.bridge.settings import BridgeSettings
from kinopsis.stream import link
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.commands import send_command
from kinopsis.stream.bus.subscriber import Subscriber
from kinopsis.stream.messages.base import Frame, Message

_SMALL_BYTES = 16 << 10  # of one topic may always be under way
_FAST_PARCELS = 8  # may be, while the link carries each in about a round trip
_FLUSH_SECONDS = 3.0


@dataclass
class _Lane:
    """One topic on its way to one peer."""

    unanswered: deque[tuple[float, int]] = field(default_factory=deque)  # when sent, and bytes
    newest: tuple[wire.Envelope, Message | None] | None = None  # not yet sent
    ending: wire.Envelope | None = None  # likewise
    fast: bool = False

    @property
    def has_room(self) -> bool:
        under_way = sum(size for _, size in self.unanswered)
        return under_way < _SMALL_BYTES or (self.fast and len(self.unanswered) < _FAST_PARCELS)


@dataclass
class _Peer:
    heard: float = 0.0
    round_trip: float = 0.0
    lanes: dict[str, _Lane] = field(default_factory=dict)


class ServingNode(Producer[BridgeSettings]):
    service = True

    def __init__(self, settings: BridgeSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._keys = settings.load_keys()
        self._peers: dict[bytes, _Peer] = {}
        self._sources: dict[str, Subscriber] = {}

    def start(self) -> None:
        self._zmq = zmq.Context()
        if self._keys:
            self._guard = ThreadAuthenticator(self._zmq)
            self._guard.start()
            self._guard.configure_curve_callback("*", self._keys)
        address = self.settings.addresses[self.settings.here]
        self._socket = link.listen(self._zmq, address, self._keys)

    def run(self, port: Port) -> None:
        while True:
            port.idle(link.HELLO_SECONDS, self._watched())
            self._relay()

    def finish(self) -> Iterable[Message]:
        deadline = time.monotonic() + _FLUSH_SECONDS
        while time.monotonic() < deadline:
            zmq.zmq_poll([(each, 1) for each in self._watched()], 50)
            self._relay()
            lanes = [lane for peer in self._peers.values() for lane in peer.lanes.values()]
            if not any(lane.newest or lane.ending or lane.unanswered for lane in lanes):
                break
        self._socket.close()
        if self._keys:
            self._guard.stop()
        self._zmq.term()
        return ()

    def _watched(self) -> list[Any]:
        return [self._socket, *(source.pollable for source in self._sources.values())]

    def _relay(self) -> None:
        while self._socket.poll(0):
            caller, *_, data = self._socket.recv_multipart()
            with suppress(InputError):
                self._hear(caller, wire.decode(data, cast(Any, link.Request)))
        self._forget_the_silent()
        for topic, source in self._sources.items():
            while envelope := source.receive():
                self._offer(topic, envelope)
            if source.ending:
                for _, lane in self._lanes(topic):
                    lane.ending = source.ending
                source.ending = None
            self._send_newest(topic)

    def _hear(self, caller: bytes, request: link.Request) -> None:
        peer, now = self._peers.setdefault(caller, _Peer()), time.monotonic()
        peer.heard = now
        if isinstance(request, link.Hello):
            peer.round_trip = request.round_trip
            self._send(caller, link.Welcome(request.sent, now))
            # What this host has itself fetched is its owner's to serve.
            for topic in set(request.topics).difference(self.settings.fetch, peer.lanes):
                if topic not in self._sources:
                    self._sources[topic] = Subscriber(topic, self.context.pipeline, "every")
                peer.lanes[topic] = _Lane()
        elif isinstance(request, link.Order):
            self._send(caller, self._obey(request))
        elif (lane := peer.lanes.get(request.topic)) and lane.unanswered:
            lane.fast = now - lane.unanswered.popleft()[0] < 1.5 * peer.round_trip + 0.015

    def _obey(self, order: link.Order) -> link.Answer:
        name, arguments = order.command.name, order.command.arguments
        try:
            reply = send_command(order.node, name, arguments, self.context.pipeline, timeout=0.9)
        except InputError as error:
            return link.Answer(order.number, error=str(error))
        return link.Answer(order.number, reply)

    def _forget_the_silent(self) -> None:
        oldest = time.monotonic() - link.SILENCE_SECONDS
        self._peers = {caller: peer for caller, peer in self._peers.items() if peer.heard > oldest}
        wanted = {topic for peer in self._peers.values() for topic in peer.lanes}
        for topic in self._sources.keys() - wanted:
            self._sources.pop(topic).close()

    def _lanes(self, topic: str) -> list[tuple[bytes, _Lane]]:
        peers = self._peers.items()
        return [(caller, peer.lanes[topic]) for caller, peer in peers if topic in peer.lanes]

    def _offer(self, topic: str, envelope: wire.Envelope) -> None:
        source, frame = self._sources[topic], None
        if source.kind is Frame:
            frame = source.open(envelope)  # compressed only if it is still the newest in its turn
        else:
            self._send_newest(topic)
        if frame or (source.kind is not Frame and envelope.body != wire.NOTHING):
            for _, lane in self._lanes(topic):
                lane.newest = envelope, frame

    def _send_newest(self, topic: str) -> None:
        jpeg = b""
        for caller, lane in self._lanes(topic):
            parcels = []
            if lane.newest and lane.has_room:
                (envelope, frame), lane.newest = lane.newest, None
                if isinstance(frame, Frame) and not jpeg:
                    quality = cv2.IMWRITE_JPEG_QUALITY, self.settings.quality
                    jpeg = cv2.imencode(".jpg", frame.image, quality)[1].tobytes()
                parcels.append(link.Parcel(topic, envelope, jpeg))
            if lane.ending and not lane.newest:
                parcels.append(link.Parcel(topic, lane.ending))
                lane.ending = None
            lane.unanswered += [(time.monotonic(), self._send(caller, each)) for each in parcels]

    def _send(self, caller: bytes, response: link.Response) -> int:
        data = wire.encode(response)
        self._socket.send_multipart([caller, data])
        return len(data)
