"""A support vector machine for each pair of classes, small enough to refit inside a live node.

Each duel solves   min 1/2 a' Q a - sum a,   0 <= a <= penalty,   Q_ij = y_i y_j (K_ij + 1),
where the added 1 stands for the bias, by greedy coordinate descent.
"""

import numpy as np

from kinopsis.core.arrays import Doubles, Doubles2, Ints, Ints1, Mutable
from kinopsis.core.compiled import kernel, subroutine

TOLERANCE = 0.01  # on a margin of 1
MAX_STEPS_PER_EXAMPLE = 200


def fit_duels(gram: Doubles, classes: Ints, count: int, penalty: float) -> Doubles:
    """Return (examples, classes): each example's weight in its class's duel with each other.

    `classes` must be sorted.
    """
    weights = np.zeros((len(classes), count))
    edges = np.searchsorted(classes, np.arange(count + 1))
    _fit_duels(gram, classes, edges, penalty, weights)
    return weights


def margins(similarities: Doubles, classes: Ints, weights: Doubles) -> Doubles:
    """Return (queries, i, j): by how much class i beats class j. `classes` must be sorted."""
    count = weights.shape[1]
    edges = np.searchsorted(classes, np.arange(count + 1))
    votes = np.empty((len(similarities), count, count))
    for own in range(count):
        members = slice(edges[own], edges[own + 1])
        votes[:, own] = (similarities[:, members] + 1) @ weights[members]
    return votes - votes.transpose(0, 2, 1)


@subroutine
def _fit_duel(
    gram: Doubles2,
    classes: Ints1,
    members: Ints1,
    class_sum: int,
    penalty: float,
    weights: Mutable[Doubles2],
) -> None:
    size = len(members)
    products, alphas, slopes = np.empty((size, size)), np.zeros(size), np.zeros(size)
    for i in range(size):
        slopes[i] = -1
        for j in range(size):
            sign = 1 if classes[members[i]] == classes[members[j]] else -1
            products[i, j] = sign * (gram[members[i], members[j]] + 1)
    for _ in range(MAX_STEPS_PER_EXAMPLE * size):
        # The worst offender moves together with the partner that gains most: alone it would crawl,
        # because the bias ties all examples together.
        first, worst = -1, TOLERANCE
        for i in range(size):
            if abs(slopes[i]) > worst and (alphas[i] < penalty if slopes[i] < 0 else alphas[i] > 0):
                first, worst = i, abs(slopes[i])
        if first < 0:
            break
        row, own = products[first], products[first, first]
        step = min(max(-slopes[first] / own, -alphas[first]), penalty - alphas[first])
        second, partner_step, best = first, 0.0, -step * (slopes[first] + step * own / 2)
        for j in range(size):
            sign = -1 if row[j] > 0 else 1
            slope = slopes[first] + sign * slopes[j]
            curvature = max(own + products[j, j] - 2 * abs(row[j]), 1e-9)
            if j != first and slope * slope > 2 * best * curvature:
                move = min(max(-slope / curvature, -alphas[first]), penalty - alphas[first])
                move = sign * min(max(sign * move, -alphas[j]), penalty - alphas[j])
                gain = -move * (slope + move * curvature / 2)
                if gain > best:
                    second, step, partner_step, best = j, move, sign * move, gain
        alphas[first] += step
        alphas[second] += partner_step
        partner = products[second]
        for j in range(size):
            slopes[j] += step * row[j] + partner_step * partner[j]
    for i in range(size):
        weights[members[i], class_sum - classes[members[i]]] = alphas[i]


@kernel
def _fit_duels(
    gram: Doubles2, classes: Ints1, edges: Ints1, penalty: float, weights: Mutable[Doubles2]
) -> None:
    for first in range(len(edges) - 1):
        for second in range(first):
            ours, theirs = edges[first + 1] - edges[first], edges[second + 1] - edges[second]
            if ours and theirs:
                members = np.empty(theirs + ours, np.int64)
                for i in range(len(members)):
                    members[i] = i + (edges[second] if i < theirs else edges[first] - theirs)
                _fit_duel(gram, classes, members, first + second, penalty, weights)
