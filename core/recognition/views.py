"""Cuts a region out of a frame, grey and at the size that a texture model works at."""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Box, Image
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.patches import SMALLEST_SIDE
from kinopsis.core.recognition.recipe import Recipe

Size = tuple[int, int]  # width, height
Region = tuple[int, int, int, int]

CLIP_PIXELS = 160 * 120  # larger clips are shrunk to this
SCENE_PIXELS = 320 * 240  # the most that one view may cost


def checked_region(box: Box, frame: Size) -> Region:
    """Whole pixels, clipped to the frame."""
    x, y, width, height = box
    name = "the region " + ",".join(f"{number:g}" for number in box)
    if not all(map(math.isfinite, (x + width, y + height))):
        raise InputError(f"{name} is not made of finite numbers")
    left, top = max(round(x), 0), max(round(y), 0)
    right, bottom = min(round(x + width), frame[0]), min(round(y + height), frame[1])
    if min(right - left, bottom - top) < SMALLEST_SIDE:
        raise InputError(
            f"{name} must cover at least {SMALLEST_SIDE}x{SMALLEST_SIDE} pixels"
            f" of the {frame[0]}x{frame[1]} frame"
        )
    return left, top, right - left, bottom - top


def grid_cells(grid: tuple[int, int], frame: Size) -> dict[str, Box]:
    columns, rows = grid
    width, height = frame[0] / columns, frame[1] / rows
    if min(width, height) < SMALLEST_SIDE:
        raise InputError(
            f"a {columns}x{rows} grid over a {frame[0]}x{frame[1]} frame has cells"
            f" under {SMALLEST_SIDE}x{SMALLEST_SIDE} pixels"
        )
    return {
        f"row{row + 1}_column{column + 1}": (column * width, row * height, width, height)
        for row in range(rows)
        for column in range(columns)
    }


def shrink_to(pixels: int, size: Size) -> float:
    return max(math.sqrt(size[0] * size[1] / pixels), 1.0)


def shrunk_size(size: Size, shrink: float) -> Size:
    width, height = (max(round(side / shrink), SMALLEST_SIDE) for side in size)
    return width, height


def scene_shrink(recipe: Recipe, size: Size) -> float:
    """As the examples were shrunk, unless that leaves too many pixels."""
    return max(recipe.shrink, shrink_to(SCENE_PIXELS, size))


def working_sizes(recipe: Recipe, size: Size) -> list[Size]:
    """The sizes at which a region might look as the examples did; the likelier first.

    It may show what a whole clip showed, from nearer or with a finer camera. Or it may be a larger
    or smaller cut from the same camera.
    """
    cut = scene_shrink(recipe, size)
    if not recipe.pixels:
        return [shrunk_size(size, cut)]
    whole = shrink_to(recipe.pixels, size)
    differs = abs(math.log(whole / recipe.shrink)) > 0.2
    shrinks = [whole, cut] if differs and cut == recipe.shrink else [whole]
    return [shrunk_size(size, shrink) for shrink in shrinks]


def view(image: Image, region: Region, size: Size) -> Image:
    """A new array. Each pixel averages at most 64 others, so that 4K costs no more than 720p."""
    x, y, width, height = region
    part: np.ndarray = image[y : y + height, x : x + width]
    excess = width / size[0]
    if excess > 2:
        step = 4 if excess > 6 else 2
        part = cv2.resize(part, (step * size[0], step * size[1]))
    if part.ndim == 3:
        part = cv2.cvtColor(part, cv2.COLOR_BGR2GRAY)
    how = cv2.INTER_AREA if excess > 2 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(part, size, interpolation=how), np.uint8)
