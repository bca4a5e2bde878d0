"""What the tracker publishes, and what a user's detector may tell it."""

from dataclasses import dataclass

from kinopsis.core.arrays import Box
from kinopsis.core.errors import InputError
from kinopsis.core.tracking.boxes import checked_detections
from kinopsis.core.tracking.track import Portrait, Track
from kinopsis.stream.messages.base import SMALL_BYTES, Message, check_shapes


@dataclass(frozen=True, kw_only=True)
class Tracks(Message):
    """Every target in one frame, in order of id. Ids start at 1 and are never used twice."""

    topic = "tracks"
    most_bytes = SMALL_BYTES

    tracks: tuple[Track, ...]
    # What a restarted tracker needs to carry on.
    portraits: tuple[Portrait, ...] = ()
    next_id: int = 1

    def check(self) -> None:
        super().check()
        for track in self.tracks:
            check_shapes(track, covariance=(2, 2), particles=(-1, 2), outline=(-1, 2), pose=(4, 4))
            if not sum(map(abs, (*track.box, *track.velocity))) < 1e9:
                raise InputError(f"track {track.id} must have a finite box and velocity")


@dataclass(frozen=True, kw_only=True)
class Detections(Message):
    """Everything that a detector found in the frame `index`; an empty one says "nothing here"."""

    topic = "detections"
    most_bytes = SMALL_BYTES

    boxes: tuple[Box, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", checked_detections(self.boxes))
