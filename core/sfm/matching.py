"""Finding corners again by their descriptors."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from kinopsis.core.arrays import Doubles, Doubles2, Image, Ints, Ints1, Ints2, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.features.corners import DESCRIPTOR_BYTES, MAX_CORNERS

MAX_DISTANCE = 50  # differing bits
_RATIO = 0.8  # of the best distance to the second best
_TABLES = DESCRIPTOR_BYTES // 2
_BUCKET = 2


def match(wanted: Image, offered: Image) -> tuple[Ints, Ints]:
    """Pairs of rows that are alike, and unlike the rest."""
    return match_near(wanted, np.zeros((len(wanted), 2)), offered, np.zeros((len(offered), 2)), 1.0)


def match_near(
    wanted: Image, expected: Doubles, offered: Image, pixels: Doubles, radius: float
) -> tuple[Ints, Ints]:
    """As `match`, among the corners within a radius of where each is expected."""
    found = np.empty((len(wanted), 2), np.int64)
    _nearest(wanted.view(np.int64), expected, offered.view(np.int64), pixels, radius, found)
    rows = np.flatnonzero(found[:, 0] >= 0)
    rows = rows[np.argsort(found[rows, 1], kind="stable")]
    partners, best = np.unique(found[rows, 0], return_index=True)
    return rows[best], partners


class PlaceIndex:
    """Which keyframes look like a frame? Multi-index hashing, in constant time and memory.

    Every 16 bits of a descriptor address a bucket of corners. An entry may be overwritten or out
    of date, so each is checked against the descriptor that it points to.
    """

    def __init__(self) -> None:
        self._buckets = np.zeros((_TABLES, 2**16, _BUCKET), np.int32)

    def add(self, keyframe: int, corners: Ints, descriptors: Image) -> None:
        entries, tables = (keyframe * MAX_CORNERS + corners)[:, None], np.arange(_TABLES)
        self._buckets[tables, descriptors.view(np.uint16), (entries + tables) % _BUCKET] = entries

    def votes(self, descriptors: Image, stored: Image) -> Ints:
        """For each keyframe of `stored` (keyframes, corners, bytes), how many corners recur."""
        found = self._buckets[np.arange(_TABLES), descriptors.view(np.uint16)]
        entries = found.reshape(len(descriptors), _TABLES * _BUCKET).astype(np.int64)
        votes = np.zeros(len(stored), np.int64)
        _vote(descriptors.view(np.int64), entries, stored.view(np.int64).reshape(-1, 4), votes)
        return votes


@intrinsic  # type: ignore[untyped-decorator]
def _bit_count(_context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@kernel
def _nearest(
    wanted: Ints2,
    expected: Doubles2,
    offered: Ints2,
    pixels: Doubles2,
    radius: float,
    found: Mutable[Ints2],
) -> None:
    for i in range(len(wanted)):
        best, second, partner = 256, 256, -1
        for j in range(len(offered)):
            if (expected[i, 0] - pixels[j, 0]) ** 2 + (
                expected[i, 1] - pixels[j, 1]
            ) ** 2 < radius**2:
                distance = 0
                for word in range(4):
                    distance += _bit_count(wanted[i, word] ^ offered[j, word])
                if distance < best:
                    best, second, partner = distance, best, j
                elif distance < second:
                    second = distance
        found[i, 0] = partner if best <= MAX_DISTANCE and best < _RATIO * second else -1
        found[i, 1] = best


@kernel
def _vote(wanted: Ints2, entries: Ints2, stored: Ints2, votes: Mutable[Ints1]) -> None:
    voters = np.zeros(len(votes), np.int64)
    for i in range(len(wanted)):
        for j in range(entries.shape[1]):
            distance, keyframe = 0, entries[i, j] // MAX_CORNERS
            for word in range(4):
                distance += _bit_count(wanted[i, word] ^ stored[entries[i, j], word])
            if distance <= 36 and voters[keyframe] != i + 1:
                voters[keyframe] = i + 1
                votes[keyframe] += 1
