"""What the classifier publishes, and what a user's pose estimator may tell it."""

from dataclasses import dataclass

from kinopsis.core.arrays import Doubles
from kinopsis.core.recognition.label import Label, Segmentation
from kinopsis.stream.messages.base import Message


@dataclass(frozen=True, kw_only=True)
class Labels(Message):
    """Every target in one frame."""

    topic = "labels"

    labels: tuple[Label, ...]
    segmentation: Segmentation | None = None
    teaching: str | None = None  # the class that is being learnt just now


@dataclass(frozen=True, kw_only=True)
class Skeleton:
    id: int = 0  # the same for one person in every message
    positions: Doubles  # (joints, 2 or 3), in any unit; NaN where a joint was not seen


@dataclass(frozen=True, kw_only=True)
class Joints(Message):
    """Everybody that a pose estimator found at one time."""

    topic = "joints"

    names: tuple[str, ...]  # of the joints, as in the files that the model was trained on
    people: tuple[Skeleton, ...]
