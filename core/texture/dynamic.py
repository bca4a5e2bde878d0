"""Dynamic textures, section VI: video as the output of a linear system that noise drives."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import ndtr

from kinopsis.core.arrays import (
    Bytes1,
    Bytes2,
    Floats,
    Floats1,
    Image,
    Mutable,
    checked_image,
)
from kinopsis.core.compiled import kernel
from kinopsis.core.dynamics.methods import Method, check_choices, fit_reduced
from kinopsis.core.dynamics.reduction import Reduction, blocks
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError

log = logging.getLogger(__name__)

MAX_FRAMES = 400  # of a clip; later ones are not read
WORKING_PIXELS = 960 * 540  # larger frames move at this resolution, over their full still detail
_FRAMES_AT_ONCE = 32  # one product for many frames reads the loadings once
_KNOTS = 16  # of each pixel's histogram,
_REACH = 2.5  # spread evenly over this many standard deviations either way
_HISTOGRAM_FRAMES = 100


@dataclass(frozen=True, eq=False)
class Histograms:
    """The model makes each pixel Gaussian. This gives it back the values it had in the clip."""

    gains: Floats  # (values,), knots for each unit of change
    levels: Image  # (values, knots)


@dataclass(frozen=True, eq=False)
class DynamicTexture:
    mean: Floats  # the mean picture, at the working size
    loadings: Floats  # (values in a picture, components)
    system: LinearSystem  # of the components
    histograms: Histograms | None
    detail: Image | None  # 128 plus what the working size loses of the mean picture

    def frames(self, seed: int = 0) -> Iterator[Image]:
        """Yield new frames without end."""
        for scores in self.system.stream(_FRAMES_AT_ONCE, seed):
            for change in scores.astype(np.float32) @ self.loadings.T:
                yield self._enlarged(self._picture(change))

    def _picture(self, change: Floats) -> Image:
        if self.histograms is None:
            return _rounded(self.mean + change.reshape(self.mean.shape))
        picture = np.empty(self.mean.shape, np.uint8)
        _look_up(change, self.histograms.gains, self.histograms.levels, picture.ravel())
        return picture

    def _enlarged(self, picture: Image) -> Image:
        if self.detail is None:
            return picture
        large = cv2.resize(picture, self.detail.shape[1::-1])
        return np.asarray(cv2.addWeighted(large, 1, self.detail, 1, -128, large))


def fit_dynamic_texture(
    frames: Iterable[Image],
    method: Method = "autoregression",
    order: int | None = None,
    components: int | None = None,
    histogram: bool = True,
) -> DynamicTexture:
    """Fit a clip of grey or colour frames. Without `histogram` the model is purely linear."""
    check_choices(method, order, components)
    clip, full_mean = _working_clip(frames)
    reduction, system = fit_reduced(clip, method, order, components)
    mean = reduction.mean.reshape(clip.shape[1:]).astype(np.float32)
    detail = None
    if full_mean.shape != mean.shape:
        detail = _rounded(128 + full_mean - cv2.resize(mean, full_mean.shape[1::-1]))
    loadings = reduction.loadings.astype(np.float32, copy=False)
    histograms = _histograms(clip, reduction) if histogram else None
    return DynamicTexture(mean, loadings, system, histograms, detail)


def _working_clip(frames: Iterable[Image]) -> tuple[Image, Floats]:
    """Return the first frames at the working size, and their mean at full size."""
    count = 0
    for frame in map(checked_image, frames):
        if count == 0:
            scale = min(1, math.sqrt(WORKING_PIXELS / (frame.shape[0] * frame.shape[1])))
            height, width = (math.ceil(side * scale) for side in frame.shape[:2])
            clip = np.empty((MAX_FRAMES, height, width, *frame.shape[2:]), np.uint8)
            total = np.zeros(frame.shape, np.float32)
        elif frame.shape != total.shape:
            raise InputError(f"the frames must have one size, not {total.shape} and {frame.shape}")
        elif count == MAX_FRAMES:
            log.warning("Only the first %d frames are used.", MAX_FRAMES)
            break
        cv2.accumulate(frame, total)
        clip[count] = cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
        count += 1
    if count == 0:
        raise InputError("too short: there are no frames")
    return clip[:count], total / np.float32(count)


def _histograms(clip: Image, reduction: Reduction) -> Histograms:
    series = clip.reshape(len(clip), -1)[:: math.ceil(len(clip) / _HISTOGRAM_FRAMES)]
    ranks = (ndtr(np.linspace(-_REACH, _REACH, _KNOTS)) * len(series)).astype(int)
    covariance = (reduction.scores.T @ reduction.scores / len(clip)).astype(np.float32)
    gains = np.empty(series.shape[1], np.float32)
    levels = np.empty((series.shape[1], _KNOTS), np.uint8)
    for part in blocks(series):
        loadings = reduction.loadings[part]
        variances = np.einsum("ij,ij->i", loadings @ covariance, loadings)
        gains[part] = (_KNOTS - 1) / (2 * _REACH) / np.sqrt(variances.clip(1e-6))
        values = series[:, part].T.astype(np.int32, order="C")  # which numpy sorts with SIMD
        values.sort()
        levels[part] = values[:, ranks]
    return Histograms(gains, levels)


def _rounded(values: Floats) -> Image:
    picture: Image = np.rint(values).clip(0, 255).astype(np.uint8)
    return picture


@kernel
def _look_up(change: Floats1, gains: Floats1, levels: Bytes2, out: Mutable[Bytes1]) -> None:
    for i in range(len(out)):
        place = min(max(change[i] * gains[i] + (_KNOTS - 1) / 2, 0.0), _KNOTS - 1.001)
        knot = np.uint32(place)
        low, high = float(levels[i, knot]), float(levels[i, knot + 1])
        out[i] = np.uint8(low + (place - knot) * (high - low) + 0.5)
