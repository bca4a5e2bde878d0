"""What the tracker publishes, and what a user's detector may tell it."""

from dataclasses import dataclass

from kinopsis.core.arrays import Box
from kinopsis.core.tracking.boxes import checked_detections
from kinopsis.core.tracking.track import Portrait, Track
from kinopsis.stream.messages.base import Message


@dataclass(frozen=True, kw_only=True)
class Tracks(Message):
    """Every target in one frame, in order of id. Ids start at 1 and are never used twice."""

    topic = "tracks"

    tracks: tuple[Track, ...]
    # What a restarted tracker needs to carry on.
    portraits: tuple[Portrait, ...] = ()
    next_id: int = 1


@dataclass(frozen=True, kw_only=True)
class Detections(Message):
    """Everything that a detector found in the frame `index`; an empty one says "nothing here"."""

    topic = "detections"

    boxes: tuple[Box, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", checked_detections(self.boxes))
