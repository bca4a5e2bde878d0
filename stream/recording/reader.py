"""Reads a recording of ours: one file, and the parts that follow it."""

import logging
from collections.abc import Iterator
from dataclasses import field, make_dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from kinopsis.core.errors import InputError
from kinopsis.stream.bus import wire
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import camera_of, message_type
from kinopsis.stream.recording import layout
from kinopsis.stream.recording.cdr import Cdr
from kinopsis.stream.recording.layout import Header, RecordedStep, Role, is_mcap
from kinopsis.stream.recording.mcap_file import McapFile

log = logging.getLogger(__name__)

Kind = TypeVar("Kind")


class Entry(NamedTuple):
    part: int
    sequence: int
    time: int  # nanoseconds
    fields: dict[str, Any]


class Recording:
    def __init__(self, path: Path | str, opened: McapFile | None = None) -> None:
        self.path = Path(path)
        try:
            first = opened or (None if self.path.is_dir() else McapFile(self.path))
            if not (first and (header := header_of(first))):
                raise InputError(
                    f"{path}: it is not a Kinopsis recording; `kinopsis run` reads bags"
                )
            self.header, self.parts = header, [first]
            self.interrupted = False  # whether the recorder died, and missed some of the run
            for part, later in layout.later_parts(
                layout.first_path(self.path, header.part)
            ).items():
                if part > header.part and is_mcap(later):
                    file = McapFile(later)
                    if (other := header_of(file)) and other.id == header.id:
                        self.parts.append(file)
                        self.interrupted |= header.whole and not other.whole
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        for file in self.parts:
            file.warn_if_cut()
        self._warned: set[str] = set()

    def topics(self, role: Role) -> list[str]:
        channels = [channel.metadata for part in self.parts for channel in part.channels.values()]
        return sorted({about.get("topic", "") for about in channels if about.get("role") == role})

    def cameras(self) -> list[str]:
        """Those with frames. The only camera of a run is called ""."""
        packed = {camera_of(topic) for topic in self.topics("packets")}
        return sorted(packed | set(self.topics("images")))

    def count(self, role: Role, topic: str) -> int:
        return sum(part.counts[n] for part in self.parts for n in channels(part, role, topic))

    @property
    def whole(self) -> bool:
        """Whether it begins where its run did."""
        return self.header.whole and self.header.part == 1

    def last_time(self, role: Role, topic: str) -> float:
        return max(part.last_time(channels(part, role, topic)) for part in self.parts) / 1e9

    def span(self) -> tuple[float, float]:
        """The times of its first and last frames; or, if it has none, of its states."""
        roles: list[Role] = ["packets", "images"] if self.cameras() else ["messages"]
        held = [(role, topic) for role in roles for topic in self.topics(role)]
        firsts = (
            next(part.messages(channels(part, *each)), None) for each in held for part in self.parts
        )
        first = min((record.time for record in firsts if record), default=0) / 1e9
        return first, max((self.last_time(*each) for each in held), default=0.0)

    def entries(self, role: Role, topic: str, start: int = 0) -> Iterator[Entry]:
        """Those that cannot be decoded are left out, with a warning."""
        for number, part in enumerate(self.parts):
            for record in part.messages(channels(part, role, topic), start):
                start = 0
                schema = part.schemas.get(part.channels[record.channel].schema_id)
                try:
                    fields = _cdr(schema.data if schema else b"").decode(record.data)
                except InputError as error:
                    self.warn(topic, error)
                    continue
                yield Entry(number, record.sequence, record.time, fields)

    def typed(self, entry: Entry, kind: type[Kind], topic: str) -> Kind | None:
        """Checked as the bus checks it. A field newer than the recording gets its default."""
        try:
            return wire.decode(wire.encode(entry.fields), kind)
        except InputError as error:
            self.warn(topic, error)
            return None

    def kind(self, topic: str) -> type[Message]:
        """A topic's message type. One that this program has not imported is made up."""
        known = message_type(topic)
        about = [p.channels[n].metadata for p in self.parts for n in channels(p, "messages", topic)]
        version = about[0].get("version", "") if about else ""
        if known is Frame or not version.isdecimal() or len(version) > 9:
            raise InputError(f"{self.path}: it has no messages on {topic!r}")
        if known and known.version != int(version):
            raise InputError(
                f"{self.path}: its {topic!r} has version {version}, not {known.version}"
            )
        first = next(self.entries("messages", topic), None)
        return known or _stand_in(tuple(first.fields if first else ()), int(version))

    def messages(self, topic: str, start: float = 0.0) -> Iterator[Message]:
        """A topic's states, from the time `start` on the frames' clock."""
        kind = self.kind(topic)
        for entry in self.entries("messages", topic, layout.nanoseconds(max(start - 1e-6, 0))):
            if message := self.typed(entry, kind, topic):
                yield message

    def steps(self, topic: str) -> Iterator[tuple[int, wire.Step]]:
        """What the node with this first topic did: each frame's index, and what went into it."""
        for entry in self.entries("steps", topic):
            if step := self.typed(entry, RecordedStep, topic):
                told = [wire.Command(name, arguments) for name, arguments in step.commands]
                yield (
                    step.index,
                    wire.Step(step.life, step.resumed, step.inputs, told, step.repeats),
                )

    def commands(self, topic: str) -> Iterator[tuple[int, wire.Command]]:
        """Those that the node with this first topic obeyed, each with the frame that followed."""
        if self.topics("commands"):
            for index, step in self.steps(topic):
                yield from ((index, command) for command in step.commands)

    def survey(self) -> dict[str, str]:
        """What `kinopsis info` says of the run."""
        settings, nodes = self.header.settings, self.header.settings.get("nodes")
        return {
            "run": f"{'live' if self.header.live else 'on a file'}, seed {settings.get('seed')}, "
            + ("from its start" if self.whole else "from some way in"),
            "nodes": ", ".join(nodes) if isinstance(nodes, dict) else "",
        }

    def warn(self, topic: str, error: InputError) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s: leaving out part of %r: %s", self.path, topic, error)


def header_of(file: McapFile) -> Header | None:
    """None for a bag that another program wrote."""
    if layout.METADATA not in file.metadata:
        return None
    described = file.metadata[layout.METADATA]
    if (version := described.get("version")) != str(layout.VERSION):
        raise InputError(
            f"{file.path}: its format has version {version!r:.20}, not {layout.VERSION}"
        )
    try:
        return msgspec.json.decode(described.get("header", ""), type=Header)
    except (msgspec.DecodeError, RecursionError):
        raise InputError(f"{file.path}: its header is damaged") from None


def channels(file: McapFile, role: Role, topic: str) -> set[int]:
    wanted = {"role": role, "topic": topic}.items()
    return {n for n, channel in file.channels.items() if wanted <= channel.metadata.items()}


@cache
def _cdr(definition: bytes) -> Cdr:
    return Cdr(definition.decode(errors="replace"))


@cache
def _stand_in(names: tuple[str, ...], version: int) -> type[Message]:
    own = [(name, Any, field(default=None)) for name in names if name not in ("index", "time")]
    try:
        if len(own) > 256 or any(name.startswith("__") for name in names):
            raise TypeError("it has too many fields, or a private one")
        return make_dataclass(
            "Recorded",
            own,
            bases=(Message,),
            namespace={"version": version},
            frozen=True,
            kw_only=True,
        )
    except TypeError as error:  # it refuses any name that is not an identifier
        raise InputError(f"a recorded message type cannot be used: {error}") from None
