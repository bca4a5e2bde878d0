"""Binet-Cauchy trace kernels, section VII-A (Vishwanathan, Smola and Vidal; Bissacco et al.):

    k(M, M') = E sum_t g^t y(t)' W y'(t),    g = exp(-discount)
             = x0' P x0'  +  trace((D' W D' + g B' P B') E[w' w^T]) / (1 - g)

where P = sum_t g^t (C A^t)' W C' A'^t. The squared distance k(M, M) + k(M', M') - 2 k(M, M')
is the expected discounted squared difference of the two outputs. It is minimised over what a
signal leaves open, the phase of its cycle and how its inputs pair with the other's, and so is
symmetric and never negative.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri

from kinopsis.core.arrays import Doubles
from kinopsis.core.dynamics.algebra import power_sum, square_root
from kinopsis.core.dynamics.distances import Systems, check_comparable, padded
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError

_PHASES = 96  # shifts tried over the longest period


@dataclass(frozen=True, eq=False)
class TraceKernel:
    discount: float = 0.05  # per sample
    inputs: bool = True  # False leaves the kernel on initial states alone
    mean: bool = True  # False compares the outputs about their means
    align: bool = True  # shift the periodic part to the phase that fits best
    weight: Doubles | None = None  # W, (outputs, outputs); None for the identity

    def distances(self, rows: Systems, columns: Systems | None = None) -> Doubles:
        """Return the squared distances d(M, M') of each row to each column."""
        return self._compare(rows, columns)[0]

    def gram(self, rows: Systems, columns: Systems | None = None) -> Doubles:
        """Return k(M, M'). Each pair is aligned on its own: an SVM needs `repair_gram`."""
        distances, energies = self._compare(rows, columns)
        return (energies - distances) / 2

    def _compare(self, rows: Systems, columns: Systems | None) -> tuple[Doubles, Doubles]:
        if not self.discount > 0:
            raise InputError(f"a trace kernel's discount must be positive, not {self.discount}")
        check_comparable([*rows, *(columns or [])], self.discount)
        root = None if self.weight is None else square_root(self.weight).T
        firsts = [_Model(system, self, root) for system in rows]
        seconds = firsts if columns is None else [_Model(s, self, root) for s in columns]
        transitions = padded([model.A for model in seconds])
        outputs = padded([model.C for model in seconds])
        distances = np.zeros((len(firsts), len(seconds)))
        for i, first in enumerate(firsts):
            start = i + 1 if columns is None else 0
            products = power_sum(first.A.T, first.C.T @ outputs[start:], transitions[start:])
            for j, product in enumerate(products, start):
                distances[i, j] = first.distance(seconds[j], product[:, : len(seconds[j].A)])
        if columns is None:
            distances += distances.T
        energies = np.add.outer([m.energy for m in firsts], [m.energy for m in seconds])
        return distances, energies


def repair_gram(gram: Doubles) -> Doubles:
    """Return the nearest symmetric matrix that has no negative eigenvalue."""
    root = square_root(gram)
    return root @ root.T


class _Model:
    """A system with the discount and W folded in, and its mean as one more, constant, state."""

    def __init__(self, system: LinearSystem, kernel: TraceKernel, root: Doubles | None) -> None:
        decay = np.exp(-kernel.discount)
        gain = kernel.inputs / np.sqrt(1 - decay)
        self.A = np.sqrt(decay) * block_diag(system.A, 1)
        self.B = gain * np.sqrt(decay) * np.pad(system.B, ((0, 1), (0, 0)))
        self.C = np.column_stack([system.C, kernel.mean * system.mean])
        self.D = gain * system.D
        if root is not None:
            self.C, self.D = root @ self.C, root @ self.D
        self.quantiles, self.has_inputs = system.quantiles, kernel.inputs
        starts = _shifted_starts(system) if kernel.align else system.x0[None]
        self.starts = np.column_stack([starts, np.ones(len(starts))])
        product = power_sum(self.A.T, self.C.T @ self.C, self.A)
        self.start_energies = np.sum(self.starts @ product * self.starts, axis=1)
        self.input_energy = np.sum(self.D**2) + np.sum(product @ self.B * self.B)
        self.energy = self.start_energies[0] + self.input_energy

    def distance(self, other: "_Model", product: Doubles) -> float:
        mine, theirs = self.start_energies, other.start_energies
        distance = min(
            np.min(mine + theirs[0] - 2 * self.starts @ (product @ other.starts[0])),
            np.min(mine[0] + theirs - 2 * other.starts @ (self.starts[0] @ product)),
        )
        if self.has_inputs:
            gains = self.D.T @ other.D + self.B.T @ product @ other.B
            shared = _best_coupling(gains, self.quantiles, other.quantiles)
            distance += self.input_energy + other.input_energy - 2 * shared
        return max(float(distance), 0.0)


def _shifted_starts(system: LinearSystem) -> Doubles:
    """Return x0 with its periodic part advanced by steps, not whole samples, round a cycle."""
    count = system.periodic
    if count == 0:
        return system.x0[None]
    poles, modes = np.linalg.eig(system.A[:count, :count])
    angles = np.angle(poles)
    slowest = np.abs(angles[angles != 0]).min(initial=np.pi)
    shifts = np.linspace(0, 2 * np.pi / slowest, _PHASES, endpoint=False)
    turned = np.exp(1j * np.outer(shifts, angles)) * np.linalg.solve(modes, system.x0[:count])
    starts = np.tile(system.x0, (_PHASES, 1))
    starts[:, :count] = (turned @ modes.T).real
    return starts


def _best_coupling(gains: Doubles, first: Doubles | None, second: Doubles | None) -> float:
    """Maximise the sum of gains[i, j] E[w_i w'_j] over the ways to draw both inputs together.

    Optimal transport on a line pairs equal quantiles, so that E[w w'] = 1 - W2^2 / 2.
    Non-Gaussian inputs may change their order and signs; Gaussian ones may be rotated too.
    """
    if first is not None and second is not None:
        levels = max(first.shape[1], second.shape[1])
        first, second = _at_levels(first, levels), _at_levels(second, levels)
        same, opposite = first @ second.T, first @ second[:, ::-1].T
        shared = np.maximum(gains * same, gains * opposite) / levels
        return float(shared[linear_sum_assignment(shared, maximize=True)].sum())
    if first is not None:
        gains = gains * _correlation_with_gaussian(first)[:, None]
    if second is not None:
        gains = gains * _correlation_with_gaussian(second)
    return float(np.linalg.svd(gains, compute_uv=False).sum())


def _at_levels(quantiles: Doubles, levels: int) -> Doubles:
    if quantiles.shape[1] == levels:
        return quantiles
    return quantiles[:, ((np.arange(levels) + 0.5) * quantiles.shape[1] / levels).astype(int)]


def _correlation_with_gaussian(quantiles: Doubles) -> Doubles:
    levels = quantiles.shape[1]
    density = np.exp(-(ndtri(np.arange(levels + 1) / levels) ** 2) / 2) / np.sqrt(2 * np.pi)
    correlations: Doubles = quantiles @ -np.diff(density)
    return correlations
