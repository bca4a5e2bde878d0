"""A node's counters, in memory that it shares with its supervisor. They outlast its restarts."""

import ctypes
import math
import mmap
from enum import IntEnum

import numpy as np

from kinopsis.core.arrays import Ints

_BINS, _SHORTEST, _BINS_PER_E = 800, 1e-5, 40  # latencies from 10 µs to an hour, within 1.3%
_TEXT_BYTES = 1000
_SAVED_BYTES = 1 << 20


class Phase(IntEnum):
    STARTING = 0
    RUNNING = 1
    FINISHING = 2
    DONE = 3
    DOWN = 4


class Order(IntEnum):
    GO_ON = 0
    DRAIN = 1  # stop when no input is left
    STOP = 2


class Vitals(ctypes.Structure):
    saved_turn: int

    _fields_ = (
        # Written by the supervisor.
        ("pid", ctypes.c_int),
        ("life", ctypes.c_int),
        ("order", ctypes.c_int),
        ("interrupted", ctypes.c_bool),
        # Written by the node.
        ("phase", ctypes.c_int),
        ("beats", ctypes.c_int64),
        ("frames", ctypes.c_int64),
        ("dropped", ctypes.c_int64),
        ("refused", ctypes.c_int64),
        ("index", ctypes.c_int64),
        ("cpu", ctypes.c_double),
        ("longest_step", ctypes.c_double),
        ("last_output", ctypes.c_double),  # on the monotonic clock
        ("gap", ctypes.c_double),  # between the outputs either side of the latest restart
        ("bad_input", ctypes.c_bool),
        ("reason", ctypes.c_char * _TEXT_BYTES),
        ("error", ctypes.c_char * _TEXT_BYTES),
        ("latencies", ctypes.c_int64 * _BINS),
        # Two copies, so that one is whole whenever the node is killed.
        ("saved_turn", ctypes.c_int),
        ("saved_sizes", ctypes.c_int * 2),
        ("saved", ctypes.c_ubyte * _SAVED_BYTES * 2),
    )

    @classmethod
    def shared(cls) -> "Vitals":
        vitals = cls.from_buffer(mmap.mmap(-1, ctypes.sizeof(cls)))
        vitals.index = -1
        return vitals

    def count_latency(self, seconds: float) -> None:
        position = _BINS_PER_E * math.log(max(seconds / _SHORTEST, 1.0))
        self.latencies[int(min(position, _BINS - 1))] += 1

    def histogram(self) -> Ints:
        return np.array(self.latencies, np.int64)

    def save(self, body: bytes) -> None:
        if len(body) <= _SAVED_BYTES:
            turn = 1 - self.saved_turn
            ctypes.memmove(self.saved[turn], body, len(body))
            self.saved_sizes[turn] = len(body)
            self.saved_turn = turn

    def last_saved(self) -> bytes:
        return ctypes.string_at(self.saved[self.saved_turn], self.saved_sizes[self.saved_turn])

    def write(self, field: str, text: str) -> None:
        setattr(self, field, " ".join(text.split()).encode(errors="replace")[: _TEXT_BYTES - 1])

    def read(self, field: str) -> str:
        return str(getattr(self, field), errors="ignore")


def latency_ms(histogram: Ints, share: float) -> float | None:
    """The latency that this share of the counted ones does not exceed."""
    if not histogram.any():
        return None
    position = int(np.searchsorted(histogram.cumsum(), share * histogram.sum()))
    return round(1000 * _SHORTEST * math.exp((position + 0.5) / _BINS_PER_E), 3)
