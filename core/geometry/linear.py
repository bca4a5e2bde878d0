"""Linear algebra inside kernels, where numba's own would load scipy and allocate."""

import math

from kinopsis.core.arrays import Doubles2
from kinopsis.core.compiled import subroutine

Vector = tuple[float, float, float]


@subroutine
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subroutine
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@subroutine
def mix(p: float, a: Vector, q: float, b: Vector) -> Vector:
    """p a + q b."""
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@subroutine
def unit(a: Vector) -> Vector:
    return mix(1 / math.sqrt(dot(a, a)), a, 0.0, a)


@subroutine
def turned(a: Vector, by: Vector) -> Vector:
    """Rotate by the Cayley transform, which matches a small rotation vector."""
    once = cross(by, a)
    return mix(1.0, a, 1 / (1 + dot(by, by) / 4), mix(1.0, once, 0.5, cross(by, once)))


@subroutine
def tangents(a: Vector) -> tuple[Vector, Vector]:
    """Two unit vectors at right angles to a unit vector and to each other."""
    first = unit(cross(a, (0.0, 1.0, 0.0) if abs(a[1]) < 0.9 else (1.0, 0.0, 0.0)))
    return first, cross(a, first)


@subroutine
def invert(matrix: Doubles2) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination."""
    size = len(matrix)
    for k in range(size):
        pivot = 1 / matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] *= pivot
        for i in range(size):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]
