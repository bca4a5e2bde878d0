"""One host's share of a launch file that spans several, and what its bridge must carry."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.launch.kinds import KINDS, node_class
from kinopsis.launch.plan import NodePlan, Plan
from kinopsis.nodes.base import Component, Context, Node, Topics
from kinopsis.stream.bus.folder import check_name


class Share:
    """Nodes with no `host` run on the first of `[hosts]`."""

    def __init__(self, plan: Plan, host: str | None) -> None:
        if host is None or host not in plan.hosts:
            known = ", ".join(plan.hosts) or "none"
            raise InputError(f"--host must name one of its [hosts]: {known}")
        self._plan, self.host = plan, host
        first = next(iter(plan.hosts))
        self._hosts = {name: table.host or first for name, table in plan.nodes.items()}
        for name, where in self._hosts.items():
            if check_name(where, "host") not in plan.hosts:
                raise InputError(f"{name}.host: {where!r} is not among the [hosts]")
        self.nodes = {
            name: plan.nodes[name] for name, where in self._hosts.items() if where == host
        }
        self._remote = {name: table for name, table in plan.nodes.items() if name not in self.nodes}

    def remote_topics(self) -> Topics:
        """Those of our own kinds of node. A user's class need not be installed on every host."""
        return {
            Context(name).topic(kind): kind
            for name, table in self._remote.items()
            if table.kind_of(name) in KINDS
            for kind in node_class(table.kind_of(name), Path()).publishes
        }

    def bridge(self, nodes: list[Component[Any]], published: Iterable[str]) -> dict[str, NodePlan]:
        """The tables of this host's bridge, given its other nodes and their topics."""
        plan, wants = self._plan, self._plan.hosts[self.host].wants
        offered = {*self.remote_topics(), *wants}
        unknown = any(table.kind_of(name) not in KINDS for name, table in self._remote.items())
        essential: list[str] = []
        others = list(wants)
        for node in nodes:
            for place, topic in enumerate(node.topics_in()):
                if topic in offered or (unknown and isinstance(node, Node)):
                    side = (isinstance(node, Node) and place) or getattr(node, "service", False)
                    (others if side else essential).append(topic)
        essential = [topic for topic in essential if topic not in published]
        if not self.nodes or all(getattr(node, "service", False) for node in nodes):
            essential += others
        statuses = [f"status@{host}" for host in plan.hosts if host != self.host]
        wanted = dict.fromkeys([*essential, *others, *statuses])
        settings: dict[str, Any] = {
            "here": self.host,
            "addresses": {name: host.address for name, host in plan.hosts.items()},
            "keys": plan.keys and plan.keys.absolute(),
            "quality": plan.hosts[self.host].quality,
            "fetch": [topic for topic in wanted if topic not in published],
            "essential": essential,
            "remote_nodes": {name: self._hosts[name] for name in self._remote},
        }
        return {
            f"{half}@{self.host}": NodePlan(kind=f"kinopsis.nodes.bridge.{module}", **settings)
            for half, module in (
                ("serve", "serving:ServingNode"),
                ("fetch", "fetching:FetchingNode"),
            )
        }
