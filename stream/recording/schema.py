"""Derives a ROS 2 message definition from a dataclass.

What ROS lacks is spelt with helper types, which `cdr` knows by their names.
"""

import dataclasses
import re
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from kinopsis.stream.bus.wire import scalar_type

HELPERS = "kinopsis_std"
SEPARATOR = "=" * 80 + "\nMSG: "

_PLAIN = {bool: "bool", int: "int64", float: "float64", str: "string", bytes: "uint8[]"}
_ARRAY_TYPES = re.compile(r"bool|u?int\d+|float(32|64)")


def definition(kind: type) -> tuple[str, str]:
    """The name of a dataclass's ROS type, and its definition with all that it depends on."""
    builder = _Builder()
    name = builder.spelling(kind)
    text = builder.types.pop(name)
    text += "".join(f"{SEPARATOR}{other}\n{body}" for other, body in builder.types.items())
    return name.replace("/", "/msg/"), text


class _Builder:
    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        self._enclosing: list[type] = []

    def spelling(self, hint: Any) -> str:
        origin, parts = get_origin(hint), get_args(hint)
        if hint in _PLAIN:
            return _PLAIN[hint]
        if origin is Literal and len(kinds := {type(part) for part in parts}) == 1:
            return self.spelling(kinds.pop())
        if origin in (Union, UnionType) and len(parts) == 2 and NoneType in parts:
            return self._element(parts[parts[0] is NoneType]) + "[<=1]"
        if parts and (origin is list or (origin is tuple and parts[-1] is ...)):
            return self._element(parts[0]) + "[]"
        if parts and origin is tuple:
            if all(part == parts[0] for part in parts):
                return f"{self._element(parts[0])}[{len(parts)}]"
            return self._helper(
                "Tuple", {f"item{n}": self.spelling(p) for n, p in enumerate(parts)}
            )
        if parts and origin is dict:
            entry = {"key": self.spelling(parts[0]), "value": self.spelling(parts[1])}
            return self._helper("Entry", entry) + "[]"
        scalar = scalar_type(hint) if origin is np.ndarray else None
        if scalar and _ARRAY_TYPES.fullmatch(name := np.dtype(scalar).name):
            return self._define(
                f"{HELPERS}/Array{name.title()}", {"shape": "uint32[]", "data": f"{name}[]"}
            )
        if isinstance(hint, type) and hint not in self._enclosing and (fields := _fields(hint)):
            self._enclosing.append(hint)
            spelt = {name: self.spelling(field) for name, field in fields.items()}
            self._enclosing.pop()
            package = re.sub("[^a-z0-9]", "", hint.__module__.partition(".")[0].lower())
            return self._define(f"{package}_msgs/{_camel(hint.__name__)}", spelt)
        return self._define(f"{HELPERS}/Msgpack", {"data": "uint8[]"})

    def _element(self, hint: Any) -> str:
        """ROS has no sequence of sequences, so the inner one is wrapped."""
        spelt = self.spelling(hint)
        if spelt.endswith("]") or spelt == "uint8":
            return self._helper("Value", {"value": spelt})
        return spelt

    def _helper(self, role: str, fields: dict[str, str]) -> str:
        words = "".join(
            _camel(spelt.rpartition("/")[2].replace("[]", " list").replace("[<=1]", " maybe"))
            for spelt in fields.values()
        )
        return self._define(f"{HELPERS}/{role}{words}", fields)

    def _define(self, name: str, fields: dict[str, str]) -> str:
        body = "".join(f"{spelt} {field}\n" for field, spelt in fields.items())
        while self.types.setdefault(name, body) != body:
            name += "Other"
        return name


def _fields(kind: type) -> dict[str, Any]:
    if not dataclasses.is_dataclass(kind):
        return {}
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _camel(text: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", text))
