"""Runs a pipeline: forks its nodes, restarts them on a live source, and stops them in order.

This process has imported and compiled everything, and opens no socket and starts no thread
while a node may yet be forked from it.
"""

import gc
import logging
import math
import multiprocessing.connection
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from kinopsis.core.errors import InputError
from kinopsis.launch.child import Child
from kinopsis.launch.pipeline import Pipeline
from kinopsis.nodes.base import Sink
from kinopsis.nodes.vitals import Order, Phase
from kinopsis.stream.bus.folder import BusFolder
from kinopsis.stream.bus.publisher import Publisher
from kinopsis.stream.bus.subscription import waiting_readers

_TICK_SECONDS = 0.1
_STOP_SECONDS = 10.0  # that the nodes get to empty their queues, once the run is stopping

_log = logging.getLogger("kinopsis")


@dataclass(frozen=True)
class Outcome:
    state: Literal["done", "interrupted", "failed", "refused"]
    problem: str = ""

    @property
    def exit_status(self) -> int:
        return {"done": 0, "failed": 1, "refused": 2, "interrupted": 130}[self.state]


class Supervisor:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._folder = BusFolder(pipeline.plan.name)
        self._children: dict[str, Child] = {}
        self._outcome = Outcome("done")
        self._interruptions = 0
        self._stopping_since = math.inf

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the pipeline's name, or refuse a second pipeline of that name."""
        name = self._folder.name
        owner = self._pipeline.owner
        what = f"{owner!r} of the pipeline {name!r}" if owner else f"a pipeline called {name!r}"
        refusal = f"{what} is already running: stop it, or choose another --name"
        claim = self._folder.claim(f"pipeline={owner}", refusal)
        try:
            taken = self._folder.claimed()
            for topic in self._pipeline.publishers:
                self._folder.address(topic)
                if topic in taken:
                    raise InputError(f"{topic!r} already has a publisher in {name!r}")
            for member in self._pipeline.members:
                self._folder.address(f"commands={member}")
            self._claim = claim
            yield
        finally:
            claim.release()

    def guests(self) -> list[tuple[str, str]]:
        """Wait until the readers of `--wait-for` exist, and list them with their topics."""
        wanted, told = set(self._pipeline.plan.wait_for), False
        while missing := wanted - {reader for reader, _ in waiting_readers(self._folder)}:
            if not told:
                _log.warning("Waiting for the reader %s", ", ".join(sorted(missing)))
            told = True
            time.sleep(0.05)
        time.sleep(0.2 if wanted else 0)  # one program may read several topics
        return [guest for guest in waiting_readers(self._folder) if guest[0] in wanted]

    def run(self, guests: list[tuple[str, str]], on_tick: Callable[[], None]) -> Outcome:
        for name, member in self._pipeline.members.items():
            wiring = self._pipeline.wiring(member, guests)
            self._children[name] = Child(member, wiring, self._claim)
        gc.freeze()  # collecting would copy the pages that the nodes share with us
        try:
            self._supervise(on_tick)
        finally:
            for child in self._running():
                child.kill("its supervisor failed")
                assert child.process
                child.process.join()
            gc.unfreeze()
        self._end_abandoned_topics()
        return self._outcome

    def _supervise(self, on_tick: Callable[[], None]) -> None:
        sources = self._sources()
        for child in self._children.values():
            if child not in sources:
                child.start()
        ticked = time.monotonic()
        while running := self._running():
            # Sources start last, so that no node misses the first frames.
            if sources and all(child.vitals.phase != Phase.STARTING for child in running):
                while sources and not self._stopping:
                    sources.pop().start()
                sources = []
            ends = [child.process.sentinel for child in self._running() if child.process]
            multiprocessing.connection.wait(ends, 0.01 if sources else _TICK_SECONDS)
            # A pause of this process, as by Ctrl-Z, is not the nodes' silence.
            elapsed, ticked = min(time.monotonic() - ticked, 2 * _TICK_SECONDS), time.monotonic()
            for child in running:
                if not child.reap():
                    child.watch(elapsed)
                elif child.vitals.phase == Phase.DOWN:
                    self._on_death(child)
                elif error := child.vitals.read("error"):  # it put off failing until the end
                    self._stop(Outcome("failed", error))
            if self._interruptions:
                self._stop(Outcome("interrupted"))
            if not sources or self._stopping:
                self._give_orders()
            on_tick()

    @property
    def _stopping(self) -> bool:
        return self._stopping_since < math.inf

    @property
    def _seconds_stopping(self) -> float:
        return time.monotonic() - self._stopping_since

    def _sources(self) -> list[Child]:
        return [self._children[name] for name in self._pipeline.sources]

    def _running(self) -> list[Child]:
        return [child for child in self._children.values() if child.process]

    def _on_death(self, child: Child) -> None:
        vitals, error = child.vitals, child.vitals.read("error")
        restartable = self._pipeline.live or child.member.service
        if vitals.bad_input and not vitals.life:
            self._stop(Outcome("refused", error))
        elif self._stopping or not restartable:
            self._stop(Outcome("failed", f"{child.name} failed: {error}"))
        elif child.keeps_dying:
            self._stop(Outcome("failed", f"{child.name} keeps failing: {error}"))
        else:
            _log.warning("Restarting %s: %s", child.name, error)
            child.restart()

    def _stop(self, outcome: Outcome) -> None:
        if not self._outcome.problem and (outcome.problem or self._outcome.state == "done"):
            self._outcome = outcome
        self._stopping_since = min(self._stopping_since, time.monotonic())

    def _give_orders(self) -> None:
        """The first nodes are told to stop; the others end with their input, sinks last."""
        for child in self._running():
            if self._interruptions > 1:
                child.kill("it was interrupted twice")
            elif order := (self._service_order() if child.member.service else self._order(child)):
                child.vitals.order = order

    def _service_order(self) -> Order:
        """Services outlast the other nodes. With none to serve, they last until interrupted."""
        served = [child for child in self._children.values() if not child.member.service]
        over = (served or self._stopping) and not any(child.process for child in served)
        return Order.STOP if over else Order.GO_ON

    def _order(self, child: Child) -> Order:
        sources = self._sources()
        upstream = [self._children[m.name] for m in self._pipeline.upstream(child.member).values()]
        if self._stopping:
            never_fed = sources and not any(source.vitals.pid for source in sources)
            futile = self._outcome.problem and not isinstance(child.member.node, Sink)
            if not upstream or never_fed or futile or self._seconds_stopping > _STOP_SECONDS:
                return Order.STOP
        feeders = upstream or sources
        if not feeders or any(feeder.process for feeder in feeders):
            return Order.GO_ON
        return Order.DRAIN if upstream else Order.STOP

    def _end_abandoned_topics(self) -> None:
        """Users' loops over a dead node's topics must finish too."""
        for topic, member in self._pipeline.publishers.items():
            if self._children[member.name].vitals.phase != Phase.DONE:
                with suppress(InputError):
                    Publisher(topic, self._folder.name).close()

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM stop the nodes in order, and do nothing once those have ended."""

        def on_signal(*_: object) -> None:
            # `timeout` and wrappers pass one Ctrl-C on twice.
            if self._seconds_stopping > 0.5:
                self._interruptions += 1
            self._interruptions = max(self._interruptions, 1)
            for vitals in self._pipeline.vitals.values():
                vitals.interrupted = True

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
        earlier = {number: signal.signal(number, on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
