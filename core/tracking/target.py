"""One of several targets: what is known of it, and what a detection or a blob means to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kinopsis.core.arrays import Box, Doubles, Image
from kinopsis.core.tracking.boxes import Placement, area, intersection, iou, union, visible_part
from kinopsis.core.tracking.track import TargetTracker, Track

_DISAGREEMENTS, _WITH_A_PART = 2, 30  # in a row, before a track is moved to its evidence
# Seconds without evidence that end a track.
_PATIENCE, _PATIENCE_HIDDEN, _PATIENCE_STILL = 0.5, 1.5, 5.0


@dataclass
class Target:
    id: int
    added: bool  # by the user
    track: Track
    tracker: TargetTracker | None  # none from a restart until the target is recognised
    portrait: Image
    origin: Box  # where it was first seen
    born: float
    supported: float  # when evidence last confirmed it
    portrayed: float
    pan: Doubles = field(default_factory=lambda: np.zeros(2))  # that its tracker has yet to hear of
    misses: int = 0
    disagreements: int = 0

    def coast(
        self, others: Sequence[Track], pan: Doubles, elapsed: float, frame: tuple[int, int]
    ) -> bool:
        """Only predict this frame, if the target is clear, slow and alone. Return whether it is."""
        (x, y, w, h), (vx, vy) = self.track.box, self.track.velocity
        step = max(elapsed * math.hypot(vx, vy), math.hypot(*pan))
        if self.track.confidence < 0.8 or elapsed > 0.05 or step > 0.1 * math.sqrt(w * h):
            return False
        for left, top, width, height in (other.box for other in others):
            if left < x + w and x < left + width and top < y + h and y < top + height:
                return False
        box = x + elapsed * vx, y + elapsed * vy, w, h
        self.track = replace(self.track, box=visible_part(box, frame))
        return True

    def could_be(self, known: Box, box: Box) -> bool:
        """Whether an unclaimed box is near enough, and of the size, to be this target."""
        old, new = Placement.of(known), Placement.of(box)
        reach = (2.0 if self.track.state == "lost" else 1.0) * max(old.size, new.size)
        return math.dist(old[:2], new[:2]) < reach and 0.5 * old.size < new.size < 2 * old.size

    def reach(self, known: Box) -> Box:
        """One who has stayed on the spot owns whatever moves there."""
        stayed = intersection(self.origin, known) > 0.5 * area(known)
        return union([self.origin, known]) if stayed else known

    def is_limb_of(self, other: "Target", blob: Box) -> bool:
        """Whether two tracks in one blob began there, as parts of one who moves on the spot."""
        return other.id < self.id and all(
            intersection(each.origin, blob) > 0.5 * area(each.origin) for each in (self, other)
        )

    def has_strayed(self, known: Box, box: Box, time: float, blob: bool) -> bool:
        """Take in evidence that is this target's alone. A small blob may be just a part of it."""
        lost = self.track.state == "lost"
        self.disagreements = self.disagreements + 1 if lost or iou(known, box) < 0.6 else 0
        within = intersection(known, box) > area(box) / 1.2 and area(box) < 0.55 * area(known)
        part = blob and within and not lost and time - self.born >= 0.4
        return self.disagreements >= (_WITH_A_PART if part else _DISAGREEMENTS)

    def has_ended(self, time: float, may_rest: bool) -> bool:
        """Take in a lack of evidence. A thing that has moved for long may also rest for long."""
        self.misses += 1
        patience = _PATIENCE
        if self.track.state == "lost":
            patience = _PATIENCE_HIDDEN
        elif may_rest:
            patience = min(max(self.supported - self.born, _PATIENCE), _PATIENCE_STILL)
        return self.misses > 1 and time - self.supported > patience
