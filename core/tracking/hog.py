"""Histograms of oriented gradients, after Felzenszwalb et al. (2010), in cells of 4x4 pixels.

A cell has 18 signed and 9 unsigned orientations, each normalised by its four 2x2 blocks and
clipped. Only their first circular harmonics are kept, which hold nearly all of the variance.
"""

import math

import numpy as np

from kinopsis.core.arrays import Floats, Floats1, Floats2, Floats3, Mutable
from kinopsis.core.compiled import kernel, subroutine

CELL = 4
_BINS = 18
_CLIP = np.float32(0.2)
NOISE = 4.0  # in grey levels: weaker gradients are not raised to full contrast


def _harmonics() -> Floats:
    signed, unsigned = (2 * np.pi * np.arange(count) / count for count in (_BINS, _BINS // 2))
    rows = [np.r_[np.ones(_BINS), np.ones(_BINS // 2)]]
    for wave in (np.cos, np.sin):
        rows += [np.r_[wave(k * signed), 0 * unsigned] for k in (1, 3, 5)]
        rows += [np.r_[0.5 * wave(2 * k * signed), wave(k * unsigned)] for k in (1, 2, 3)]
    return np.array([row / np.linalg.norm(row) for row in rows], np.float32)


_HARMONICS = _harmonics()
CHANNELS = len(_HARMONICS)


def hog(planes: Floats) -> Floats:
    """From (colours, height, width) pixels to (CHANNELS, height / 4, width / 4) cells."""
    rows, columns = planes.shape[1] // CELL, planes.shape[2] // CELL
    # A border of cells takes the votes that fall outside, and an extra bin those that wrap.
    votes = np.zeros((_BINS + 1, rows + 2, columns + 2), np.float32)
    _vote(planes, np.zeros((3, planes.shape[2]), np.float32), np.empty_like(votes[:, 0]), votes)
    votes[0] += votes[_BINS]
    cells = np.zeros((CHANNELS, rows + 2, columns + 2), np.float32)
    work = np.zeros((4, votes[0].size), np.float32)
    noise = 4 * (NOISE * CELL) ** 2
    flat = votes.reshape(_BINS + 1, -1)
    _normalise(flat, columns + 2, noise, _HARMONICS, work, cells.reshape(CHANNELS, -1))
    return cells[:, 1:-1, 1:-1]


@subroutine
def _strongest_gradient(planes: Floats3, y: int, across: Floats1, down: Floats1) -> None:
    """Of the colours, for the inner pixels of one row."""
    for x in range(len(across)):
        across[x] = down[x] = 0
    for colour in range(len(planes)):
        row = planes[colour, y]
        above, below = planes[colour, y - 1], planes[colour, y + 1]
        for x in range(len(row) - 2):
            dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            old_dx, old_dy = across[x + 1], down[x + 1]
            stronger = dx * dx + dy * dy > old_dx * old_dx + old_dy * old_dy
            across[x + 1] = dx if stronger else old_dx
            down[x + 1] = dy if stronger else old_dy


@subroutine
def _to_polar(across: Floats1, down: Floats1) -> None:
    """In place, to the magnitude and the direction in bins. libm's atan2 would not vectorise."""
    quarter = np.float32(_BINS / 4)
    for x in range(len(across)):
        dx, dy = across[x], down[x]
        ratio = (abs(dy) - abs(dx)) / (abs(dy) + abs(dx) + np.float32(1e-6))
        turn = quarter * (
            np.float32(0.5) + ratio * (np.float32(0.625) - np.float32(0.125) * ratio * ratio)
        )
        turn = quarter + quarter - turn if dx < 0 else turn
        turn = np.float32(_BINS) - turn if dy < 0 else turn
        across[x] = math.sqrt(dx * dx + dy * dy)
        down[x] = min(abs(turn), np.float32(_BINS - 1e-3))


@kernel
def _vote(
    planes: Floats3, work: Mutable[Floats2], line: Mutable[Floats2], votes: Mutable[Floats3]
) -> None:
    """Share each gradient between its two nearest orientations and four nearest cells."""
    magnitude, direction = work[0], work[1]
    columns = line.shape[1] - 2
    one = np.uint64(1)  # unsigned indices skip numba's check for negative ones
    for y in range(1, planes.shape[1] - 1):
        _strongest_gradient(planes, y, magnitude, direction)
        _to_polar(magnitude, direction)
        line.fill(0)
        for phase in range(CELL):
            first = (phase + CELL // 2) // CELL
            right = np.float32(((phase + CELL // 2) % CELL + 0.5) / CELL)
            left = np.float32(1) - right
            for column in range(columns):
                x, cell = np.uint64(CELL * column + phase), np.uint64(column + first)
                low = np.uint32(direction[x])
                upper = magnitude[x] * (direction[x] - np.float32(low))
                lower = magnitude[x] - upper
                line[low, cell] += left * lower
                line[low, cell + one] += right * lower
                line[low + one, cell] += left * upper
                line[low + one, cell + one] += right * upper
        row = (y + CELL // 2) // CELL
        below = np.float32(((y + CELL // 2) % CELL + 0.5) / CELL)
        for orientation in range(_BINS + 1):
            for column in range(columns + 2):
                vote = line[orientation, column]
                votes[orientation, row, column] += vote - below * vote
                votes[orientation, row + 1, column] += below * vote


@kernel
def _normalise(
    votes: Floats2,
    stride: int,
    noise: float,
    harmonics: Floats2,
    work: Mutable[Floats2],
    cells: Mutable[Floats2],
) -> None:
    """The grid is flattened, with rows `stride` apart, so that each loop is long."""
    energy, gain, channel, unsigned = work[0], work[1], work[2], work[3]
    half = _BINS // 2
    for orientation in range(half):
        for i in range(len(energy)):
            both = votes[orientation, i] + votes[orientation + half, i]
            energy[i] += both * both
    next_energy, next_gain = energy[stride:], gain[stride:]
    for i in range(len(next_energy) - 1):
        block = energy[i] + energy[i + 1] + next_energy[i] + next_energy[i + 1]
        gain[i] = np.float32(1) / math.sqrt(block + np.float32(noise))
    inner = channel[stride + 1 :]
    for orientation in range(_BINS + half):
        for i in range(len(unsigned)):
            unsigned[i] = votes[orientation % _BINS, i]
        if orientation >= _BINS:
            for i in range(len(unsigned)):
                unsigned[i] += votes[orientation - half, i]
        vote = unsigned[stride + 1 :]
        for i in range(len(vote)):
            inner[i] = (
                min(vote[i] * gain[i], _CLIP)
                + min(vote[i] * gain[i + 1], _CLIP)
                + min(vote[i] * next_gain[i], _CLIP)
                + min(vote[i] * next_gain[i + 1], _CLIP)
            )
        for harmonic in range(len(harmonics)):
            weight = harmonics[harmonic, orientation]
            if weight != 0:
                for i in range(len(channel)):
                    cells[harmonic, i] += weight * channel[i]
