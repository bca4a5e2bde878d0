"""256 brightness comparisons among points on rings around a corner, turned to its orientation."""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Bytes2, Doubles, Doubles2, Floats2, Image, Ints2, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.features.corners import DESCRIPTOR_BYTES
from kinopsis.core.features.pyramid import Pyramid, sample

# Saved maps hold descriptors: a change of this pattern needs a new version of their format.
_RINGS = ((1.5, 4), (3.2, 8), (5.2, 10), (7.6, 12), (10.5, 14))  # half-resolution radius, points
_PATTERN = np.concatenate(
    [radius * np.exp(2j * np.pi * (np.arange(n) + n / 4) / n) for radius, n in _RINGS]
)
_OFFSETS = np.array([_PATTERN.real, _PATTERN.imag], np.float32)


def _comparisons() -> Ints2:
    """Pairs that are near each other: far ones mostly repeat the orientation."""
    pairs = np.column_stack(np.triu_indices(len(_PATTERN), 1))
    lengths = np.abs(_PATTERN[pairs[:, 0]] - _PATTERN[pairs[:, 1]])
    near = pairs[(lengths > 2.9) & (lengths < 9.05)]
    return np.asarray(near[np.arange(8 * DESCRIPTOR_BYTES) * 101 % len(near)], np.int64)


_PAIRS = _comparisons()


def describe(pyramid: Pyramid, points: Doubles) -> Image:
    smooth = np.asarray(cv2.GaussianBlur(pyramid.levels[1], (3, 3), 0), np.uint8)
    descriptors = np.empty((len(points), DESCRIPTOR_BYTES), np.uint8)
    _describe(smooth, points, _OFFSETS, _PAIRS, descriptors)
    return descriptors


@kernel
def _describe(
    image: Bytes2, points: Doubles2, offsets: Floats2, pairs: Ints2, descriptors: Mutable[Bytes2]
) -> None:
    values = np.empty(offsets.shape[1], np.float32)
    words = np.empty(offsets.shape[1], np.uint32)
    for i in range(len(points)):
        x, y = points[i, 0] / 2, points[i, 1] / 2
        sample(image, (x, y, 1.0, 0.0, 0.0, 1.0), offsets, words, values)
        cos, sin = 1e-3, 0.0
        for k in range(len(values)):  # towards the centroid of brightness
            cos += values[k] * offsets[0, k]
            sin += values[k] * offsets[1, k]
        length = math.sqrt(cos * cos + sin * sin) + 1e-9
        cos, sin = cos / length, sin / length
        sample(image, (x, y, cos, -sin, sin, cos), offsets, words, values)
        for byte in range(DESCRIPTOR_BYTES):
            bits = 0
            for k in range(8 * byte, 8 * byte + 8):
                bits = 2 * bits + (values[np.uint32(pairs[k, 0])] > values[np.uint32(pairs[k, 1])])
            descriptors[i, byte] = bits
