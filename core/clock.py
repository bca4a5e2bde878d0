"""The time between frames, from capture times that may stall, jump or run backwards."""

import math
from numbers import Real

from kinopsis.core.errors import InputError

MOST_SECONDS = 9e9  # as nanoseconds, times must fit 64 bits


class FrameClock:
    """For odometry, which takes a jump to be one more usual frame."""

    def __init__(self) -> None:
        self.period = 1 / 30  # since the frame before; after a jump, the last that was measured
        self.steady = False  # whether it was measured just now
        self.stretch = 1.0  # of this period over the one before, as far as motion can be predicted
        self.seconds = 0.0  # the sum of the periods
        self.time = -math.inf  # as given

    def tick(self, time: float) -> None:
        elapsed, self.time = _checked(time) - self.time, time
        self.steady = 1e-4 < elapsed < 2
        period = elapsed if self.steady else self.period
        self.period, self.stretch = period, min(period / self.period, 4)
        self.seconds += period


class Stopwatch:
    """For trackers, whose search widens with the time since the last frame, up to a bound."""

    def __init__(self) -> None:
        self._time = math.inf

    def lap(self, time: float) -> float:
        elapsed, self._time = _checked(time) - self._time, time
        return min(max(elapsed, 1e-3), 0.5) if elapsed > 0 else 1 / 30


def _checked(time: object) -> float:
    if not (isinstance(time, Real) and abs(float(time)) < MOST_SECONDS):
        raise InputError(f"a frame's time must be a finite number of seconds, not {time!r:.60}")
    return float(time)
