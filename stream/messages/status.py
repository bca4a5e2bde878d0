"""How each node is doing."""

from dataclasses import dataclass
from typing import Literal

from kinopsis.stream.messages.base import Message

NodeState = Literal["starting", "running", "waiting", "done", "down"]


@dataclass(frozen=True, kw_only=True)
class NodeStatus:
    """Rate, CPU and latency cover the last two seconds; the counts, the whole run."""

    state: NodeState
    reason: str  # why it waits, or went down
    pid: int
    index: int  # of its latest frame
    frames: int
    dropped: int
    refused: int  # malformed messages
    restarts: int
    gap: float  # seconds without output around the latest restart
    rate: float  # frames a second
    cpu_ms: float | None  # a frame
    latency_ms_p50: float | None  # from capture
    latency_ms_p99: float | None


@dataclass(frozen=True, kw_only=True)
class Status(Message):
    """Four times a second. `index` counts these messages, and `time` is since the run began."""

    topic = "status"

    nodes: dict[str, NodeStatus]
