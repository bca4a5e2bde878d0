"""Dynamic textures, section VI: video as the output of a linear system that noise drives."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import ndtr

from kinopsis.core.arrays import (
    CODING_NOISE,
    Bytes2,
    Floats,
    Floats1,
    Floats2,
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
_FRAMES_AT_ONCE = 48  # one product for many frames reads the loadings once
_VALUES_AT_ONCE = 2048  # and stays in the cache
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
            yield from map(self._enlarged, self._pictures(scores.astype(np.float32)))

    def _pictures(self, scores: Floats) -> Image:
        pictures = np.empty((len(scores), self.mean.size), np.uint8)
        for start in range(0, self.mean.size, _VALUES_AT_ONCE):
            part = slice(start, start + _VALUES_AT_ONCE)
            changes = scores @ self.loadings[part].T
            if histograms := self.histograms:
                _look_up(changes, histograms.gains[part], histograms.levels[part], start, pictures)
            else:
                pictures[:, part] = _rounded(self.mean.ravel()[part] + changes)
        return pictures.reshape(-1, *self.mean.shape)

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
    if len(clip) > 1 and all(cv2.norm(f, clip[0], cv2.NORM_INF) <= CODING_NOISE for f in clip):
        raise InputError("constant: nothing in it moves or changes")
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
def _look_up(
    changes: Floats2, gains: Floats1, levels: Bytes2, start: int, pictures: Mutable[Bytes2]
) -> None:
    places = np.empty(len(gains), np.uint32)  # among the knots, in 256ths
    for frame in range(len(changes)):
        change, out = changes[frame], pictures[frame, start:]
        for i in range(len(gains)):
            place = (change[i] * gains[i] + (_KNOTS - 1) / 2) * 256
            places[i] = np.uint32(min(max(place, 0.0), (_KNOTS - 1) * 256 - 1.0))
        for i in range(len(gains)):
            knot, share = places[i] >> 8, places[i] & 255
            out[i] = (levels[i, knot] * (256 - share) + levels[i, knot + 1] * share + 128) >> 8
