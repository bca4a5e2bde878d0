"""From a plan to nodes that are made, checked and wired, but not yet running."""

import graphlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.launch.kinds import node_class, settings_class
from kinopsis.launch.plan import NodePlan, Plan, validated
from kinopsis.nodes.base import Component, Context, Node, Producer, Sink, Topics
from kinopsis.nodes.running.runner import Wiring
from kinopsis.nodes.vitals import Vitals
from kinopsis.stream.bus.folder import check_name
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.labels import Labels
from kinopsis.stream.messages.odometry import Map, Pose
from kinopsis.stream.messages.tracks import Tracks

_USUAL_TOPICS: tuple[type[Message], ...] = (Frame, Tracks, Pose, Map, Labels)


@dataclass
class Member:
    name: str
    plan: NodePlan
    node: Component[Any]

    @property
    def kind(self) -> str:
        return _kind(self.name, self.plan)

    @property
    def working(self) -> bool:
        """Whether it makes frames or estimates, as against storing or showing them."""
        return not (self.service or isinstance(self.node, Sink))

    @property
    def service(self) -> bool:
        return isinstance(self.node, Producer) and self.node.service


class Pipeline:
    """Raises `InputError` for anything wrong with the plan, and touches no output.

    `alone` means that the one node joins others that are started separately.
    """

    def __init__(self, plan: Plan, folder: Path = Path(), alone: bool = False) -> None:
        self.plan, self.alone = plan, alone
        self._folder = folder
        self.members: dict[str, Member] = {}
        self.sources: dict[str, Producer[Any]] = {}
        # Sources go first: a missing file is reported before anything compiles.
        tables = sorted(self._tables().items(), key=lambda item: _kind(*item) != "capture")
        for name, table in tables:
            self._add(name, table)
        sources = self.sources.values()
        self.live = plan.realtime or not sources or any(source.live for source in sources)
        self.settings = plan.model_dump(mode="json", exclude={"nodes"}) | {
            "nodes": {
                name: member.plan.model_dump(include=set(NodePlan.model_fields), exclude_none=True)
                | member.node.settings.model_dump(mode="json")
                for name, member in self.members.items()
            }
        }
        self.vitals = {name: Vitals.shared() for name in self.members}
        topics: Topics = {kind.topic: kind for kind in _USUAL_TOPICS} if alone else {}
        for member in self.members.values():
            member.node.context = Context(
                member.name, plan.name, self.live, topics, self.settings, self.vitals
            )
        self.publishers = self._publishers(topics)
        self._check()

    @property
    def cameras(self) -> list[str]:
        return sorted({member.node.context.camera for member in self.members.values()})

    def size(self, member: Member) -> tuple[int, int] | None:
        """Of the frames of a node's camera, unless they come from outside."""
        source = self.publishers.get(member.node.context.topic(Frame))
        return source.node.size if source and isinstance(source.node, Producer) else None

    def upstream(self, member: Member) -> dict[str, Member]:
        """The inputs that a node cannot finish before, with their publishers."""
        topics = list(member.node.topics_in())
        if isinstance(member.node, Node) and self.live:
            del topics[1:]
        found = {topic: self.publishers[topic] for topic in topics if topic in self.publishers}
        return {topic: publisher for topic, publisher in found.items() if not publisher.service}

    def wiring(self, member: Member, guests: Iterable[tuple[str, str]]) -> Wiring:
        """`guests` are the readers of `--wait-for`, each with its topic."""
        readers: dict[str, list[str]] = {}
        awaited: set[str] = set()
        if not self.live:
            for guest, topic in guests:
                readers.setdefault(topic, []).append(guest)
            for other in self.members.values():
                for topic in self.upstream(other):
                    readers.setdefault(topic, []).append(other.name)
                if isinstance(other.node, Node):
                    sides = list(other.node.topics_in())[1:]
                    # A user's own topic is waited for if the user's program is.
                    awaited.update(t for t in sides if t in self.publishers or self.plan.wait_for)
        upstream = frozenset(self.upstream(member))
        return Wiring(
            readers=readers,
            lossless=frozenset() if self.live else upstream,
            awaited=frozenset(awaited),
            upstream=upstream,
            checked=self.size(member) is not None,
            rebuild=lambda: self._rebuilt(member),
        )

    def _tables(self) -> dict[str, NodePlan]:
        """The plan's nodes, and those that its options imply."""
        tables = dict(self.plan.nodes)
        suffix = f"@{next(iter(tables)).replace('/', '-')}" if self.alone else ""
        implied: dict[str, dict[str, Any]] = {"monitor": {}}
        if self.plan.out:
            implied["writer"] = {"out": self.plan.out.absolute()}
        for kind, settings in implied.items():
            if kind + suffix in tables:
                raise InputError(f"nodes.{kind}: that name is taken by a node of every run")
            tables[kind + suffix] = NodePlan(kind=kind, **settings)
        return tables

    def _add(self, name: str, table: NodePlan) -> None:
        check_name(name, "node")
        kind = node_class(_kind(name, table), self._folder)
        settings = validated(settings_class(kind), table.model_extra or {}, self._folder, name)
        if _kind(name, table) == "sfm" and not {"camera", "intrinsics"} & settings.model_fields_set:
            for source in self.sources.values():  # a data set's own calibration serves
                if source.calibration and source.context.camera == Context(name).camera:
                    settings = settings.model_copy(update={"intrinsics": source.calibration})
        node = kind(settings, self.plan.seed)
        node.context = Context(name)
        self.members[name] = Member(name, table, node)
        if isinstance(node, Producer) and not node.service:
            self.sources[name] = node

    def _publishers(self, topics: Topics) -> dict[str, Member]:
        publishers: dict[str, Member] = {}
        for member in self.members.values():
            for topic, kind in member.node.topics_out().items():
                if topic in publishers:
                    raise InputError(
                        f"{publishers[topic].name} and {member.name} both publish {topic!r}"
                    )
                publishers[check_name(topic, "topic")] = member
                topics[topic] = kind
        for member in self.members.values():
            if isinstance(member.node, Node):
                topics.update(member.node.topics_in())
        return publishers

    def _check(self) -> None:
        for member in self.members.values():
            if size := self.size(member):
                member.node.check(size)
            if isinstance(member.node, Node) and not self.live:
                driver = next(iter(member.node.topics_in()))
                if driver not in self.publishers and not self.plan.wait_for:
                    raise InputError(f"{member.name} needs {driver!r}, which no node publishes")
        graph = {
            name: [each.name for each in self.upstream(member).values()]
            for name, member in self.members.items()
        }
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            raise InputError(f"data must flow one way: {' > '.join(error.args[1])}") from None

    def _rebuilt(self, member: Member) -> Component[Any]:
        node = type(member.node)(member.node.settings, self.plan.seed)
        node.context = member.node.context
        if size := self.size(member):
            node.check(size)
        return node


def _kind(name: str, table: NodePlan) -> str:
    return table.kind or name.rpartition("/")[2]
