"""Publishes `status` from the counters of all nodes, so that a dead one is reported too."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from kinopsis.core.arrays import Ints
from kinopsis.nodes.base import Port, Producer, Settings, Topics
from kinopsis.nodes.vitals import Phase, Vitals, latency_ms
from kinopsis.stream.messages.status import NodeState, NodeStatus, Status

_PERIOD = 0.25
_SAMPLES = 9  # they span two seconds
_STATES: dict[int, NodeState] = {Phase.STARTING: "starting", Phase.DONE: "done", Phase.DOWN: "down"}


@dataclass(frozen=True)
class _Sample:
    time: float
    frames: int
    cpu: float
    latencies: Ints


class MonitorNode(Producer[Settings]):
    service = True

    def __init__(self, settings: Settings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._began = time.monotonic()
        self._samples: dict[str, deque[_Sample]] = {}

    def topics_out(self) -> Topics:
        return {self.context.name.replace("monitor", "status", 1): Status}

    def run(self, port: Port) -> None:
        while True:
            due = time.monotonic() + _PERIOD
            port.send(self._status())
            while (left := due - time.monotonic()) > 0:
                port.idle(left)

    def finish(self) -> Iterable[Status]:
        yield self._status()

    def _status(self) -> Status:
        everyone = self.context.vitals
        return Status(
            index=everyone[self.context.name].frames,
            time=time.monotonic() - self._began,
            nodes={
                name: self._describe(name, vitals)
                for name, vitals in everyone.items()
                if name != self.context.name
            },
        )

    def _describe(self, name: str, vitals: Vitals) -> NodeStatus:
        samples = self._samples.setdefault(name, deque(maxlen=_SAMPLES))
        samples.append(_Sample(time.monotonic(), vitals.frames, vitals.cpu, vitals.histogram()))
        old, new = samples[0], samples[-1]
        frames, latencies = new.frames - old.frames, new.latencies - old.latencies
        reason = vitals.read("error" if vitals.phase == Phase.DOWN else "reason")
        if not (reason or frames or vitals.phase != Phase.RUNNING or len(samples) < _SAMPLES):
            reason = "no input"
        return NodeStatus(
            state=_STATES.get(vitals.phase, "waiting" if reason else "running"),
            reason=reason,
            pid=vitals.pid,
            index=vitals.index,
            frames=vitals.frames,
            dropped=vitals.dropped,
            refused=vitals.refused,
            restarts=vitals.life,
            gap=vitals.gap,
            rate=frames / (new.time - old.time) if frames else 0.0,
            cpu_ms=1000 * (new.cpu - old.cpu) / frames if frames else None,
            latency_ms_p50=latency_ms(latencies, 0.5),
            latency_ms_p99=latency_ms(latencies, 0.99),
        )
