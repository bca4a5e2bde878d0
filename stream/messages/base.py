"""What every message has."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kinopsis.core.arrays import Image
from kinopsis.core.clock import MOST_SECONDS
from kinopsis.core.errors import InputError

MESSAGE_TYPES: dict[str, type["Message"]] = {}
SMALL_BYTES = 4 << 20


@dataclass(frozen=True, kw_only=True)
class Message:
    """A frozen dataclass from which the wire form is derived.

    Fields may be None, bool, int, float, str, bytes, literals, tuples, lists, dicts, dataclasses
    and numpy arrays. float64 arrays travel as nested lists, which suits small matrices; arrays of
    any other type travel as packed bytes, which suits bulk data.
    """

    topic: ClassVar[str]
    version: ClassVar[int] = 1
    most_bytes: ClassVar[int] = 64 << 20  # of its wire form

    index: int  # of the frame that this message describes
    time: float  # when that frame was captured, in seconds

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "topic" in vars(cls):
            MESSAGE_TYPES[cls.topic] = cls

    def check(self) -> None:
        """Raise `InputError` for what the fields' types allow, but a reader could not use."""
        if not abs(self.time) < MOST_SECONDS:
            raise InputError(
                f"a message's time must be a finite number of seconds, not {self.time}"
            )
        if not -1 <= self.index < 2**53:
            raise InputError(f"a message's index must be a frame's number, not {self.index}")


@dataclass(frozen=True, kw_only=True)
class Frame(Message):
    topic = "frames"

    image: Image


def check_shapes(owner: object, **shapes: tuple[int, ...]) -> None:
    """Fields that are None pass, and -1 stands for any length."""
    for name, wanted in shapes.items():
        if (value := getattr(owner, name)) is not None and (shape := np.shape(value)) != wanted:
            fits = len(shape) == len(wanted)
            if not (fits and all(n in (-1, side) for n, side in zip(wanted, shape, strict=True))):
                raise InputError(f"{name} must have the shape {wanted}, not {shape}")
