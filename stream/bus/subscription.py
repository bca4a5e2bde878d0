"""`subscribe`: topics as a user's program reads them."""

import asyncio
import math
import time
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

import zmq

from kinopsis.core.errors import InputError
from kinopsis.stream.bus.direct import DirectSubscriber
from kinopsis.stream.bus.folder import BusFolder, check_name
from kinopsis.stream.bus.queued import QueuedSubscriber
from kinopsis.stream.bus.subscriber import Mode, Subscriber
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import message_type

_IDLE_SECONDS = 0.25


def subscribe(
    topic: str | Sequence[str],
    name: str = "default",
    mode: Mode = "latest",
    *,
    timeout: float | None = None,
    reader: str | None = None,
) -> "Subscription":
    """Read a topic of the pipeline called `name`, with `for` or `async for`, until it ends.

    `latest` gives the newest message and `every` gives them in order. Several topics give a tuple
    for each frame that all of them cover. After `timeout` seconds of waiting, `TimeoutError` is
    raised. A run on a file with `--wait-for NAME` loses nothing for the `reader` of that name.
    """
    return Subscription(topic, name, mode, timeout, reader)


def waiting_readers(folder: BusFolder) -> list[tuple[str, str]]:
    """The named readers that exist now, each with its topic."""
    stems = (stem.split("=") for stem in folder.claimed() if stem.startswith("reader="))
    return [(reader, topic) for _, reader, topic in stems]


class Subscription:
    def __init__(
        self,
        topic: str | Sequence[str],
        name: str,
        mode: Mode,
        timeout: float | None,
        reader: str | None,
    ) -> None:
        if mode not in ("latest", "every"):
            raise InputError(f"mode must be 'latest' or 'every', not {mode!r}")
        if reader is not None and mode != "every":
            raise InputError("a named reader loses nothing, so it needs mode='every'")
        self._joined = not isinstance(topic, str)
        self._topics = [topic] if isinstance(topic, str) else list(topic)
        if not self._topics:
            raise InputError("subscribe needs a topic")
        self._timeout = math.inf if timeout is None else timeout
        self._newest_only = self._joined and mode == "latest"
        self._sources: list[Subscriber | QueuedSubscriber] = []
        self._heads: list[Message | None] = [None] * len(self._topics)
        self._skipped = 0
        self._over = False
        opened = ExitStack()
        self._close = weakref.finalize(self, opened.close)
        for each in self._topics:
            if mode == "latest" and not self._joined:
                frames = message_type(each) is Frame
                self._sources.append(
                    DirectSubscriber(each, name) if frames else Subscriber(each, name, mode)
                )
            else:
                self._sources.append(QueuedSubscriber(each, name, reader))
            opened.callback(self._sources[-1].close)
            if reader is not None:
                stem = f"reader={check_name(reader, 'reader')}={each}"
                refusal = f"{each!r} already has a reader called {reader!r}"
                opened.callback(BusFolder(name).claim(stem, refusal).release)

    @property
    def dropped(self) -> int:
        """Messages that this reader has skipped or lost."""
        return self._skipped + sum(source.dropped for source in self._sources)

    @property
    def refused(self) -> int:
        """Messages that were malformed or of another version."""
        return sum(source.refused for source in self._sources)

    def close(self) -> None:
        self._over = True
        self._heads = []
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        deadline = time.monotonic() + self._timeout
        wait = min(self._timeout, _IDLE_SECONDS)
        while (found := self._take(wait)) is None:
            if self._over:
                self.close()
                raise StopIteration
            wait = self._time_to_wait(deadline)
        return found

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        deadline = time.monotonic() + self._timeout
        await asyncio.sleep(0)  # a full queue must not starve other tasks
        while (found := self._take(0)) is None:
            if self._over:
                self.close()
                raise StopAsyncIteration
            source = self._sources[self._heads.index(None)]
            await _until_readable(source, self._time_to_wait(deadline))
        return found

    def _time_to_wait(self, deadline: float) -> float:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError(f"nothing came on {', '.join(self._topics)} in {self._timeout:g} s")
        return min(left + 0.001, _IDLE_SECONDS)

    def _take(self, wait: float) -> Any:
        if self._over:
            return None
        if not self._joined:
            return self._read(self._sources[0], wait)
        found = self._match(wait)
        while self._newest_only and found and (newer := self._match(0)):
            self._skipped += len(found)
            found = newer
        return found

    def _read(self, source: Subscriber | QueuedSubscriber, wait: float) -> Message | None:
        while not source.ended and (envelope := source.receive(wait)):
            if (message := source.open(envelope)) is not None:
                return message
            wait = 0
        self._over = source.ended
        return None

    def _match(self, wait: float) -> tuple[Message, ...] | None:
        """Advance whichever topics lag, until all stand at one frame."""
        while True:
            for number, source in enumerate(self._sources):
                self._heads[number] = self._heads[number] or self._read(source, wait)
                if self._heads[number] is None:
                    return None
            heads = [head for head in self._heads if head]
            index = max(head.index for head in heads)
            lagging = sum(head.index < index for head in heads)
            self._heads = [head if lagging and head.index == index else None for head in heads]
            if not lagging:
                return tuple(heads)
            self._skipped += lagging


async def _until_readable(source: Subscriber | QueuedSubscriber, wait: float) -> None:
    descriptor = source.pollable
    if not isinstance(descriptor, int):
        # This descriptor only signals changes.
        if descriptor.poll(0, zmq.POLLIN):
            return
        descriptor = descriptor.fileno()
    readable = asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_reader(descriptor, readable.set)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(readable.wait(), wait)
    finally:
        loop.remove_reader(descriptor)
    if not readable.is_set():
        source.mend()
