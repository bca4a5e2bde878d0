"""The observation z of an outline tracker: the edges along the curve's normals.

Of the edges on a normal, at most one is the target's and the rest are clutter. So, after Isard and
Blake, each normal multiplies p(z | x) by

    CLUTTER + max over its edges of  strength * exp(-offset^2 / (2 sigma^2)).

An edge is strong if it is sharp and has the target's colours on its inner side.
"""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Bytes3, Doubles, Doubles2, Doubles3, Floats, Floats2, Image
from kinopsis.core.compiled import kernel
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.window import cut

SIDE, RADIUS = 160, 22  # of the patch that is read, and of the target in it
SIGMA = 2.0  # patch pixels
CLUTTER = 0.08
INDEPENDENCE = 0.6  # neighbouring normals err together, so each counts for less than one
SHARP = 30.0  # the change of colour at which an edge has half its strength
_BINS, _RANGES = [12] * 3, [0, 256] * 3


class Edges:
    """The part of a frame around a target, at the one size that costs the same for all."""

    def __init__(self, image: Image, centre: Doubles, radius: float) -> None:
        self.scale = radius / RADIUS  # source pixels in a patch pixel
        self._corner = centre - self.scale * SIDE / 2
        around = Placement(float(centre[0]), float(centre[1]), radius, radius)
        patch = cut(image, around, np.array([RADIUS, RADIUS], float), SIDE)
        self._patch = np.asarray(cv2.GaussianBlur(patch, (3, 3), 0), np.uint8)
        self._inside = np.full((SIDE, SIDE), 0.5, np.float32)  # the chance that it is the target

    def colour_counts(self, curve: Doubles) -> Floats:
        """(2, bins...): the shares of each colour just inside a curve, and just outside it."""
        filled = np.zeros((SIDE, SIDE), np.uint8)
        cv2.fillPoly(filled, [((curve - self._corner) / self.scale).astype(np.int32)], 255)
        ring = cv2.dilate(filled, np.ones((RADIUS, RADIUS), np.uint8)) - filled
        counts = [
            cv2.calcHist([self._patch], [0, 1, 2], mask, _BINS, _RANGES) for mask in (filled, ring)
        ]
        return np.array([each / (each.sum() + 1) for each in counts], np.float32)

    def expect(self, counts: Floats) -> None:
        """Take the target's and the surroundings' colours into account."""
        chances = (counts[0] + 2e-4) / (counts[0] + counts[1] + 6e-4)
        blue, green, red = cv2.split(cv2.LUT(self._patch, _BIN_OF))
        self._inside = chances.ravel().take((blue * _BINS[1] + green) * _BINS[2] + red)

    def search(self, curves: Doubles, sigma: float = SIGMA) -> tuple[Doubles, Doubles]:
        """For (curves, normals, 2) points: each best edge's term, and its outward offset."""
        inner = (curves - self._corner) / self.scale
        terms, offsets = _search_normals(self._patch, self._inside, inner, sigma)
        return terms, offsets * self.scale

    def log_likelihood(self, curves: Doubles) -> Doubles:
        return np.asarray(INDEPENDENCE * np.log1p(self.search(curves)[0] / CLUTTER).sum(axis=1))


_BIN_OF = (np.arange(256) * _BINS[0] // 256).astype(np.int16)


@kernel
def _search_normals(
    patch: Bytes3, inside: Floats2, curves: Doubles3, sigma: float
) -> tuple[Doubles2, Doubles2]:
    count, normals, _ = curves.shape
    terms, offsets = np.zeros((count, normals)), np.zeros((count, normals))
    reach = int(2 * sigma + 0.5)
    places = np.zeros(2 * reach + 5, np.uint32)  # of the pixels along one normal
    falloff = np.zeros(len(places))
    for k in range(len(places)):
        falloff[k] = math.exp(-0.5 * ((k - reach - 2) / sigma) ** 2)
    colours, chances = patch.reshape(-1, 3), inside.reshape(-1)
    for i in range(count):
        curve = curves[i]
        for n in range(normals):
            after = n + 1 if n + 1 < normals else 0
            dx, dy = curve[after, 1] - curve[n - 1, 1], curve[n - 1, 0] - curve[after, 0]
            step = 1 / math.sqrt(dx * dx + dy * dy + 1e-9)
            if not reach + 3 <= min(
                curve[n, 0], curve[n, 1], SIDE - curve[n, 0], SIDE - curve[n, 1]
            ):
                continue
            for k in range(len(places)):
                along = (k - reach - 2) * step
                places[k] = int(curve[n, 1] + along * dy) * SIDE + int(curve[n, 0] + along * dx)
            best, where = 0.0, 0
            for k in range(2, len(places) - 2):
                change = 0.0
                for c in range(3):
                    change += (float(colours[places[k + 1], c]) - colours[places[k - 1], c]) ** 2
                owned = chances[places[k - 2]] * (1 - 0.7 * chances[places[k + 2]])
                term = falloff[k] * owned * change / (change + SHARP**2)
                if term > best:
                    best, where = term, k - reach - 2
            terms[i, n], offsets[i, n] = best, where
    return terms, offsets
