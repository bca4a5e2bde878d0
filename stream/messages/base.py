"""What every message has."""

from dataclasses import dataclass
from typing import Any, ClassVar

from kinopsis.core.arrays import Image

MESSAGE_TYPES: dict[str, type["Message"]] = {}


@dataclass(frozen=True, kw_only=True)
class Message:
    """A frozen dataclass from which the wire form is derived.

    Fields may be None, bool, int, float, str, bytes, literals, tuples, lists, dicts, dataclasses
    and numpy arrays. float64 arrays travel as nested lists, which suits small matrices; arrays of
    any other type travel as packed bytes, which suits bulk data.
    """

    topic: ClassVar[str]
    version: ClassVar[int] = 1

    index: int  # of the frame that this message describes
    time: float  # when that frame was captured, in seconds

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "topic" in vars(cls):
            MESSAGE_TYPES[cls.topic] = cls


@dataclass(frozen=True, kw_only=True)
class Frame(Message):
    topic = "frames"

    image: Image
