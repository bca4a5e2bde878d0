"""Sliding windows over one target at one frame rate: samples go in, a descriptor comes out."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from kinopsis.core.arrays import Doubles, Floats, Image
from kinopsis.core.recognition.pacing import Thinner
from kinopsis.core.recognition.patches import WARM_UP, PatchStatistics, describe

Sample = NDArray[np.generic]  # a grey image, a silhouette or joint positions
Describer = Callable[[Doubles], Floats | None]  # of an evenly timed signal, (frames, ...)

REPEAT = 0.2  # a frame that changes less than this share of the one before is a repeat


class Window(ABC):
    def __init__(self, rate: float, seconds: float) -> None:
        self.rate = rate
        self.length = max(round(rate * seconds), WARM_UP + 1)
        self.frames = 0  # how many periods it holds, up to `length`
        self._thinner = Thinner(rate)
        self.breaks_at = self._thinner.breaks_at

    def add(self, sample: Sample, time: float) -> bool:
        """Offer a sample, which must not change later. Return whether it was taken."""
        periods = self._thinner.take(time)
        if periods is None:
            return False
        if periods == math.inf:
            self._clear()
            self.frames, periods = 0, 1.0
        self._push(sample, periods)
        return True

    @abstractmethod
    def descriptor(self) -> Floats | None:
        """None while it holds too little to describe."""

    @abstractmethod
    def _clear(self) -> None: ...

    @abstractmethod
    def _push(self, sample: Sample, periods: float) -> None: ...


class PatchWindow(Window):
    """Running sums of a texture's statistics, in cells of about `cell` pixels or as a whole."""

    def __init__(self, rate: float, seconds: float, cell: int | None = None) -> None:
        super().__init__(rate, seconds)
        self._cell = cell
        self._clear()

    def descriptor(self) -> Floats | None:
        return describe(self._sums.sum(axis=(0, 1))) if self._ring else None

    def cell_descriptors(self) -> Floats:
        """(rows, columns, features), once there is a `descriptor`."""
        return describe(self._sums)

    def _clear(self) -> None:
        self._statistics: PatchStatistics | None = None
        self._ring: deque[Floats] = deque()
        self._sums: Doubles = np.zeros(0)
        self._previous: Image | None = None
        self._change = 0.0  # from the frame before it
        self._unused = 0.0  # the periods of a repeat

    def _push(self, sample: Sample, periods: float) -> None:
        if self._statistics is None:
            height, width = sample.shape
            grid = (width // self._cell, height // self._cell) if self._cell else (1, 1)
            self._statistics = PatchStatistics((width, height), grid)
        self.frames = min(self.frames + 1, self.length)
        image = np.ascontiguousarray(sample, np.uint8)
        if self._repeats(image):
            self._unused = periods
            return
        added = self._statistics.update(image, min(periods + self._unused, 3.0))
        self._unused = 0.0
        if added is not None:
            self._sums = self._sums + added if self._ring else added.astype(np.float64)
            self._ring.append(added)
            if len(self._ring) > self.length - WARM_UP:
                self._sums -= self._ring.popleft()

    def _repeats(self, image: Image) -> bool:
        """Webcams and rate converters repeat frames, which must not count as standing still."""
        change = 0.0 if self._previous is None else cv2.norm(image, self._previous, cv2.NORM_L1)
        repeated = change < REPEAT * self._change
        self._previous, self._change = image, change
        return repeated


class SignalWindow(Window):
    """The latest samples themselves, interpolated to even times when asked for."""

    def __init__(self, rate: float, seconds: float, describer: Describer) -> None:
        super().__init__(rate, seconds)
        self._describer = describer
        self._clear()

    def descriptor(self) -> Floats | None:
        return self._describer(self.signal()) if self.frames > WARM_UP else None

    def signal(self) -> Doubles:
        """(frames, ...), ending at the latest sample."""
        samples, times = np.array(self._samples, np.float64), np.array(self._times)
        wanted = times[-1] - np.arange(self.frames)[::-1]
        if len(times) == self.frames and np.abs(times - wanted).max() < 0.01:
            return samples
        places = np.interp(wanted, times, np.arange(len(times)))
        before = places.astype(int)
        share = (places - before).reshape(-1, *[1] * (samples.ndim - 1))
        after = np.minimum(before + 1, len(times) - 1)
        return np.asarray((1 - share) * samples[before] + share * samples[after])

    def _clear(self) -> None:
        self._samples: deque[Sample] = deque()
        self._times: deque[float] = deque()  # in periods

    def _push(self, sample: Sample, periods: float) -> None:
        self._times.append(self._times[-1] + periods if self._times else 0.0)
        self._samples.append(sample)
        while len(self._times) > 1 and self._times[-1] - self._times[1] > self.length - 1.01:
            self._times.popleft()
            self._samples.popleft()
        self.frames = min(round(self._times[-1] - self._times[0]) + 1, self.length)
