"""What a recording holds, and what its files are called."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

MAGIC = b"\x89MCAP0\r\n"
VERSION = 1
METADATA = "kinopsis"  # the name of the header's record

# Why a channel is there. Those without a role are for other tools only.
Role = Literal["messages", "packets", "images", "steps", "commands", "calibration"]
Images = Literal["exact", "plain", "jpeg"]


@dataclass(frozen=True, kw_only=True)
class Header:
    """The start of every part."""

    id: str  # shared by the parts of one recording
    part: int = 1
    live: bool = False
    whole: bool = True  # whether it began with its run
    images: Images = "exact"
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class RecordedCommand:
    """For people to read; a node is given its commands again from its steps."""

    index: int
    time: float
    topic: str  # the first of the node that obeyed it
    name: str
    arguments: str  # JSON


@dataclass(frozen=True)
class RecordedStep:
    index: int
    life: int
    resumed: bytes
    inputs: dict[str, int]
    repeats: dict[str, int]
    commands: list[tuple[str, dict[str, Any]]]


def nanoseconds(time: float) -> int:
    """ROS has no time before 0, nor after 2038."""
    return min(max(round(Fraction(time) * 10**9), 0), 2**31 * 10**9 - 1)


def is_mcap(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def part_path(first: Path, part: int) -> Path:
    """`run.mcap`, `run.2.mcap`, `run.3.mcap`..."""
    return first if part == 1 else first.with_suffix(f".{part}{first.suffix}")


def first_path(path: Path, part: int) -> Path:
    return path.with_stem(path.stem.removesuffix(f".{part}")) if part > 1 else path


def later_parts(first: Path) -> dict[int, Path]:
    """The files that are named as further parts, in order."""
    pattern = re.compile(rf"{re.escape(first.stem)}\.([0-9]+){re.escape(first.suffix)}")
    beside = first.parent.iterdir() if first.parent.is_dir() else ()
    found = {int(match[1]): path for path in beside if (match := pattern.fullmatch(path.name))}
    return {part: found[part] for part in sorted(found) if part > 1}
