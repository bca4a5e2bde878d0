"""Named templates, and how alike they are to parts of an image."""

from collections.abc import Iterable, Mapping
from itertools import chain

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Image, checked_image
from kinopsis.core.errors import InputError
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.window import cut

NOBODY = "none"
MAX_TEMPLATES = 2000
TARGET, SIDE = 32, 64  # a box's side in a patch, and the patch's
SAMPLES = 16  # along each side of a box
BLUR, CONTRAST = 0.8, 4.0  # patch pixels: the finest detail, and the scale at which light is evened
LINES, HUE = 1.6, 0.15  # their weights beside the gradients


class Gallery:
    """A template is a picture cut as a tracking box would cut it. A name may have several."""

    def __init__(self, templates: Mapping[str, Iterable[Image]]) -> None:
        if NOBODY in templates:
            raise InputError(f"a template cannot be named {NOBODY!r}: that means none of them")
        self.names = tuple(templates)
        each = [[_describe(name, picture) for picture in templates[name]] for name in templates]
        counts = [len(described) for described in each]
        if not counts or min(counts) == 0 or sum(counts) > MAX_TEMPLATES:
            raise InputError(f"give each name a template or more, and {MAX_TEMPLATES} at most")
        self._firsts = np.cumsum([0, *counts[:-1]])
        described = list(chain.from_iterable(each))
        self._patterns = np.vstack([pattern for pattern, _ in described])
        self._hues = np.vstack([hue for _, hue in described])

    def likeness(self, patch: "Patch", offsets: Doubles) -> Floats:
        """(offsets, names): each name's best correlation, less for another hue."""
        patterns, hues = patch.sample(offsets)
        clash = np.sqrt(((hues[:, None] - self._hues) ** 2).sum(axis=2))
        likeness = patterns @ self._patterns.T - HUE * np.nan_to_num(clash / 0.1 - 1).clip(0, 4)
        return np.asarray(np.maximum.reduceat(likeness, self._firsts, axis=1), np.float32)


class Patch:
    """A box's surroundings as gradients of even contrast, which lighting hardly changes."""

    def __init__(self, image: Image, target: Placement) -> None:
        pixels = cut(image, target, np.array([TARGET, TARGET], float), SIDE).astype(np.float32)
        grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), (0, 0), BLUR)
        across, down = cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)
        lengths = cv2.magnitude(across, down)
        evened = lengths + cv2.GaussianBlur(lengths, (0, 0), CONTRAST) + 4
        slopes = (across + 1j * down) / evened
        # A doubled angle is blind to which side is brighter, which moving lamps and shadows change.
        lines = cv2.GaussianBlur(_planes(slopes**2 * evened / (lengths + 1e-3)), (0, 0), BLUR)
        lines = cv2.subtract(lines, cv2.GaussianBlur(lines, (0, 0), CONTRAST))
        self._gradients = np.dstack([_planes(slopes), LINES * lines])
        middle = pixels[SIDE // 2 - TARGET // 3 : SIDE // 2 + TARGET // 3]
        colour = middle[:, SIDE // 2 - TARGET // 3 : SIDE // 2 + TARGET // 3].mean(axis=(0, 1))
        coloured = np.ptp(pixels, axis=2).max() > 6
        self._hue = (colour + 20) / (colour + 20).sum() if coloured else np.full(3, np.nan)

    def sample(self, offsets: Doubles) -> tuple[Floats, Floats]:
        """Unit vectors for boxes at (n, 5) offsets: x, y, log size, log aspect and angle."""
        x, y, growth, stretch, angle = offsets.T[..., None].astype(np.float32)
        across, down = _GRID[0] * np.exp(growth + stretch), _GRID[1] * np.exp(growth - stretch)
        cos, sin, middle = np.cos(angle), np.sin(angle), (SIDE - 1) / 2
        columns = middle + TARGET * x + cos * across - sin * down
        rows = middle + TARGET * y + sin * across + cos * down
        gradients = cv2.remap(self._gradients, columns, rows, cv2.INTER_LINEAR)
        upright = gradients.view(np.complex64) * _TAPER * (cos - 1j * sin)[..., None] ** _TURNS
        patterns = upright.view(np.float32).reshape(len(offsets), -1)
        patterns /= np.sqrt(np.einsum("ij,ij->i", patterns, patterns))[:, None] + 1e-3
        return patterns, self._hue[None].astype(np.float32)


def _describe(name: str, picture: Image) -> tuple[Floats, Floats]:
    picture = checked_image(picture)
    height, width = picture.shape[:2]
    if min(height, width) < 8 or np.ptp(picture, axis=(0, 1)).max() < 4:
        raise InputError(f"a template of {name!r} is blank or under 8 pixels across")
    how = cv2.INTER_AREA if min(height, width) > SIDE else cv2.INTER_LINEAR
    square = np.asarray(cv2.resize(picture, (SIDE, SIDE), interpolation=how), np.uint8)
    patch = Patch(square, Placement.of((0, 0, SIDE, SIDE)))
    return patch.sample(np.zeros((1, 5)))


def _planes(field: np.ndarray) -> Floats:
    return np.dstack([field.real, field.imag]).astype(np.float32)


_TURNS = np.array([1, 2], np.float32)  # of each kind of feature, for a turn of the box
_GRID = ((np.indices((SAMPLES, SAMPLES))[::-1].reshape(2, -1) + 0.5) / SAMPLES - 0.5).astype("f")
_TAPER = np.exp(-(_GRID**2).sum(axis=0) / (2 * 0.42**2))[:, None]  # the corners are background
_GRID *= 0.94 * TARGET
