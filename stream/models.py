"""Model files: a magic word, a version, a checksum, and the model in the bus's own encoding."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kinopsis.core.errors import InputError
from kinopsis.core.recognition.recipe import Kind, Recipe
from kinopsis.stream.bus import wire
from kinopsis.stream.files import write_whole

if TYPE_CHECKING:
    from kinopsis.core.recognition.model import Model

MAGIC = b"KINOPSIS MODEL\r\n"
VERSION = 1  # a change to the descriptors counts too: stored examples would lose their meaning
MAX_BYTES = 128 << 20
_HEAD = struct.Struct(f"<{len(MAGIC)}sII")  # then the version, and the CRC-32 of the rest


@dataclass(frozen=True)
class _Front:
    recipe: Recipe


def model_bytes(model: "Model") -> bytes:
    body = wire.encode(model)
    return _HEAD.pack(MAGIC, VERSION, zlib.crc32(body)) + body


def save_model(model: "Model", path: str | os.PathLike[str], overwrite: bool = False) -> None:
    write_whole(Path(path), model_bytes(model), overwrite)


def load_model(path: str | os.PathLike[str]) -> "Model":
    with _body(path) as body:
        from kinopsis.core.recognition.model import Model, Recogniser  # which compiles

        model = wire.decode(body, Model)
        Recogniser(model)  # which checks the examples against the recipe
    return model


def model_kind(path: str | os.PathLike[str]) -> Kind:
    """Quicker than `load_model`, as it compiles nothing."""
    with _body(path) as body:
        return wire.decode(body, _Front).recipe.kind


@contextmanager
def _body(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """What follows the head. Whatever is then found wrong with it is reported as damage."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(_HEAD.size)
            if len(head) < _HEAD.size or not head.startswith(MAGIC):
                raise InputError(f"{path}: it is not a model file; `kinopsis train` makes those")
            body = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    _, version, checksum = _HEAD.unpack(head)
    if version != VERSION:
        raise InputError(f"{path}: its format is version {version}, not {VERSION}; train it again")
    if len(body) > MAX_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        if zlib.crc32(body) != checksum:
            raise InputError("it was cut short or changed")
        yield body
    except InputError as error:
        raise InputError(f"{path}: the model is damaged: {error}") from None
