"""Tables of nodes, for the terminal."""

from collections.abc import Mapping
from typing import Any

from rich.table import Table

from kinopsis.stream.messages.status import NodeStatus

_COSTS = {"cpu_ms": "CPU ms", "latency_ms_p50": "latency ms p50", "latency_ms_p99": "p99"}
_INKS = {"running": "green", "waiting": "yellow", "down": "red"}


def summary_table(nodes: Mapping[str, Mapping[str, Any]]) -> Table:
    return _table(nodes, {"frames": "frames", "dropped": "dropped", **_COSTS})


def status_table(nodes: Mapping[str, NodeStatus]) -> Table:
    counts = {key: key for key in ("state", "frames", "dropped", "restarts")}
    columns = {**counts, "rate": "a second", **_COSTS, "reason": "reason"}
    return _table({name: vars(node) for name, node in nodes.items()}, columns)


def _table(nodes: Mapping[str, Mapping[str, Any]], columns: dict[str, str]) -> Table:
    table = Table("node", box=None)
    for key, title in columns.items():
        table.add_column(title, justify="left" if key in ("state", "reason") else "right")
    for name, node in nodes.items():
        cells = (_cell(node[key]) for key in columns)
        table.add_row(name, *cells, style=_INKS.get(node.get("state", "")))
    return table


def _cell(value: float | str | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if isinstance(value, float) else str(value)
