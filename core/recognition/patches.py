"""The running statistics of a dynamic texture: what one more frame adds, and what the sums mean.

At three scales, each 4x4 patch is fitted with the simplest dynamic model, a drift (u, v):

    I(x, y, t) = I(x - u, y - v, t - 1) + noise

and votes for its speed. What a drift cannot describe (flicker, waves, boiling) is caught by one
space-time autoregression of the frame difference, shared by all patches, which is kept as the
correlations that determine it. Differences are compressed, so that contrast matters little.
Everything is a sum over patches and frames, so a window slides by one addition and subtraction.
"""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Bytes2, Doubles, Floats, Floats3, Image, Mutable
from kinopsis.core.compiled import kernel

LEVELS = 3
PATCH = 4
SMALLEST_SIDE = PATCH << (LEVELS - 1)
WARM_UP = 3  # frames before the first statistics

# Intensities are in grey levels, and gradients in grey levels a pixel.
STILL_PRIOR = 4.0  # the squared gradient below which a patch is taken to stand still
BY_CHANCE = 0.2  # of the change that a drift leaves unexplained, it explains this share by chance
MOST_NOISE = 10.0  # of the squared difference: what is left beyond this is misfit
TEXTURED = 20.0  # the squared gradient at which a patch has half a vote
FEW_VOTES = 0.02  # a patch; with more, only their shares count, which dim light does not change
COMPRESSION = 30.0  # the squared difference at which compression sets in
FAINT_VARIANCE = 0.1  # of compressed differences: below it, correlations are mostly noise
SPEED_BINS, SLOWEST, SPEED_STEP = 10, -3.5, 0.5  # in the logarithm of pixels a frame
# (frames back, dx, dy); the first is the variance.
LAGS = (
    *((0, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1), (0, -1, 1), (2, 0, 0)),
    *((1, dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)),
)
_SHAPE = SPEED_BINS + len(LAGS)  # where the two sums of edge direction start
_COUNT = _SHAPE + 2
SUMS = _COUNT + 1
SPEED_FEATURES = LEVELS * SPEED_BINS  # these lead the descriptor
FEATURES = LEVELS * _COUNT


class PatchStatistics:
    """Turns grey frames of one size into sums, (rows, columns, LEVELS, SUMS), over a grid."""

    def __init__(self, size: tuple[int, int], grid: tuple[int, int] = (1, 1)) -> None:
        width, height = size
        self._shape = (LEVELS, grid[1], grid[0], SUMS)
        self._planes = [
            np.zeros((7, (height >> level) + 2, (width >> level) + 2), np.float32)
            for level in range(LEVELS)
        ]
        self._seen = 0

    def update(self, grey: Image, periods: float = 1.0) -> Floats | None:
        """What a frame adds that comes `periods` after the last; None for the first WARM_UP."""
        sums = np.zeros(self._shape, np.float32)
        for level, planes in enumerate(self._planes):
            if level:
                grey = np.asarray(cv2.pyrDown(grey), np.uint8)
            _differentiate(grey, self._seen, 1 / periods, planes)
            _add_patches(planes, self._seen, sums[level])
        self._seen += 1
        return sums.transpose(1, 2, 0, 3) if self._seen > WARM_UP else None


def describe(sums: Doubles) -> Floats:
    """The descriptors, (..., FEATURES), of sums over any patches and frames."""
    means = sums[..., :_COUNT] / sums[..., _COUNT:]
    votes = np.abs(means[..., :SPEED_BINS])
    speeds = np.sqrt(votes / (votes.sum(axis=-1, keepdims=True) + FEW_VOTES))
    variance = np.abs(means[..., SPEED_BINS : SPEED_BINS + 1])
    correlations = means[..., SPEED_BINS + 1 : _SHAPE] / (variance + FAINT_VARIANCE)
    rest = np.concatenate([np.sqrt(variance), correlations, means[..., _SHAPE:]], axis=-1)
    flat = (*sums.shape[:-2], -1)
    return np.concatenate([speeds.reshape(flat), rest.reshape(flat)], axis=-1, dtype=np.float32)


# Planes 0 to 2 hold the last compressed differences in turn. All have a border of one pixel.
_IMAGE, _DX, _DY, _DT = 3, 4, 5, 6
# (plane, plane, dx, dy) for the structure tensor; then (0, frames back, dx, dy) for the lags.
_GRADIENTS = ((_DX, _DX), (_DY, _DY), (_DX, _DY), (_DX, _DT), (_DY, _DT), (_DT, _DT))
_PRODUCTS = np.array([(*pair, 0, 0) for pair in _GRADIENTS] + [(0, *lag) for lag in LAGS])
_TENSOR = len(_GRADIENTS)


@kernel
def _differentiate(grey: Bytes2, seen: int, gain: float, planes: Mutable[Floats3]) -> None:
    height, width = planes.shape[1] - 2, planes.shape[2] - 2
    middle = np.empty((height + 2, width + 2), np.float32)  # halfway between the two frames
    half, compression = np.float32(0.5), np.float32(COMPRESSION)
    for y in range(height):
        new, old, between = grey[y], planes[_IMAGE, y + 1], middle[y + 1]
        change, compressed = planes[_DT, y + 1], planes[seen % 3, y + 1]
        for x in range(width):
            change[x + 1] = np.float32(new[x]) - old[x + 1]
            old[x + 1] = new[x]
        for x in range(width):
            between[x + 1] = old[x + 1] - half * change[x + 1]
            change[x + 1] *= np.float32(gain)
            compressed[x + 1] = change[x + 1] / np.sqrt(change[x + 1] * change[x + 1] + compression)
        between[0], between[width + 1] = between[1], between[width]
    for y in range(height):
        above, row, below = middle[max(y, 1)], middle[y + 1], middle[min(y + 2, height)]
        across, down = planes[_DX, y + 1], planes[_DY, y + 1]
        for x in range(width):
            across[x + 1] = half * (row[x + 2] - row[x])
            down[x + 1] = half * (below[x + 1] - above[x + 1])


@kernel
def _add_patches(planes: Floats3, seen: int, sums: Mutable[Floats3]) -> None:
    rows, columns = (planes.shape[1] - 2) // PATCH, (planes.shape[2] - 2) // PATCH
    products = np.empty(PATCH * columns, np.float32)
    means = np.empty((len(_PRODUCTS), columns), np.float32)
    for row in range(rows):
        top = 1 + PATCH * row
        for entry in range(len(_PRODUCTS)):
            first, second, dx, dy = _PRODUCTS[entry]
            if entry >= _TENSOR:
                first, second = seen % 3, (seen - second) % 3
            products[:] = 0
            for y in range(top, top + PATCH):
                here, there = planes[first, y, 1:], planes[second, y + dy, 1 + dx :]
                for x in range(len(products)):
                    products[x] += here[x] * there[x]
            for column in range(columns):
                total = np.float32(0)
                for x in range(PATCH):
                    total += products[PATCH * column + x]
                means[entry, column] = total * np.float32(1 / PATCH**2)

        for column in range(columns):
            cell = sums[row * sums.shape[0] // rows, column * sums.shape[1] // columns]
            xx, yy, xy = means[0, column], means[1, column], means[2, column]
            xt, yt, tt = means[3, column], means[4, column], means[5, column]
            prior = STILL_PRIOR + 0.02 * (xx + yy)
            determinant = (xx + prior) * (yy + prior) - xy * xy
            u = (xy * yt - (yy + prior) * xt) / determinant
            v = (xy * xt - (xx + prior) * yt) / determinant
            # Sensor noise would pass for a slow drift, so its part of the fit is taken off.
            explained = -(u * xt + v * yt)
            real = max(1 - BY_CHANCE * min(tt - explained, MOST_NOISE) / (explained + 1e-6), 0.0)
            log_speed = 0.5 * math.log(np.float32(real * (u * u + v * v) + 1e-6))
            place = (log_speed - SLOWEST) / SPEED_STEP
            place = min(max(place, 0.0), SPEED_BINS - 1.001)
            lower, contrast = int(place), xx + yy + TEXTURED
            vote = (xx + yy) / contrast
            cell[lower] += vote * (lower + 1 - place)
            cell[lower + 1] += vote * (place - lower)
            for lag in range(_SHAPE - SPEED_BINS):
                cell[SPEED_BINS + lag] += means[_TENSOR + lag, column]
            cell[_SHAPE] += (xx - yy) / contrast
            cell[_SHAPE + 1] += 2 * xy / contrast
            cell[_COUNT] += 1
