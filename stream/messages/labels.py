"""What the classifier publishes, and what a user's pose estimator may tell it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.label import Label, Segmentation
from kinopsis.stream.messages.base import SMALL_BYTES, Message

MOST_PEOPLE = 64


@dataclass(frozen=True, kw_only=True)
class Labels(Message):
    """Every target in one frame."""

    topic = "labels"

    labels: tuple[Label, ...]
    segmentation: Segmentation | None = None
    teaching: str | None = None  # the class that is being learnt just now

    def check(self) -> None:
        super().check()
        if not all(sum(map(abs, label.box)) < 1e9 for label in self.labels if label.box):
            raise InputError("a label's box must be finite")


@dataclass(frozen=True, kw_only=True)
class Taught(Message):
    """A lesson has ended."""

    topic = "taught"

    label: str
    problem: str = ""  # why nothing was learnt
    kind: Literal["texture", "gait", "joints"] = "texture"
    classes: tuple[str, ...] = ()
    model: bytes = b""  # the model's file, if something was learnt


@dataclass(frozen=True, kw_only=True)
class Skeleton:
    id: int = 0  # the same for one person in every message
    positions: Doubles  # (joints, 2 or 3), in any unit; NaN where a joint was not seen


@dataclass(frozen=True, kw_only=True)
class Joints(Message):
    """Everybody that a pose estimator found at one time."""

    topic = "joints"
    most_bytes = SMALL_BYTES

    names: tuple[str, ...]  # of the joints, as in the files that the model was trained on
    people: tuple[Skeleton, ...]

    def __post_init__(self) -> None:
        if len(self.people) > MOST_PEOPLE:
            raise InputError(f"a message is limited to {MOST_PEOPLE} people")
        count = len(self.names)
        for person in self.people:
            if (shape := np.shape(person.positions)) not in ((count, 2), (count, 3)):
                raise InputError(f"{count} joints need ({count}, 2 or 3) positions, not {shape}")
