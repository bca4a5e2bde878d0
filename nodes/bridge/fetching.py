"""Publishes other hosts' topics here, and passes commands on to their nodes."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

import cv2
import numpy as np
import zmq

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Port, Producer, Topics
from kinopsis.nodes.bridge.settings import BridgeSettings
from kinopsis.stream import link
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.commands import CommandServer
from kinopsis.stream.bus.publisher import Encoded
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import message_type


@dataclass
class _Peer:
    socket: zmq.Socket[bytes]
    heard: float = -math.inf
    # A round trip, and how far its clock is ahead of ours. The quickest trip is the surest.
    timings: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=120))

    def send(self, request: link.Request) -> bool:
        with suppress(zmq.Again):
            self.socket.send(wire.encode(request), zmq.DONTWAIT)
            return True
        return False


class FetchingNode(Producer[BridgeSettings]):
    live = True

    def __init__(self, settings: BridgeSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._keys = settings.load_keys()
        self.service = not settings.essential
        self._ended: set[str] = set()
        self._numbers = itertools.count()
        self._unanswered: dict[int, Callable[[Any, str | None], None]] = {}

    def topics_out(self) -> Topics:
        return {topic: message_type(topic) or Message for topic in self.settings.fetch}

    def start(self) -> None:
        addresses, context = self.settings.addresses, zmq.Context()
        self._peers = {
            host: _Peer(link.dial(context, host, addresses[host], self._keys))
            for host in self.settings.others
        }
        self._proxies = {
            node: CommandServer(node, self.context.pipeline) for node in self.settings.remote_nodes
        }

    def run(self, port: Port) -> None:
        watched = [peer.socket for peer in self._peers.values()]
        watched += [proxy.pollable for proxy in self._proxies.values()]
        greeted = -math.inf
        while self.service or not self._ended.issuperset(self.settings.essential):
            if time.monotonic() - greeted > link.HELLO_SECONDS:
                greeted = time.monotonic()
                self._greet()
            ready = port.idle(link.HELLO_SECONDS, watched)
            for peer in self._peers.values():
                if peer.socket in ready:
                    with suppress(InputError):
                        response = wire.decode(peer.socket.recv(), cast(Any, link.Response))
                        self._hear(peer, response, port)
            for node, proxy in self._proxies.items():
                if proxy.pollable in ready:
                    self._pass_on(node, proxy)

    def finish(self) -> Iterable[Message]:
        for proxy in self._proxies.values():
            proxy.close()
        return ()

    def _greet(self) -> None:
        now = time.monotonic()
        silent = [host for host, peer in self._peers.items() if now - peer.heard > 1.5]
        names = ", ".join(silent)
        self.waiting = names and f"no answer from {names}: is it up, with the same keys?"
        for peer in self._peers.values():
            peer.send(link.Hello(self.settings.fetch, now, min(peer.timings, default=(0.0,))[0]))

    def _hear(self, peer: _Peer, response: link.Response, port: Port) -> None:
        now = time.monotonic()
        if isinstance(response, link.Welcome):
            trip, ahead = now - response.sent, response.received - (response.sent + now) / 2
            best_trip, best_ahead = min(peer.timings, default=(trip, ahead))
            if abs(ahead - best_ahead) > trip + best_trip:  # it has rebooted, or drifted
                peer.timings.clear()
            peer.timings.append((trip, ahead))
        elif isinstance(response, link.Answer):
            if answer := self._unanswered.pop(response.number, None):
                answer(response.reply, response.error)
        else:
            peer.send(link.Taken(response.topic))
            if response.topic in self.settings.fetch and peer.timings:
                self._deliver(response, min(peer.timings)[1], port)
        peer.heard = now

    def _deliver(self, parcel: link.Parcel, ahead: float, port: Port) -> None:
        envelope = parcel.envelope
        if envelope.end:
            self._ended.add(parcel.topic)
            port.end(parcel.topic)
            return
        self._ended.discard(parcel.topic)  # its host has been started again
        message: Message = Encoded.of(envelope)
        if parcel.jpeg:
            image = cv2.imdecode(np.frombuffer(parcel.jpeg, np.uint8), cv2.IMREAD_UNCHANGED)
            message = Frame(index=message.index, time=message.time, image=cast(Any, image))
        step = None if envelope.step == wire.NOTHING else wire.decode(envelope.step, wire.Step)
        port.send(message, parcel.topic, envelope.captured - ahead, step)

    def _pass_on(self, node: str, proxy: CommandServer) -> None:
        command, answer = proxy.receive()
        if command:
            host, number = self.settings.remote_nodes[node], next(self._numbers)
            if self._peers[host].send(link.Order(number, node, command)):
                self._unanswered[number] = answer
            else:
                answer(None, f"{host}, where {node} runs, cannot be reached")
