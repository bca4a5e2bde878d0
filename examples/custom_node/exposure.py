"""A node of one's own. Run it with `kinopsis launch exposure.toml --set capture.source=FILE`."""

from dataclasses import dataclass

from kinopsis.nodes import Message, Node, Settings


@dataclass(frozen=True, kw_only=True)
class Exposure(Message):
    topic = "exposure"
    dark: bool


class MeterSettings(Settings):
    threshold: float = 40


class Meter(Node[MeterSettings]):
    publishes = (Exposure,)

    def step(self, frame):
        dark = frame.image[::8, ::8].mean() < self.settings.threshold
        yield Exposure(index=frame.index, time=frame.time, dark=dark)
