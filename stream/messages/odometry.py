"""Corners, poses and maps, and the wheel speed that gives them a scale."""

from dataclasses import dataclass

from kinopsis.core.features.corners import Corners
from kinopsis.core.sfm.estimates import MapEstimate, PoseEstimate
from kinopsis.stream.messages.base import Message


@dataclass(frozen=True, kw_only=True)
class Features(Message, Corners):
    topic = "features"


@dataclass(frozen=True, kw_only=True)
class Pose(Message, PoseEstimate):
    topic = "pose"


@dataclass(frozen=True, kw_only=True)
class Map(Message, MapEstimate):
    """A bounded sample of the map now and then, and all of it when the source ends."""

    topic = "map"


@dataclass(frozen=True, kw_only=True)
class Speed(Message):
    """Published by the user's program, with the index and time of the newest frame."""

    topic = "speed"

    metres_per_second: float
