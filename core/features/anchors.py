"""Sub-pixel positions without drift: each corner is aligned to a patch that it keeps.

The patch T is matched to the image by an affine warp, I(p + A u) = gain T(u) + offset, with
inverse compositional Gauss-Newton (Baker and Matthews, 2004). The steepest-descent images are made
orthogonal to T and to a constant, so the gain and the offset need no parameters.
"""

import math
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import (
    Bytes2,
    Doubles1,
    Doubles2,
    Doubles3,
    Floats2,
    Floats3,
    Ints1,
    Mutable,
)
from kinopsis.core.compiled import kernel
from kinopsis.core.features.pyramid import BORDER, sample, square_grid
from kinopsis.core.geometry.linear import invert

SIDE = 12
_AREA = SIDE * SIDE
_WIDE = SIDE + 2
_HALF = (SIDE - 1) / 2
_STIFFNESS = 6000.0  # (grey-level noise / expected surprise of an entry of A)²


class Anchors(NamedTuple):
    images: Floats3  # (slots, 7, SIDE²): six steepest-descent images, then T with zero mean
    inverses: Doubles3  # (slots, 6, 6): of the Hessian
    energies: Doubles1  # (slots,): |T|²
    grid: Floats2  # of a patch
    frame: Floats2  # and of one with a margin for its gradients


def empty_anchors(slots: int) -> Anchors:
    return Anchors(
        np.zeros((slots, 7, _AREA), np.float32),
        np.zeros((slots, 6, 6)),
        np.zeros(slots),
        square_grid(SIDE),
        square_grid(_WIDE),
    )


@kernel
def cut_anchors(image: Bytes2, points: Doubles2, slots: Ints1, anchors: Anchors) -> None:
    """Keep the patches around points that lie inside the image."""
    framed, words = np.empty(_WIDE**2, np.float32), np.empty(_WIDE**2, np.uint32)
    for i in range(len(slots)):
        images, hessian = anchors.images[slots[i]], anchors.inverses[slots[i]]
        sample(
            image, (points[i, 0], points[i, 1], 1.0, 0.0, 0.0, 1.0), anchors.frame, words, framed
        )
        for row in range(SIDE):
            for column in range(SIDE):
                at, k = (row + 1) * _WIDE + column + 1, row * SIDE + column
                images[0, k] = np.float32(0.5) * (framed[at + 1] - framed[at - 1])
                images[1, k] = np.float32(0.5) * (framed[at + _WIDE] - framed[at - _WIDE])
                images[6, k] = framed[at]
        area = images.shape[1]  # not a constant, which would be unrolled instead of vectorised
        for a in range(4):
            for k in range(area):
                images[2 + a, k] = images[a // 2, k] * anchors.grid[a % 2, k]
        energy = np.float32(1)
        for a in range(6, -1, -1):
            mean = overlap = np.float32(0)
            for k in range(area):
                mean += images[a, k]
            for k in range(area):
                images[a, k] -= mean * np.float32(1 / _AREA)
            for k in range(area):
                overlap += images[a, k] * images[6, k]
            if a == 6:
                energy += overlap
                continue
            for k in range(area):
                images[a, k] -= overlap / energy * images[6, k]
            for b in range(a, 6):
                total = np.float32(0)
                for k in range(area):
                    total += images[a, k] * images[b, k]
                hessian[a, b] = hessian[b, a] = total
            hessian[a, a] += _STIFFNESS if a >= 2 else 1.0
        anchors.energies[slots[i]] = energy
        invert(hessian)


@kernel
def align_anchors(
    image: Bytes2, slots: Ints1, anchors: Anchors, warps: Mutable[Doubles2], fits: Mutable[Doubles2]
) -> None:
    """Refine `warps` (x, y, then A by rows). `fits`: the correlation, then xx, xy, yy of p."""
    seen = np.empty(_AREA, np.float32)
    words = np.empty(_AREA, np.uint32)
    gradient, step, moved = np.empty(6), np.empty(6), np.empty(6)
    area = anchors.images.shape[2]
    for i in range(len(slots)):
        images, inverse = anchors.images[slots[i]], anchors.inverses[slots[i]]
        energy = anchors.energies[slots[i]]
        x, y, a, b, c, d = (
            warps[i, 0],
            warps[i, 1],
            warps[i, 2],
            warps[i, 3],
            warps[i, 4],
            warps[i, 5],
        )
        correlation = 0.0
        for m in range(6):
            moved[m] = 0.0
        for _ in range(10):
            correlation = 0.0
            reach = _HALF * max(abs(a) + abs(b), abs(c) + abs(d))
            right, bottom = image.shape[1] - 2 * BORDER - 3, image.shape[0] - 2 * BORDER - 3
            if not (reach < BORDER and 2 < x < right and 2 < y < bottom):
                break
            sample(image, (x, y, a, b, c, d), anchors.grid, words, seen)
            total = squares = overlap = np.float32(0)
            for k in range(area):
                value = seen[k] - seen[0]
                total += value
                squares += value * value
                overlap += value * images[6, k]
            seen_energy = squares - total * total / _AREA + 1.0
            correlation = float(overlap) / math.sqrt(energy * seen_energy)
            gain = math.sqrt(energy / seen_energy)
            for m in range(6):
                total = np.float32(0)
                for k in range(area):
                    total += images[m, k] * seen[k]
                gradient[m] = gain * total - (_STIFFNESS * moved[m] if m >= 2 else 0.0)
            for m in range(6):
                step[m] = 0.0
                for n in range(6):
                    step[m] += inverse[m, n] * gradient[n]
                moved[m] += step[m]
            # Compose with the inverse of the step.
            p, q, r, s = 1 + step[2], step[3], step[4], 1 + step[5]
            shrink = 1 / (p * s - q * r)
            a, b = (a * s - b * r) * shrink, (b * p - a * q) * shrink
            c, d = (c * s - d * r) * shrink, (d * p - c * q) * shrink
            x, y = x - a * step[0] - b * step[1], y - c * step[0] - d * step[1]
            if step[0] ** 2 + step[1] ** 2 + 10 * (step[2] ** 2 + step[5] ** 2) < 0.003:
                break
        warps[i, 0], warps[i, 1], warps[i, 2], warps[i, 3], warps[i, 4], warps[i, 5] = (
            x,
            y,
            a,
            b,
            c,
            d,
        )
        noise = 2 * (1 - correlation) * energy / _AREA
        xx, xy, yy = noise * inverse[0, 0], noise * inverse[0, 1], noise * inverse[1, 1]
        fits[i, 0] = correlation
        fits[i, 1] = a * a * xx + 2 * a * b * xy + b * b * yy
        fits[i, 2] = a * c * xx + (a * d + b * c) * xy + b * d * yy
        fits[i, 3] = c * c * xx + 2 * c * d * xy + d * d * yy
