"""Users' nodes, which need no compiling."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinopsis.core.tracking.track import Track
from kinopsis.nodes import Node, Settings
from kinopsis.stream.messages.base import Message
from kinopsis.stream.messages.tracks import Tracks


@dataclass(frozen=True, kw_only=True)
class Level(Message):
    topic = "level"

    grey: int
    whole: bool  # whether all pixels agree
    steps: int


class MeterSettings(Settings):
    every: int = 1
    seconds: float = 0.0
    fail_at: int | None = None
    how: str = "raise"


class Meter(Node[MeterSettings]):
    publishes = (Level,)
    steps = 0

    def step(self, frame):
        time.sleep(self.settings.seconds)
        if self.settings.fail_at is not None and frame.index >= self.settings.fail_at:
            if self.settings.how == "raise":
                raise RuntimeError("out of cheese")
            if self.settings.how == "exit":
                os._exit(3)
            if not self.context.life:
                time.sleep(1000)
        self.steps += 1
        if frame.index % self.settings.every == 0:
            grey, whole = int(frame.image.max()), frame.image.min() == frame.image.max()
            yield Level(
                index=frame.index, time=frame.time, grey=grey, whole=whole, steps=self.steps
            )

    def resume(self, last):
        self.steps = last.steps

    def command(self, name, arguments):
        if name != "add":
            return super().command(name, arguments)
        self.steps += arguments["steps"]
        return self.steps


class Boxer(Node):
    """Its box is the frame's grey, then the index and step count of the newest level."""

    reads = (Level,)
    publishes = (Tracks,)

    def step(self, frame):
        level = self.newest(Level)
        box = (float(frame.image.max()), *((level.index, level.steps) if level else (-1, -1)), 1)
        track = Track(
            id=1,
            box=box,
            confidence=1.0,
            state="tracking",
            velocity=(0.0, 0.0),
            covariance=np.eye(2),
            particles=np.zeros((0, 2), np.float32),
        )
        yield Tracks(index=frame.index, time=frame.time, tracks=(track,))


def launch_file(folder, source, meter="", top=""):
    """A pipeline of capture, meter and boxer, which writes to `folder / "out"`."""
    (folder / "toy_nodes.py").write_text(Path(__file__).read_text())
    path = folder / "toys.toml"
    path.write_text(
        f"out = 'out'\n{top}\n[nodes.capture]\nsource = '{source}'\n"
        f"[nodes.meter]\nkind = 'toy_nodes:Meter'\n{meter}\n"
        "[nodes.boxer]\nkind = 'toy_nodes:Boxer'\n"
    )
    return path
