"""Small symmetric systems inside kernels, where numba's own solver would load scipy."""

from kinopsis.core.arrays import Doubles2
from kinopsis.core.compiled import subroutine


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
