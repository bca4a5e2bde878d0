"""The paper's way to recognise, VII: fit a linear system to each window, and compare systems."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.dynamics.distances import chordal_distances, martin_distances
from kinopsis.core.dynamics.kernels import TraceKernel, repair_gram
from kinopsis.core.dynamics.methods import fit_system
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.metrics import Metric, Ruler
from kinopsis.core.recognition.recipe import Fit, Method

ORDER = 8
THUMBNAIL = (24, 18)  # the pixels of a texture that are a system's outputs
DISCOUNT = 0.05
_ROOM = 2 * ORDER  # for states, periodic ones included, and for inputs
_LEVELS = 16  # of each input's distribution


def thumbnails(signal: Doubles) -> Doubles:
    return np.array([cv2.resize(each, THUMBNAIL, interpolation=cv2.INTER_AREA) for each in signal])


def describe_system(signal: Doubles, fit: Fit) -> Floats | None:
    """A fitted system as one row, of a length that depends only on the number of outputs."""
    channels = signal.reshape(len(signal), -1)
    order = max(min(ORDER, len(signal) // 4, channels.shape[1]), 1)
    for method in (fit, "autoregression"):  # which needs the fewest frames
        try:
            system = fit_system(channels, method, order)
        except InputError:
            continue
        if max(system.B.shape) <= _ROOM:
            return _packed(system)
    return None


@dataclass(frozen=True)
class SystemDistance:
    method: Method
    least_reach: float = 0.0
    reach_factor: float = 1.3

    def scales(self, examples: Floats, classes: int) -> list[Floats]:
        return [np.ones(examples.shape[1], np.float32)]

    def ruler(self, examples: Floats, scale: Floats) -> Ruler:
        columns = [_unpacked(row) for row in examples]

        def measure(queries: Floats) -> tuple[Doubles, Doubles]:
            squares = self._squares([_unpacked(row) for row in queries], columns)
            return squares, squares

        return measure

    def tabulated(self, examples: Floats) -> tuple[Metric, Floats]:
        squares = self._squares([_unpacked(row) for row in examples], None)
        return _Table(squares, self), np.arange(len(examples), dtype=np.float32)[:, None]

    def repaired(self, gram: Doubles) -> Doubles:
        return repair_gram(gram)

    def _squares(self, rows: list[LinearSystem], columns: list[LinearSystem] | None) -> Doubles:
        if self.method == "martin":
            return martin_distances(rows, columns, DISCOUNT)
        if self.method == "chordal":
            return chordal_distances(rows, columns, DISCOUNT)
        return TraceKernel(DISCOUNT, inputs=self.method == "binet-cauchy").distances(rows, columns)


class _Table:
    """Distances that were measured once. A descriptor is the number of a row."""

    def __init__(self, squares: Doubles, source: SystemDistance) -> None:
        self._squares = squares
        self.least_reach, self.reach_factor = source.least_reach, source.reach_factor
        self.scales, self.repaired = source.scales, source.repaired

    def ruler(self, examples: Floats, scale: Floats) -> Ruler:
        def measure(queries: Floats) -> tuple[Doubles, Doubles]:
            squares = self._squares[queries.astype(int), examples[:, 0].astype(int)]
            return squares, squares

        return measure

    def tabulated(self, examples: Floats) -> tuple[Metric, Floats]:
        return self, examples


def packed_size(outputs: int) -> int:
    return 3 + _ROOM * _LEVELS + (_ROOM + outputs) * (2 * _ROOM + 1)


def _packed(system: LinearSystem) -> Floats:
    """The sizes, the quantiles, and then [A B x0; C D mean] with room to spare."""
    (order, inputs), outputs = system.B.shape, len(system.C)
    block = np.zeros((_ROOM + outputs, 2 * _ROOM + 1))
    block[:order, :order], block[:order, _ROOM : _ROOM + inputs] = system.A, system.B
    block[_ROOM:, :order], block[_ROOM:, _ROOM : _ROOM + inputs] = system.C, system.D
    block[:order, -1], block[_ROOM:, -1] = system.x0, system.mean
    quantiles = np.zeros((_ROOM, _LEVELS))
    if system.quantiles is not None:
        levels = np.repeat(system.quantiles, _LEVELS, axis=1).reshape(inputs, _LEVELS, -1).mean(2)
        quantiles[:inputs] = levels / (levels.std(axis=1, keepdims=True) + 1e-12)
    sizes = (order, inputs, system.periodic)
    return np.concatenate([sizes, quantiles, block], axis=None, dtype=np.float32)


def _unpacked(row: Floats) -> LinearSystem:
    sizes, quantiles, block = np.split(row.astype(np.float64), [3, 3 + _ROOM * _LEVELS])
    order, inputs, periodic = map(math.floor, sizes)
    if not (0 <= periodic <= order <= _ROOM and order > 0 and 0 <= inputs <= _ROOM):
        raise InputError("a stored system has an impossible order")
    top, bottom = np.split(block.reshape(-1, 2 * _ROOM + 1), [_ROOM])
    driven = slice(_ROOM, _ROOM + inputs)
    return LinearSystem(
        A=top[:order, :order],
        B=top[:order, driven],
        C=bottom[:, :order],
        D=bottom[:, driven],
        x0=top[:order, -1],
        mean=bottom[:, -1],
        periodic=periodic,
        quantiles=quantiles.reshape(_ROOM, _LEVELS)[:inputs] if quantiles.any() else None,
    )
