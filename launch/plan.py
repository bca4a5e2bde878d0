"""A launch file: which nodes run, and with what settings. `kinopsis run` builds one from flags."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Settings
from kinopsis.stream.messages.topics import without_camera
from kinopsis.stream.text import read_text

Model = TypeVar("Model", bound=BaseModel)


class NodePlan(BaseModel):
    """A `[nodes.NAME]` table. Keys other than these are the node's own settings."""

    model_config = ConfigDict(frozen=True, extra="allow")

    kind: str | None = None  # one of ours or `module:Class`; by default the node's name
    host: str | None = None
    patience: float = Field(60.0, gt=0)  # seconds that starting, finishing or a step may take

    def kind_of(self, name: str) -> str:
        return self.kind or without_camera(name)


class HostPlan(Settings):
    address: str  # name:port, where the other hosts reach it
    wants: tuple[str, ...] = ()  # topics of other hosts that users' programs read here
    quality: int = Field(90, ge=1, le=100)  # of the JPEG frames that it sends


class Plan(Settings):
    name: str = "default"
    seed: int = Field(0, ge=0, lt=2**63)
    realtime: bool = False
    wait_for: tuple[str, ...] = ()
    out: Path | None = None
    overwrite: bool = False
    repeat: Literal["frames", "commands", "steps"] = "frames"  # how much of a recorded source's run
    keys: Path | None = None
    hosts: dict[str, HostPlan] = Field(default_factory=dict)
    nodes: dict[str, NodePlan] = Field(min_length=1)


def read_table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, 1 << 20))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: it is not valid TOML: {error}") from None


def assign(table: dict[str, Any], assignment: str, prefix: str = "") -> None:
    """Apply `node.key=value`, where the value is TOML, or else plain text."""
    key, equals, text = assignment.partition("=")
    node, dot, setting = f"{prefix}{key.strip()}".partition(".")
    if not (equals and dot and re.fullmatch(r"[\w/.@-]+", f"{node}.{setting}") and setting):
        # It is not quoted, since it may be an address with a password.
        raise InputError(f"a setting should read {'' if prefix else 'NODE.'}KEY=VALUE")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    try:
        table["nodes"][node][setting] = value
    except (KeyError, TypeError):
        raise InputError(f"{node}.{setting}: this pipeline has no node called {node!r}") from None


def validated(model: type[Model], table: dict[str, Any], folder: Path, where: str = "") -> Model:
    """Check a table against a model, whose paths are then relative to `folder`."""
    try:
        return model.model_validate(table, context={"folder": folder})
    except ValidationError as errors:
        error = min(errors.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in (where, *error["loc"]) if part != "")
        problem = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            known = ", ".join(model.model_fields) if len(error["loc"]) == 1 else ""
            problem = "there is no such setting" + (f"; there are {known}" if known else "")
        raise InputError(f"{key}: {problem[0].lower()}{problem[1:]}") from None
