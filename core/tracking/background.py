"""A background model that follows the camera: a colour and a variance for each pixel.

The camera's motion is one homography from the model to the frame. What that leaves unexplained,
the parallax, widens each pixel's colour to the range of its neighbours and speeds up learning.
Images here are small, and planar, (3, h, w), so that the loops over them vectorise.
"""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Bytes2, Bytes3, Floats, Floats2, Floats3, Image, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.tracking.alignment import camera_motion

UNCHANGED, FOREGROUND, GHOST = 0, 1, 2  # a ghost is background that the model has wrong

LEAST_CHANGE, SURE_CHANGE = 13.0, 60.0  # bounds on a pixel's threshold, in grey levels
SIGMAS = 3.5
SHADOW = 0.12  # the share of its light that a pixel may lose and still be the same surface
LEARNING_SECONDS = 2.0
STILL_CHANGE = 7.0  # grey levels from frame to frame
STILL_THING, STILL_GHOST = 4.0, 0.06  # seconds at rest after which each becomes background
SETTLING_SECONDS = 0.2
CELL = 16  # pixels
UNALIGNED = 2.0  # a parallax that shows a moving camera, even if no homography fits

_GREEN, _VARIANCE = 1, 3
_F = np.float32


class Background:
    def __init__(self, image: Image) -> None:
        self.picture = image.copy()
        self.stillness = np.zeros(image.shape[1:], _F)  # seconds since each pixel last changed
        self._model = np.concatenate([image, self.stillness[None]])  # B, G, R, variance
        self._previous = image[_GREEN].copy()
        self._noise = 0.0  # variance
        self._parallax = 0.0  # about pixels; zero with a still camera
        self._rested = math.inf  # seconds since the camera moved

    def align(self, image: Image, elapsed: float) -> None:
        """Bring the model to this frame's viewpoint and exposure."""
        green = image[_GREEN]
        motion = camera_motion(self.picture[_GREEN], green)
        if motion is not None:
            size = green.shape[::-1]
            for plane in self._model:
                plane[:] = cv2.warpPerspective(plane, motion, size, borderValue=math.nan)
        self._noise = _match_exposure(image, self._model, self.picture)
        parallax = _parallax(self.picture[_GREEN], green)
        moved = motion is not None or parallax > UNALIGNED
        self._rested = 0.0 if moved else self._rested + elapsed
        self._parallax = parallax if self._rested < SETTLING_SECONDS else 0.0
        _time_stillness(green, elapsed, self._previous, self.stillness)

    def costs(self, image: Image) -> Floats:
        """(h, w, 2): the negative log likelihoods of UNCHANGED and FOREGROUND."""
        darkest = brightest = self.picture
        if self._parallax:
            reach = np.ones((2 * min(math.ceil(self._parallax**2), 8) + 1,) * 2, np.uint8)
            darkest = np.array([cv2.erode(plane, reach) for plane in self.picture])
            brightest = np.array([cv2.dilate(plane, reach) for plane in self.picture])
        costs = np.empty((*image.shape[1:], 2), _F)
        _change_costs(image, darkest, brightest, self._model[_VARIANCE], self._noise, costs)
        return costs

    def learn(self, image: Image, labels: Image, elapsed: float) -> None:
        rate = 1 - math.exp(-elapsed / LEARNING_SECONDS)
        # Each warp blurs the model and adds to its parallax, so a moving camera keeps it fresh.
        seen_rate = min(1.0, rate + 0.7 * self._parallax**2)
        covered_rate = min(1.0, 0.02 * self._parallax**4)
        _learn(image, labels, self.stillness, (seen_rate, covered_rate, rate), self._model)


def _parallax(model: Image, image: Image) -> float:
    """How far the worse-aligned cells of an image are out: their change over their gradient."""
    cells = max(image.shape[1] // CELL, 1), max(image.shape[0] // CELL, 1)
    whole = np.s_[: cells[1] * CELL, : cells[0] * CELL]
    slopes = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    change, slope = (
        cv2.resize(each[whole], cells, interpolation=cv2.INTER_AREA)
        for each in (cv2.absdiff(model, image), slopes)
    )
    ratios = np.sort(change / (slope + 8.0), axis=None)
    return float(6 * ratios[int(0.75 * len(ratios))])


@kernel
def _match_exposure(image: Bytes3, model: Mutable[Floats3], picture: Mutable[Bytes3]) -> float:
    """Scale the model by the median gain, fill its unseen parts, and return the noise variance."""
    _, height, width = image.shape
    noise = 0.0
    for c in range(3):
        counts, total = np.zeros(1024, np.int64), 0  # of gains, in steps of 1/256
        for y in range(2, height, 6):
            for x in range(2, width, 6):
                if model[c, y, x] >= 0:
                    gain = (image[c, y, x] + 4.0) / (model[c, y, x] + 4.0)
                    counts[min(int(gain * 256 + 0.5), 1023)] += 1
                    total += 1
        below, lower, median, upper = 0, 0, 0, 0
        for step in range(1024):
            below += counts[step]
            lower += 4 * below < total
            median += 2 * below < total
            upper += 4 * below < 3 * total
        scale, brightness = _F(median / 256), _F(0)
        for y in range(height):
            colours, values, shown = model[c, y], image[c, y], picture[c, y]
            for x in range(width):
                colour = min(colours[x] * scale, _F(255)) if colours[x] >= 0 else _F(values[x])
                colours[x], shown[x] = colour, np.uint8(np.int32(colour + _F(0.5)))
                brightness += colour
        noise += (brightness / (height * width) * (upper - lower) / 256 / 1.349) ** 2 / 3
    for y in range(height):
        variances = model[_VARIANCE, y]
        for x in range(width):
            variances[x] = variances[x] if variances[x] >= 0 else _F(0)
    return noise


@kernel
def _time_stillness(
    image: Bytes2, elapsed: float, previous: Mutable[Bytes2], stillness: Mutable[Floats2]
) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            still = abs(_F(image[y, x]) - _F(previous[y, x])) < _F(STILL_CHANGE)
            stillness[y, x] = (stillness[y, x] + _F(elapsed)) * _F(still)
            previous[y, x] = image[y, x]


@kernel
def _change_costs(
    image: Bytes3,
    darkest: Bytes3,
    brightest: Bytes3,
    variances: Floats2,
    noise: float,
    costs: Mutable[Floats3],
) -> None:
    _, height, width = image.shape
    pairs = costs.reshape(height, 2 * width)
    for y in range(height):
        for x in range(width):
            change = _F(0)
            for c in range(3):
                darker = _F(1 - SHADOW) * _F(darkest[c, y, x]) - _F(image[c, y, x])
                brighter = _F(1 - SHADOW / 2) * _F(image[c, y, x]) - _F(brightest[c, y, x])
                change = max(change, darker, brighter)
            threshold = _F(LEAST_CHANGE**2) + _F(SIGMAS**2) * max(variances[y, x], _F(noise))
            ratio = change * change / min(threshold, _F(SURE_CHANGE**2))
            pairs[y, 2 * x + UNCHANGED], pairs[y, 2 * x + FOREGROUND] = min(ratio, _F(3)), _F(1)


@kernel
def _learn(
    image: Bytes3,
    labels: Bytes2,
    stillness: Floats2,
    rates: tuple[float, float, float],
    model: Mutable[Floats3],
) -> None:
    seen_rate, covered_rate, variance_rate = _F(rates[0]), _F(rates[1]), _F(rates[2])
    _, height, width = image.shape
    rate, squares = np.zeros(width, _F), np.zeros(width, _F)
    for y in range(height):
        for x in range(width):
            patience = _F(STILL_GHOST) if labels[y, x] == GHOST else _F(STILL_THING)
            covered = _F(1) if stillness[y, x] > patience else covered_rate
            rate[x], squares[x] = seen_rate if labels[y, x] == UNCHANGED else covered, _F(0)
        for c in range(3):
            colours, values = model[c, y], image[c, y]
            for x in range(width):
                residual = _F(values[x]) - colours[x]
                colours[x] += rate[x] * residual
                squares[x] += residual * residual
        variances = model[_VARIANCE, y]
        for x in range(width):
            # Clipped, so that a passer-by adds little while leaves and water add up.
            sample = min(squares[x] * _F(1 / 3), _F(3) * variances[x] + _F(12))
            variances[x] += variance_rate * (sample - variances[x])
