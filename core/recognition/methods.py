"""The window and the metric that each recipe stands for."""

import math

import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.recognition import gaits, patches
from kinopsis.core.recognition.metrics import Metric, Standardised
from kinopsis.core.recognition.recipe import LEAST_FRAMES, Recipe
from kinopsis.core.recognition.windows import PatchWindow, SignalWindow, Window

CELL = patches.SMALLEST_SIDE  # the side of a patch model in a segmentation, in working pixels
CELL_METRIC = Standardised(least_reach=1.2, reach_factor=1.5, least_spread=0.02)
_METRICS = {
    "texture": Standardised(0.7, 1.8, 0.005, leading=patches.SPEED_FEATURES),
    "gait": Standardised(1.35, 1.18, 1.0),
    "joints": Standardised(0.2, 1.4, 0.001),
}


def metric_of(recipe: Recipe) -> Metric:
    if recipe.method == "statistics":
        return _METRICS[recipe.kind]
    from kinopsis.core.recognition.systems import SystemDistance  # which imports scipy

    return SystemDistance(recipe.method)


def new_window(recipe: Recipe, rate: float, cells: bool = False) -> Window:
    if recipe.has_patches:
        return PatchWindow(rate, recipe.seconds, CELL if cells else None)
    return SignalWindow(rate, recipe.seconds, lambda signal: _describe(recipe, rate, signal))


def feature_count(recipe: Recipe) -> int:
    if recipe.has_patches:
        return patches.FEATURES
    shape = recipe.stance.shape if recipe.kind == "joints" else gaits.SILHOUETTE
    if recipe.method == "statistics":
        return len(_statistics(recipe, recipe.rate, np.zeros((LEAST_FRAMES, *shape))))
    from kinopsis.core.recognition.systems import THUMBNAIL, packed_size

    return packed_size(math.prod(THUMBNAIL if recipe.kind == "texture" else shape))


def centred_signal(recipe: Recipe, signal: Doubles) -> Doubles:
    return gaits.aligned_joints(signal, recipe.stance) if recipe.kind == "joints" else signal


def _describe(recipe: Recipe, rate: float, signal: Doubles) -> Floats | None:
    signal = centred_signal(recipe, signal)
    if recipe.method != "statistics":
        from kinopsis.core.recognition.systems import describe_system, thumbnails

        return describe_system(
            thumbnails(signal) if recipe.kind == "texture" else signal, recipe.fit
        )
    return _statistics(recipe, rate, signal)


def _statistics(recipe: Recipe, rate: float, signal: Doubles) -> Floats:
    describe = gaits.describe_silhouettes if recipe.kind == "gait" else gaits.describe_joints
    return describe(signal, rate)
