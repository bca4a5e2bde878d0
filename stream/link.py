"""The TCP link between two hosts: its addresses, its keys and what crosses it.

A host that needs topics dials the others and says `Hello` four times a second. They answer with
`Welcome`, and then send only those topics, each `Parcel` against a `Taken`.
"""

import ipaddress
import os
import re
import socket
from pathlib import Path
from typing import Any

import msgspec
import zmq
import zmq.auth

from kinopsis.core.errors import InputError
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.folder import check_name

HELLO_SECONDS = 0.25
SILENCE_SECONDS = 3.0  # after which a peer counts as gone


class Hello(msgspec.Struct, tag=True):
    topics: tuple[str, ...]
    sent: float  # on the dialler's clock
    round_trip: float  # the shortest of late


class Taken(msgspec.Struct, tag=True):
    topic: str


class Order(msgspec.Struct, tag=True):
    """A command for a node of the other host."""

    number: int
    node: str
    command: wire.Command


class Welcome(msgspec.Struct, tag=True):
    sent: float  # from the `Hello`
    received: float  # on the answerer's clock


class Parcel(msgspec.Struct, tag=True):
    topic: str
    envelope: wire.Envelope
    jpeg: bytes = b""  # of a frame


class Answer(msgspec.Struct, tag=True):
    number: int
    reply: Any = None
    error: str | None = None


Request = Hello | Taken | Order
Response = Welcome | Parcel | Answer


def split_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:tcp://)?([\w.-]+):(\d{1,5})", address.strip())
    if not found or not 0 < int(found[2]) < 65536:
        raise InputError(f"{address!r} should be a name or an IPv4 address, a colon and a port")
    return ("127.0.0.1" if found[1] == "localhost" else found[1]), int(found[2])


def is_loopback(address: str) -> bool:
    host, _ = split_address(address)
    return _is_numeric(host) and ipaddress.ip_address(host).is_loopback


def make_keys(folder: Path, hosts: list[str]) -> None:
    """`HOST.key` is public and goes to every host; `HOST.key_secret` stays on its own."""
    for host in hosts:
        if any(folder.glob(f"{check_name(host, 'host')}.key*")):
            raise InputError(f"{folder} already has a key for {host}")
    umask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for host in hosts:
            zmq.auth.create_certificates(folder, host)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    finally:
        os.umask(umask)


class Keys:
    """This host's pair, and the public keys of the others."""

    def __init__(self, folder: Path, host: str, others: list[str]) -> None:
        self.public, secret = _load(folder / f"{host}.key_secret")
        if secret is None:
            raise InputError(f"{folder / host}.key_secret holds no secret key")
        self.secret = secret
        self.others = {other: _load(folder / f"{other}.key")[0] for other in others}

    def callback(self, domain: str, key: bytes) -> bool:
        """pyzmq's authenticator asks this of each caller."""
        return key in self.others.values()


def listen(
    context: zmq.Context[zmq.Socket[bytes]], address: str, keys: Keys | None
) -> zmq.Socket[bytes]:
    host, port = split_address(address)
    listener = _socket(context, zmq.ROUTER, keys, 1 << 16)
    listener.curve_server = keys is not None
    try:
        # A machine's own name often resolves to loopback, where nobody could reach it.
        listener.bind(f"tcp://{host if _is_numeric(host) else '*'}:{port}")
    except zmq.ZMQError as error:
        raise InputError(f"cannot listen on {address}: {os.strerror(error.errno or 0)}") from None
    return listener


def dial(
    context: zmq.Context[zmq.Socket[bytes]], host: str, address: str, keys: Keys | None
) -> zmq.Socket[bytes]:
    caller = _socket(context, zmq.DEALER, keys, 2 * wire.MAX_BYTES)
    caller.immediate = True  # nothing is queued for a peer that is not there
    caller.connect_timeout = 1000
    if keys:
        caller.curve_serverkey = keys.others[host]
    caller.connect("tcp://{}:{}".format(*split_address(address)))
    return caller


def _socket(
    context: zmq.Context[zmq.Socket[bytes]], role: int, keys: Keys | None, limit: int
) -> zmq.Socket[bytes]:
    made = context.socket(role)
    made.linger = 500
    made.maxmsgsize = limit
    # TCP itself notices a cut, however slow the link; its own back-off would take minutes.
    made.tcp_maxrt = made.handshake_ivl = int(1000 * SILENCE_SECONDS)
    if keys:
        made.curve_publickey, made.curve_secretkey = keys.public, keys.secret
    return made


def _is_numeric(host: str) -> bool:
    try:
        socket.inet_pton(socket.AF_INET, host)
    except OSError:
        return False
    return True


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = zmq.auth.load_certificate(path)
    except OSError:
        raise InputError(f"{path}: no such key; `kinopsis keys` makes them") from None
    except ValueError:
        public, secret = b"", None
    if len(public) != 40 or len(secret or public) != 40:
        raise InputError(f"{path}: it is not a CURVE key")
    return public, secret
