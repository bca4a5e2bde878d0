"""The page's routes, behind a guard that other sites and other local users cannot pass."""

import asyncio
import re
import secrets
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Context
from kinopsis.nodes.view.feed import Feed
from kinopsis.stream.bus.commands import send_command
from kinopsis.stream.bus.wire import to_json
from kinopsis.stream.palette import PALETTE

_MAX_BYTES = 4096
_HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    ),
    ("Referrer-Policy", "no-referrer"),  # the link is the secret
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
_PACE = {"pause": (), "play": (), "step": (), "speed": ("speed",), "seek": ("time",), "state": ()}
# What the page may ask of each kind of node, with which arguments. It can name no file.
_COMMANDS: dict[str, dict[str, tuple[str, ...]]] = {
    "capture": _PACE,
    "replay": _PACE,
    "tracker": {"add": ("box",), "remove": ("id",)},
    "classifier": {"teach": ("label", "region", "person", "seconds"), "model": ()},
    "recorder": {"start": (), "stop": (), "state": ()},
}


class _Order(msgspec.Struct):
    node: str
    command: str
    arguments: dict[str, Any] = {}


def web_server(context: Context, feed: Feed, token: str, host: str) -> uvicorn.Server:
    config = uvicorn.Config(
        _guarded(
            Starlette(routes=[Mount(f"/{token}", routes=_routes(context, feed))]), token, host
        ),
        headers=_HEADERS,
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
        ws_max_size=_MAX_BYTES,
        ws_per_message_deflate=False,
    )
    return _Server(config)


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return nullcontext()  # the runner has them


def _routes(context: Context, feed: Feed) -> list[Route | WebSocketRoute | Mount]:
    kinds = context.kinds

    async def layout(_: Request) -> Response:
        facts = {"name": context.pipeline, "live": context.live, "cameras": feed.cameras}
        return _json(facts | {"kinds": kinds, "palette": PALETTE})

    async def stream(tab: WebSocket) -> None:
        """The tab asks for each delivery, so a slow one gets fewer frames and never older ones."""
        await tab.accept()
        seen: dict[str, int] = {}
        with suppress(WebSocketDisconnect):
            while (await tab.receive())["type"] == "websocket.receive":
                while not (news := feed.news(seen)):
                    await asyncio.sleep(feed.delay())
                await tab.send_bytes(news)

    async def command(request: Request) -> Response:
        try:
            if not 0 < int(request.headers.get("content-length", 0)) <= _MAX_BYTES:
                raise InputError(f"a command is limited to {_MAX_BYTES} bytes")
            order = msgspec.json.decode(await request.body(), type=_Order)
            allowed = _COMMANDS.get(kinds.get(order.node, ""), {}).get(order.command)
            if allowed is None or order.arguments.keys() - allowed:
                raise InputError(f"the page cannot ask that of {order.node!r}")
            reply = await asyncio.to_thread(
                send_command, order.node, order.command, order.arguments, context.pipeline
            )
        except (InputError, msgspec.DecodeError, RecursionError) as error:
            return PlainTextResponse(str(error), 400)
        if isinstance(reply, bytes):
            return Response(reply, media_type="application/octet-stream")
        return _json(reply)

    return [
        Route("/layout", layout),
        Route("/command", command, methods=["POST"]),
        WebSocketRoute("/stream", stream),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]


def _json(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")


def _guarded(app: ASGIApp, token: str, host: str) -> ASGIApp:
    """Host defeats DNS rebinding, Origin other sites' scripts, and the token everybody else."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        asked = headers.get("host", "")
        ours = "localhost", "127.0.0.1", "[::1]", host.lower(), scope["server"][0]
        given = scope["path"].removeprefix("/").partition("/")[0]
        if (
            re.sub(r":\d+$", "", asked).lower() in ours  # a tunnel may change the port
            and headers.get("origin", f"http://{asked}") == f"http://{asked}"
            and secrets.compare_digest(given.encode(), token.encode())
        ):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocket(scope, receive, send).close()
        else:
            await PlainTextResponse("Open the link that the run printed.", 403)(
                scope, receive, send
            )

    return guard
