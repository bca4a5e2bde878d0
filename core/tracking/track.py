"""What every tracker gives for one target in one frame."""

from dataclasses import dataclass
from typing import Literal, Protocol

from kinopsis.core.arrays import Box, Doubles, Floats, Image

SHOWN_PARTICLES = 32


@dataclass(frozen=True, kw_only=True)
class Track:
    id: int = 0
    box: Box  # while lost, the best guess
    confidence: float  # from 0 to 1
    state: Literal["tracking", "lost"]
    velocity: tuple[float, float]  # of the box's centre, in pixels a second
    covariance: Doubles  # (2, 2): of the centre's posterior, in square pixels
    particles: Floats  # (at most SHOWN_PARTICLES, 2): centres drawn from that posterior
    outline: Floats | None = None  # (n, 2): a closed curve, in pixels
    identities: dict[str, float] | None = None  # the probability of each name
    pose: Doubles | None = None  # (4, 4): camera_from_object


@dataclass(frozen=True, kw_only=True)
class Portrait:
    """A thumbnail of a target, by which it is found again after a restart."""

    id: int
    added: bool  # by the user, so that only the user ends it
    pixels: Image


class TargetTracker(Protocol):
    """Follows one target. It is made from a first image and a box."""

    @property
    def track(self) -> Track:
        """The latest result; before any update, that of the first image."""

    def update(self, image: Image, time: float) -> Track: ...
