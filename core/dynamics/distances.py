"""Distances between models by the principal angles of their observability subspaces.

The columns of [C; C A; C A^2; ...] span every output that a model can make without input, so
the angles depend on neither the state's basis nor the phase. Row t is weighted by
exp(-discount t / 2); modes on the unit circle need a positive discount.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import power_sum, spectral_radius, whitener
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError

Systems = Sequence[LinearSystem]


def martin_distances(
    rows: Systems, columns: Systems | None = None, discount: float = 0.0
) -> Doubles:
    """Return the squared Martin distances, -log of the product of the squared cosines."""
    distances = [
        -np.log(np.where(angles, cosines, 1).clip(1e-300)).sum(axis=1)
        for cosines, angles, _ in _squared_cosines(rows, columns, discount)
    ]
    return np.array(distances)


def chordal_distances(
    rows: Systems, columns: Systems | None = None, discount: float = 0.0
) -> Doubles:
    """Return the squared chordal distances: the sum of the squared sines, for equal orders."""
    distances = [
        (mean_rank - cosines.sum(axis=1)).clip(0)
        for cosines, _, mean_rank in _squared_cosines(rows, columns, discount)
    ]
    return np.array(distances)


def check_comparable(systems: Systems, discount: float) -> None:
    if len(sizes := {len(system.C) for system in systems}) != 1:
        raise InputError(f"models to compare must have one number of outputs, not {sorted(sizes)}")
    if not discount >= 0:
        raise InputError(f"the discount must not be negative, and is {discount}")
    if max(spectral_radius(system.A) for system in systems) * np.exp(-discount / 2) > 1 - 1e-9:
        raise InputError("a model with modes on or outside the unit circle needs a larger discount")


def padded(matrices: Sequence[Doubles]) -> Doubles:
    """Stack matrices of unequal sizes. States and inputs added as zeros change no sum."""
    stack = np.zeros((len(matrices), *np.max([matrix.shape for matrix in matrices], axis=0)))
    for slot, matrix in zip(stack, matrices, strict=True):
        slot[: matrix.shape[0], : matrix.shape[1]] = matrix
    return stack


def _squared_cosines(
    rows: Systems, columns: Systems | None, discount: float
) -> Iterator[tuple[Doubles, Doubles, Doubles]]:
    """Yield for each row: (columns, angles) cosines, which of them exist, and the mean ranks."""
    check_comparable([*rows, *(columns or [])], discount)
    row_bases = [_orthonormal(system, discount) for system in rows]
    bases = row_bases if columns is None else [_orthonormal(s, discount) for s in columns]
    transitions, outputs = (padded(part) for part in zip(*bases, strict=True))
    ranks = np.array([len(A) for A, _ in bases])
    for A, C in row_bases:
        products = power_sum(A.T, C.T @ outputs, transitions)
        cosines = np.linalg.svd(products, compute_uv=False).clip(max=1)
        angles = np.arange(cosines.shape[1]) < np.minimum(ranks, len(A))[:, None]
        yield cosines**2, angles, (ranks + len(A)) / 2


def _orthonormal(system: LinearSystem, discount: float) -> tuple[Doubles, Doubles]:
    """Return the discounted A, and C, in a basis whose observability matrix is orthonormal."""
    A = system.A * np.exp(-discount / 2)
    gramian = power_sum(A.T, system.C.T @ system.C, A)
    basis = whitener(gramian)
    return basis.T @ gramian @ A @ basis, system.C @ basis
