"""The time between frames, from capture times that may stall, jump or run backwards."""

import math

from kinopsis.core.errors import InputError

MOST_SECONDS = 9e9  # as nanoseconds, times must fit 64 bits


class FrameClock:
    def __init__(self) -> None:
        self.period = 1 / 30  # since the frame before; after a jump, the last that was measured
        self.steady = False  # whether it was measured just now
        self.stretch = 1.0  # of this period over the one before, as far as motion can be predicted
        self.seconds = 0.0  # the sum of the periods
        self.time = -math.inf  # as given

    def tick(self, time: float) -> None:
        if not abs(time) < MOST_SECONDS:
            raise InputError(f"a frame's time must be a finite number of seconds, not {time}")
        elapsed, self.time = time - self.time, time
        self.steady = 1e-4 < elapsed < 2
        period = elapsed if self.steady else self.period
        self.period, self.stretch = period, min(period / self.period, 4)
        self.seconds += period
