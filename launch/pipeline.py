"""From a plan to nodes that are made, checked and wired, but not yet running."""

import graphlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.launch import rerun
from kinopsis.launch.hosts import Share
from kinopsis.launch.implied import with_implied
from kinopsis.launch.kinds import node_class, settings_class
from kinopsis.launch.plan import NodePlan, Plan, validated
from kinopsis.nodes.base import Component, Context, Node, Producer, Sink, Topics
from kinopsis.nodes.running.runner import Wiring
from kinopsis.nodes.vitals import Vitals
from kinopsis.stream.bus.folder import check_name
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.labels import Labels, Taught
from kinopsis.stream.messages.odometry import Features, Map, Pose
from kinopsis.stream.messages.tracks import Tracks

# What a lone node takes the others to be.
_USUAL_NODES = "capture", "tracker", "classifier"
_USUAL_TOPICS: tuple[type[Message], ...] = (Frame, Features, Tracks, Pose, Map, Labels, Taught)


@dataclass
class Member:
    name: str
    plan: NodePlan
    node: Component[Any]

    @property
    def kind(self) -> str:
        return self.plan.kind_of(self.name)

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

    def __init__(
        self, plan: Plan, folder: Path = Path(), alone: bool = False, host: str | None = None
    ) -> None:
        cv2.setNumThreads(1)  # nodes are the parallelism, and a pool would not survive a fork
        self.plan = plan
        self._folder = folder
        self.members: dict[str, Member] = {}
        self.sources: dict[str, Producer[Any]] = {}
        self.publishers: dict[str, Member] = {}
        self.vitals: dict[str, Vitals] = {}
        self._calibrations: dict[str, Camera] = {}
        self.files: dict[str, Path] = {}
        self._kinds = {kind: kind for kind in _USUAL_NODES if alone}
        self._kinds |= {name: table.kind_of(name) for name, table in plan.nodes.items()}
        self.topics: Topics = {kind.topic: kind for kind in _USUAL_TOPICS} if alone else {}
        self.settings: dict[str, Any] = plan.model_dump(mode="json") | {"nodes": {}}

        spread = host or plan.hosts or any(table.host for table in plan.nodes.values())
        share = Share(plan, host) if spread else None
        # Nodes that share a name on the bus must each have a monitor of their own.
        self.owner = host or (next(iter(plan.nodes)).replace("/", "-") if alone else "")
        self._add(with_implied(share.nodes if share else plan.nodes, plan, self.owner))
        self._recording = next((s.recording for s in self.sources.values() if s.recording), None)
        if self._recording and not plan.wait_for:
            self._add(rerun.missing_inputs(self._recording, self.topics.keys() - self.publishers))
        if share:
            self.topics |= share.remote_topics()
            nodes = [member.node for member in self.members.values()]
            self._add(share.bridge(nodes, self.publishers))

        sources = self.sources.values()
        self.live = bool(plan.realtime or share or not sources or any(s.live for s in sources))
        for member in self.members.values():
            member.node.context = replace(member.node.context, live=self.live)
        self._check()
        for member in self.members.values():
            if member.node.calibration:  # sources come first, so a camera file wins
                self._calibrations[member.node.context.camera] = member.node.calibration
            if member.kind in rerun.ESTIMATORS:
                self.files |= rerun.files_named(member.name, member.node.settings)

    @property
    def cameras(self) -> list[str]:
        return sorted({member.node.context.camera for member in self.members.values()})

    def size(self, member: Member) -> tuple[int, int] | None:
        """Of the frames of a node's camera, unless they come from outside."""
        source = self.publishers.get(member.node.context.topic(Frame))
        return source.node.size if source and isinstance(source.node, Producer) else None

    def upstream(self, member: Member) -> dict[str, Member]:
        """The inputs that a node cannot finish before, with their publishers."""
        topics = [] if member.service else list(member.node.topics_in())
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
        wiring = Wiring(
            readers=readers,
            lossless=frozenset() if self.live else upstream,
            awaited=frozenset(awaited),
            upstream=upstream,
            checked=self.size(member) is not None,
            rebuild=lambda: self._rebuilt(member),
        )
        recording, topic = self._recording, next(iter(member.node.topics_out()), "")
        if not recording or topic not in recording.topics("steps") or self.plan.repeat == "frames":
            return wiring
        if self.plan.repeat == "commands":
            return replace(wiring, commands=partial(recording.commands, topic))
        return replace(wiring, script=partial(recording.steps, topic))

    def _add(self, tables: dict[str, NodePlan]) -> None:
        recorded = any(table.kind_of(name) == "recorder" for name, table in tables.items())
        # Sources go first: a missing file is reported before anything compiles.
        for name in sorted(tables, key=lambda name: tables[name].kind_of(name) != "capture"):
            member = Member(check_name(name, "node"), tables[name], self._made(name, tables[name]))
            self.members[name], self.vitals[name], node = member, Vitals.shared(), member.node
            self._kinds[name] = member.kind
            node.context = Context(
                name,
                self.plan.name,
                False,
                self.topics,
                self.settings,
                self.vitals,
                self._calibrations,
                self.files,
                recorded,
                self._kinds,
            )
            self.settings["nodes"][name] = member.plan.model_dump(
                include=set(NodePlan.model_fields), exclude_unset=True
            ) | node.settings.model_dump(mode="json")
            if isinstance(node, Producer) and not node.service:
                self.sources[name] = node
            if isinstance(node, Node):
                self.topics |= node.topics_in()
            self.topics |= node.topics_out()
            for topic in node.topics_out():
                if (first := self.publishers.setdefault(topic, member)) is not member:
                    raise InputError(f"{first.name} and {name} both publish {topic!r}")

    def _made(self, name: str, table: NodePlan) -> Component[Any]:
        kind = node_class(table.kind_of(name), self._folder)
        settings = validated(settings_class(kind), table.model_extra or {}, self._folder, name)
        if (
            table.kind_of(name) == "sfm"
            and not {"camera", "intrinsics"} & settings.model_fields_set
        ):
            for source in self.sources.values():  # a data set's own calibration serves
                if source.calibration and source.context.camera == Context(name).camera:
                    settings = settings.model_copy(update={"intrinsics": source.calibration})
        return kind(settings, self.plan.seed)

    def _check(self) -> None:
        if self.plan.repeat == "steps":
            late = any(getattr(source.settings, "start", None) for source in self.sources.values())
            rerun.check_repeatable(self._recording, self.live or late)
        for member in self.members.values():
            member.node.check_context()
            if size := self.size(member):
                member.node.check(size)
            if isinstance(member.node, Node) and not self.live:
                self._check_inputs(member)
        graph = {
            name: [each.name for each in self.upstream(member).values()]
            for name, member in self.members.items()
        }
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            raise InputError(f"data must flow one way: {' > '.join(error.args[1])}") from None

    def _check_inputs(self, member: Member) -> None:
        """A file would race ahead of a user's program, and give other results each time."""
        topics = list(member.node.topics_in())
        if self._recording or member.kind not in rerun.ESTIMATORS:
            del topics[1:]  # those were never published, or may be optional
        for topic in topics:
            if topic not in self.publishers and not self.plan.wait_for:
                raise InputError(
                    f"{member.name} needs {topic!r}, which no node publishes; "
                    "if your program does, pass --wait-for ITS_READER or --realtime"
                )

    def _rebuilt(self, member: Member) -> Component[Any]:
        node = type(member.node)(member.node.settings, self.plan.seed)
        node.context = member.node.context
        if size := self.size(member):
            node.check(size)
        return node
