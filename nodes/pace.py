"""The speed at which stored frames go out, and the commands that change it."""

import math
import time
from collections.abc import Mapping
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Port, Producer

_MAX_LATENESS = 0.25  # seconds; beyond it the pace slips instead of rushing to catch up


class Pace:
    COMMANDS = ("pause", "play", "step", "speed")

    def __init__(self, speed: float | None = None, paused: bool = False) -> None:
        self.speed = speed  # None: as fast as the readers allow
        self.time: float | None = None  # of the latest frame
        self._steps = 1 if paused else math.inf  # frames that may go out before pausing
        self._anchor: tuple[float, float] | None = None  # a frame's time, and when it was due

    @property
    def paused(self) -> bool:
        return self._steps < math.inf

    def obey(self, name: str, arguments: Mapping[str, Any]) -> None:
        if name == "speed":
            speed = arguments.get("speed")
            if speed is not None and not (isinstance(speed, int | float) and 0 < speed < math.inf):
                raise InputError(f"the speed must be a number above 0, not {speed!r}")
            self.speed = speed
        elif name == "step":
            self._steps = self._steps + 1 if self.paused else 1
        else:
            self._steps = 0 if name == "pause" else math.inf
        self._anchor = None

    def jump(self) -> None:
        """The next frame is due at once, even while paused."""
        self._anchor, self._steps = None, max(self._steps, 1)

    def rewind(self, seconds: float) -> None:
        """Keep the pace although the frames' times go back."""
        if self._anchor:
            self._anchor = self._anchor[0] - seconds, self._anchor[1]

    def state(self, start: float, duration: float | None, seekable: bool) -> dict[str, Any]:
        now = {"paused": self.paused, "speed": self.speed, "time": self.time}
        return now | {"start": start, "duration": duration, "seekable": seekable}

    def due(self, frame_time: float, node: Producer[Any], port: Port) -> bool:
        """Whether a frame may go out now; if not, this has waited a little, obeying commands."""
        delay = self._delay(frame_time)
        node.waiting = "" if self._steps else "paused"
        if delay > 0:
            port.idle(delay)
            return False
        self._steps -= 1
        self.time = frame_time
        return True

    def _delay(self, frame_time: float) -> float:
        if not self._steps:
            return math.inf
        if self.speed is None or self.paused:
            return 0.0
        now = time.monotonic()
        if self._anchor:
            delay = self._anchor[1] + (frame_time - self._anchor[0]) / self.speed - now
            if delay > -_MAX_LATENESS:
                return delay
        self._anchor = frame_time, now
        return 0.0
