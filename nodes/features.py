"""Frames in, corners with lasting ids out."""

from collections.abc import Iterable

from kinopsis.core.features.corners import MAX_CORNERS
from kinopsis.core.features.tracker import FeatureTracker
from kinopsis.nodes.base import Node, Settings
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.odometry import Features


class FeaturesSettings(Settings):
    pass


class FeaturesNode(Node[FeaturesSettings]):
    publishes = (Features,)

    def __init__(self, settings: FeaturesSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._tracker = FeatureTracker()

    def step(self, message: Frame) -> Iterable[Features]:
        corners = self._tracker.update(message.image, message.time)
        self.waiting = "" if len(corners.ids) else "no corners: the image is blank or dark"
        yield Features(index=message.index, time=message.time, **vars(corners))

    def resume(self, last: Features) -> None:
        self._tracker = FeatureTracker(first_id=(last.index + 1) * MAX_CORNERS)  # above all so far
