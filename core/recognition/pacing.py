"""Frame rates: measuring one, and thinning frames to another by their capture times."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median

LONGEST_GAP = 1.5  # seconds, beyond two periods; after more, or a clock that went back, start anew


class RateMeter:
    """The typical rate of the latest frames."""

    def __init__(self) -> None:
        self.rate: float | None = None
        self._intervals: deque[float] = deque(maxlen=15)
        self._last = math.inf

    def update(self, time: float) -> None:
        if time > self._last:
            self._intervals.append(time - self._last)
            self.rate = 1 / median(self._intervals)
        self._last = time


def nearest_rate(rates: Sequence[float], rate: float, current: int | None = None) -> int:
    """The place of the nearest of `rates`. The current one stays unless it is clearly worse."""
    misfits = [abs(math.log(served / rate)) for served in rates]
    if current is not None:
        misfits[current] -= 0.15
    return misfits.index(min(misfits))


class Thinner:
    """Takes the frames that are nearest to one period apart, without looking ahead."""

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._taken = self._offered = -math.inf

    def breaks_at(self, time: float) -> bool:
        return not 0 <= time - self._offered <= 2 * self._period + LONGEST_GAP

    def take(self, time: float) -> float | None:
        """The periods since the last frame taken (infinite after a break), or None to skip."""
        periods = math.inf if self.breaks_at(time) else (time - self._taken) / self._period
        interval, self._offered = abs(time - self._offered) / self._period, time
        if periods + min(interval, 1) / 2 < 0.99:
            return None
        self._taken = time
        return periods
