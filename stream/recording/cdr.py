"""Little-endian CDR, as ROS 2 uses it, for any message definition.

A definition is interpreted and never compiled, since it may come from a stranger's file. Messages
are written from objects or dicts, where a missing field is zero, and are read as dicts.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from kinopsis.core.errors import InputError
from kinopsis.stream.bus import wire
from kinopsis.stream.recording.schema import HELPERS, SEPARATOR

MAX_DEFINITION = 1 << 18  # characters
MAX_ITEMS = 1 << 20  # in one message, besides the numbers in arrays

_HEADER = b"\x00\x01\x00\x00"
_NAMES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64"
_NUMBERS = {
    name: struct.Struct(f"<{code}")
    for name, code in zip(_NAMES.split(), "?bBhHiIqQfd", strict=True)
}
_FIELD = re.compile(r"([\w/]+)(?:\[(<=1|[1-9][0-9]{0,5}|)\])? (\w+)")
_MALFORMED = (ValueError, TypeError, KeyError, OverflowError, RecursionError, struct.error)


class _Output(bytearray):
    def align(self, size: int) -> None:
        self.extend(bytes((len(_HEADER) - len(self)) % size))


class _Input:
    def __init__(self, data: bytes | memoryview) -> None:
        if data[:2] != _HEADER[:2]:
            raise ValueError("it is not little-endian CDR")
        self._data, self._at, self._items = memoryview(data)[len(_HEADER) :], 0, 0

    def take(self, size: int, count: int = 1) -> memoryview:
        start = self._at + (-self._at % size if count else 0)
        self._at = start + size * count
        if self._at > len(self._data):
            raise ValueError("it ends early")
        return self._data[start : self._at]

    def spend(self, items: int) -> None:
        self._items += items
        if self._items > MAX_ITEMS:
            raise ValueError(f"it has more than {MAX_ITEMS} items")


@dataclass(frozen=True)
class _Form:
    write: Callable[[_Output, Any], None]
    read: Callable[[_Input], Any]


class Cdr:
    """Raises `InputError` for a definition, a value or bytes that it cannot use."""

    def __init__(self, definition: str) -> None:
        if len(definition) > MAX_DEFINITION:
            raise InputError("a message definition is too long")
        own, *others = definition.split(SEPARATOR)
        self._bodies = {"": own} | dict(other.partition("\n")[::2] for other in others)
        self._forms: dict[str, _Form] = {"string": _STRING}
        try:
            self._form = self._named("")
        except _MALFORMED as error:
            raise InputError(f"a message definition is malformed: {error!r:.80}") from None

    def encode(self, value: Any) -> bytearray:
        out = _Output(_HEADER)
        try:
            self._form.write(out, value)
        except _MALFORMED as error:
            raise InputError(f"a message does not fit its type: {error}") from None
        return out

    def decode(self, data: bytes | memoryview) -> dict[str, Any]:
        try:
            fields: dict[str, Any] = self._form.read(_Input(data))
        except _MALFORMED as error:
            raise InputError(f"a message is malformed: {error}") from None
        return fields

    def _named(self, name: str) -> _Form:
        if name not in self._forms:
            self._forms[name] = _number(name) if name in _NUMBERS else self._composite(name)
        return self._forms[name]

    def _composite(self, name: str) -> _Form:
        matches = map(_FIELD.fullmatch, self._bodies[name].splitlines())
        fields = {match[3]: (match[1], match[2]) for match in matches if match}
        role = name.removeprefix(f"{HELPERS}/") if name.startswith(HELPERS) else ""
        if role.startswith("Array"):
            dtype = np.dtype(_NUMBERS[fields["data"][0]].format)
            return _converted(
                _struct({"shape": _numbers(np.dtype("<u4")), "data": _numbers(dtype)}),
                lambda array: {"shape": array.shape, "data": array},
                lambda parts: parts["data"].reshape(parts["shape"][:33]),
            )
        form = _struct({field: self._field(*spelt) for field, spelt in fields.items()})
        if role.startswith("Value"):
            return _converted(form, lambda value: {"value": value}, lambda parts: parts["value"])
        if role.startswith(("Tuple", "Entry")):
            return _converted(
                form,
                lambda items: dict(zip(fields, items, strict=True)),
                lambda parts: tuple(parts.values()),
            )
        if role.startswith("Msgpack"):
            return _converted(
                form,
                lambda value: {"data": wire.encode(value)},
                lambda parts: wire.decode(parts["data"], cast(Any, Any)),
            )
        return form

    def _field(self, name: str, bound: str | None) -> _Form:
        if bound is None:
            return self._named(name)
        if bound == "<=1":
            return _converted(
                _sequence(self._named(name)),
                lambda value: () if value is None else (value,),
                lambda items: items[0] if items else None,
            )
        if name == "uint8" and not bound:
            return _BYTES
        form = _sequence(self._named(name), int(bound or 0))
        if name.startswith(f"{HELPERS}/Entry"):
            return _converted(form, lambda mapping: mapping.items(), dict)
        return form


def _number(name: str) -> _Form:
    layout = _NUMBERS[name]

    def write(out: _Output, value: Any) -> None:
        out.align(layout.size)
        out += layout.pack(0 if value is None else value)

    return _Form(write, lambda source: layout.unpack(source.take(layout.size))[0])


_LENGTH = _number("uint32")


def _numbers(dtype: np.dtype[Any]) -> _Form:
    def write(out: _Output, values: Any) -> None:
        array = np.asarray(values, dtype)
        _LENGTH.write(out, array.size)
        if array.size:
            out.align(dtype.itemsize)
            out += array.ravel().data

    return _Form(
        write,
        lambda source: np.frombuffer(source.take(dtype.itemsize, _LENGTH.read(source)), dtype),
    )


def _sequence(item: _Form, length: int = 0) -> _Form:
    def write(out: _Output, values: Any) -> None:
        values = [None] * length if values is None else values
        if not length:
            _LENGTH.write(out, len(values))
        elif len(values) != length:
            raise ValueError(f"expected {length} items, not {len(values)}")
        for value in values:
            item.write(out, value)

    def read(source: _Input) -> list[Any]:
        count = length or _LENGTH.read(source)
        source.spend(count)
        return [item.read(source) for _ in range(count)]

    return _Form(write, read)


def _struct(fields: dict[str, _Form]) -> _Form:
    def write(out: _Output, value: Any) -> None:
        is_dict = isinstance(value, dict)
        for name, form in fields.items():
            form.write(out, value.get(name) if is_dict else getattr(value, name, None))

    def read(source: _Input) -> dict[str, Any]:
        source.spend(len(fields))
        return {name: form.read(source) for name, form in fields.items()}

    return _Form(write, read)


def _converted(form: _Form, stored: Callable[[Any], Any], used: Callable[[Any], Any]) -> _Form:
    return _Form(
        lambda out, value: form.write(out, stored(value)), lambda source: used(form.read(source))
    )


_BYTES = _converted(
    _numbers(np.dtype(np.uint8)),
    lambda data: np.frombuffer(data or b"", np.uint8),
    np.ndarray.tobytes,
)
_STRING = _converted(
    _BYTES, lambda text: (text or "").encode() + b"\0", lambda data: data[:-1].decode()
)
