"""Commands to a running node. Unlike messages, each gets an answer."""

from collections.abc import Callable, Mapping
from typing import Any

import msgpack
import zmq

from kinopsis.core.errors import InputError
from kinopsis.stream.bus import wire
from kinopsis.stream.bus.folder import BusFolder, check_name

_MAX_BYTES = 1 << 15


def send_command(
    node: str,
    command: str,
    arguments: Mapping[str, Any] | None = None,
    name: str = "default",
    timeout: float = 10.0,
) -> Any:
    """Return the node's reply. A refusal, or no such node, raises `InputError`."""
    folder, stem = BusFolder(name), _stem(node)
    request = wire.encode(wire.Command(command, dict(arguments or {})))
    if len(request) > _MAX_BYTES:
        raise InputError(f"a command is limited to {_MAX_BYTES} bytes")
    if stem not in folder.claimed():
        raise InputError(f"no node called {node!r} is running in the pipeline {name!r}")
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REQ)
    with socket:
        socket.linger = 0
        socket.connect(folder.address(stem))
        socket.send(request)
        if not socket.poll(int(timeout * 1000)):
            raise InputError(f"{node} did not answer within {timeout:g} s")
        answer = msgpack.unpackb(socket.recv(), strict_map_key=False)
    if answer["error"] is not None:
        raise InputError(answer["error"])
    return answer["reply"]


class CommandServer:
    def __init__(self, node: str, name: str) -> None:
        folder, stem = BusFolder(name), _stem(node)
        self._claim = folder.claim(stem, f"a node called {node!r} is already running in {name!r}")
        self._context = zmq.Context()
        self.pollable = self._context.socket(zmq.ROUTER)
        self.pollable.linger = 200
        self.pollable.maxmsgsize = _MAX_BYTES
        self.pollable.bind(folder.address(stem))

    def serve(self, obey: Callable[[wire.Command], Any]) -> None:
        """Answer one waiting command."""
        command, answer = self.receive()
        try:
            if command:
                answer(obey(command), None)
        except InputError as error:
            answer(None, str(error))
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            answer(None, f"the command's arguments are wrong: {error!r}")

    def receive(self) -> tuple[wire.Command | None, Callable[[Any, str | None], None]]:
        """A waiting command, unless it is malformed, and a function that takes reply and error."""
        *route, request = self.pollable.recv_multipart()

        def answer(reply: Any, error: str | None) -> None:
            self.pollable.send_multipart([*route, wire.encode({"reply": reply, "error": error})])

        try:
            return wire.decode(request, wire.Command), answer
        except InputError as error:
            answer(None, str(error))
            return None, answer

    def close(self) -> None:
        self.pollable.close()
        self._context.term()
        self._claim.release()


def _stem(node: str) -> str:
    return f"commands={check_name(node, 'node')}"
