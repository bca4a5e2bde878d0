"""Complex linear algebra on many small matrices at once, one for each frequency.

Vectors are (2, n, frequencies): real and imaginary parts. A Hermitian or lower triangular matrix
is (n, n, frequencies): for i >= j, [i, j] is the real part of that entry and, off the diagonal,
[j, i] is its imaginary part. Frequencies come last so that every inner loop vectorises.
"""

import math

import numpy as np

from kinopsis.core.arrays import Floats1, Floats3, Mutable
from kinopsis.core.compiled import kernel, subroutine


@kernel
def blend_outer(matrix: Mutable[Floats3], vector: Floats3, rate: float) -> None:
    """A <- (1 - rate) A + rate x x*."""
    new, old = np.float32(rate), np.float32(1 - rate)
    real, imaginary = vector[0], vector[1]
    for i in range(len(matrix)):
        for j in range(i):
            for f in range(matrix.shape[2]):
                a, b, c, d = new * real[i, f], new * imaginary[i, f], real[j, f], imaginary[j, f]
                matrix[i, j, f] = old * matrix[i, j, f] + a * c + b * d
                matrix[j, i, f] = old * matrix[j, i, f] + b * c - a * d
        for f in range(matrix.shape[2]):
            a, b = real[i, f], imaginary[i, f]
            matrix[i, i, f] = old * matrix[i, i, f] + new * (a * a + b * b)


@kernel
def blend_turned(
    mean: Mutable[Floats3], vector: Floats3, cos: Floats1, sin: Floats1, rate: float
) -> None:
    """m <- (1 - rate) m + rate x (cos + i sin)."""
    for i in range(mean.shape[1]):
        for f in range(mean.shape[2]):
            a, b = vector[0, i, f], vector[1, i, f]
            mean[0, i, f] += np.float32(rate) * (cos[f] * a - sin[f] * b - mean[0, i, f])
            mean[1, i, f] += np.float32(rate) * (sin[f] * a + cos[f] * b - mean[1, i, f])


@subroutine
def _subtract_product(
    real: Floats1, imaginary: Floats1, a: Floats1, b: Floats1, c: Floats1, d: Floats1, sign: float
) -> None:
    """real + i imaginary -= (a + i b sign) (c + i d)."""
    for f in range(len(real)):
        p, q, r, s = a[f], np.float32(sign) * b[f], c[f], d[f]
        real[f] -= p * r - q * s
        imaginary[f] -= p * s + q * r


@subroutine
def _scale(real: Floats1, imaginary: Floats1, factor: Floats1) -> None:
    for f in range(len(real)):
        real[f] *= factor[f]
        imaginary[f] *= factor[f]


@kernel
def factorise(a: Mutable[Floats3], ridge: float) -> None:
    """In place, to the Cholesky factor of A + ridge I, with its diagonal inverted."""
    for j in range(len(a)):
        for k in range(j):
            for f in range(a.shape[2]):
                a[j, j, f] -= a[j, k, f] * a[j, k, f] + a[k, j, f] * a[k, j, f]
        for f in range(a.shape[2]):
            a[j, j, f] = np.float32(1) / math.sqrt(abs(a[j, j, f] + np.float32(ridge)))
        for i in range(j + 1, len(a)):
            for k in range(j):
                _subtract_product(a[i, j], a[j, i], a[j, k], a[k, j], a[i, k], a[k, i], -1.0)
            _scale(a[i, j], a[j, i], a[j, j])


@kernel
def solve(factor: Mutable[Floats3], vector: Mutable[Floats3]) -> None:
    """In place, b <- (L L*)^-1 b."""
    x, y = vector[0], vector[1]
    for i in range(len(factor)):
        for j in range(i):
            _subtract_product(x[i], y[i], factor[i, j], factor[j, i], x[j], y[j], 1.0)
        _scale(x[i], y[i], factor[i, i])
    for i in range(len(factor) - 1, -1, -1):
        for j in range(i + 1, len(factor)):
            _subtract_product(x[i], y[i], factor[j, i], factor[i, j], x[j], y[j], -1.0)
        _scale(x[i], y[i], factor[i, i])


@kernel
def inner(first: Floats3, second: Floats3, out: Mutable[Floats3]) -> None:
    """out[:, 0] += first* second."""
    for i in range(first.shape[1]):
        for f in range(first.shape[2]):
            a, b, c, d = first[0, i, f], first[1, i, f], second[0, i, f], second[1, i, f]
            out[0, 0, f] += a * c + b * d
            out[1, 0, f] += a * d - b * c
