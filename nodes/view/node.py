"""Serves the page. It reads the bus only while a tab is asking for more."""

import asyncio
import ipaddress
import secrets
import socket

from pydantic import Field

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Port, Producer, Settings, Topics
from kinopsis.nodes.view.feed import SHOWN, Feed

_BEAT_SECONDS = 0.2


class ViewSettings(Settings):
    address: str = "127.0.0.1"
    port: int = Field(0, ge=0, le=65535)  # 0: any free one


class ViewNode(Producer[ViewSettings]):
    service = True

    def __init__(self, settings: ViewSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        # Both are made before the fork, so that the link outlasts a restart.
        self._token = secrets.token_urlsafe(18)
        try:
            self._listener = socket.create_server((settings.address, settings.port))
        except OSError as error:
            raise InputError(
                f"view: {settings.address}:{settings.port}: {error.strerror}"
            ) from None
        address, port = self._listener.getsockname()
        bound = ipaddress.ip_address(address)
        self._host = socket.gethostname() if bound.is_unspecified else settings.address
        self.greeting = f"View: http://{self._host}:{port}/{self._token}/"
        if not bound.is_loopback:
            self.greeting += "  (not encrypted: whoever can read this network can watch and steer)"

    def topics_in(self) -> Topics:
        return {topic: kind for topic, kind in self.context.topics.items() if kind in SHOWN}

    def start(self) -> None:
        self._feed = Feed(self.context, self.topics_in())

    def run(self, port: Port) -> None:
        try:
            asyncio.run(self._serve(port))
        finally:
            self._feed.close()

    async def _serve(self, port: Port) -> None:
        from kinopsis.nodes.view.server import web_server

        server = web_server(self.context, self._feed, self._token, self._host)
        serving = asyncio.create_task(server.serve([self._listener]))
        try:
            while not serving.done():
                self.waiting = "" if self._feed.awake else "no tab is open"
                port.idle()
                self._feed.tend()
                await asyncio.sleep(_BEAT_SECONDS)
        finally:
            server.should_exit = True
            await serving
