"""Gathers different views of a board, and makes a camera of them or says what is missing.

calibrator = Calibrator(Chessboard())
for image in images:
    calibrator.add(image)
camera = calibrator.calibration().camera
"""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Image, checked_image
from kinopsis.core.calibration.boards import Board, BoardView
from kinopsis.core.calibration.fit import LensFit, as_pinhole, fit_fisheye
from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera

Lens = Literal["auto", "pinhole", "fisheye"]

LEAST_VIEWS, AMPLE_VIEWS, MOST_VIEWS = 8, 20, 60
LEAST_TILT = 15.0  # degrees between the two most different planes of the board
MOST_FOCAL_SIGMA = 0.01  # of the focal length
MOST_ERROR = 0.002  # of the longer side: the median error at which no lens explains the views
AMPLE_COVERAGE = 0.6

_DIFFERENT = 0.05  # see `_aspect`
_CELLS = 6  # along each side of the frame
_PLACES = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)


@dataclass(frozen=True)
class Calibration:
    camera: Camera
    views: int  # that agree with it
    error: float  # the median reprojection error, in pixels
    sigmas: tuple[float, ...]  # of fx, fy, cx, cy and the coefficients
    coverage: float  # the share of the frame in which corners were seen
    warning: str


class Calibrator:
    def __init__(self, board: Board, lens: Lens = "auto") -> None:
        if lens not in ("auto", "pinhole", "fisheye"):
            raise InputError(f"the lens must be auto, pinhole or fisheye, not {lens!r}")
        self._board, self._lens = board, lens
        self.views: list[BoardView] = []
        self._aspects: list[Doubles] = []
        self._size = (0, 0)
        self._images = self._sightings = 0

    def add(self, image: Image) -> bool:
        """Return whether it shows the board in a new way."""
        image = checked_image(image)
        size = image.shape[1], image.shape[0]
        if self._images and size != self._size:
            raise InputError(f"the images' size changed from {self._size} to {size}")
        self._size, self._images = size, self._images + 1
        if image.ndim == 3:
            image = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
        view = self._board.find(image)
        if view is None:
            return False
        self._sightings += 1
        aspect = _aspect(view, size)
        if any(math.dist(aspect, known) < _DIFFERENT for known in self._aspects):
            return False
        self.views.append(view)
        self._aspects.append(aspect)
        if len(self.views) > MOST_VIEWS:
            apart = np.linalg.norm(np.array(self._aspects)[:, None] - self._aspects, axis=2)
            commonest = int(np.sort(apart, axis=1)[:, 1].argmin())
            del self.views[commonest], self._aspects[commonest]
        return True

    @property
    def ample(self) -> bool:
        """Whether more views would add little, if these differ enough in tilt."""
        covered = _coverage(self.views, self._size) >= AMPLE_COVERAGE
        return len(self.views) >= (AMPLE_VIEWS if covered else MOST_VIEWS)

    @property
    def least_seen(self) -> str:
        """The ninth of the frame that has had the fewest corners."""
        counts = _counts(self.views, self._size, 3)
        row, column = divmod(int(counts.argmin()), 3)
        return _PLACES[row][column]

    def calibration(self) -> Calibration:
        """Raises `InputError` if the views are too few, too alike or at odds."""
        self._check_count()
        views, fit = self.views, self._fit(self.views)
        typical = 3 * fit.error + 0.1
        views = [view for view, e in zip(views, fit.errors, strict=True) if np.median(e) < typical]
        if LEAST_VIEWS <= len(views) < len(self.views):
            fit = self._fit(views)
        if len(views) < LEAST_VIEWS or fit.error > MOST_ERROR * max(self._size):
            other = "" if self._lens == "auto" else ", and try another --lens"
            raise InputError(
                f"no one lens explains the views (error {fit.error:.1f} pixels): "
                f"keep the board flat and sharp, and the zoom and focus fixed{other}"
            )
        _check_variety(fit)
        coverage = _coverage(views, self._size)
        warning = ""
        if coverage < AMPLE_COVERAGE or _folds(fit.camera):
            warning = (
                f"the board covered {coverage:.0%} of the frame, and the distortion elsewhere is "
                f"a guess: show it near the edges too, first at the {self.least_seen}"
            )
        sigmas = tuple(fit.sigmas.tolist())
        return Calibration(fit.camera, len(views), fit.error, sigmas, coverage, warning)

    def _check_count(self) -> None:
        name, seen = self._board.name, f"{self._sightings} of the {self._images} frames looked at"
        if not self._sightings:
            raise InputError(f"no {name} was found in the {self._images} frames looked at")
        if self._sightings < LEAST_VIEWS:
            raise InputError(f"too few views: the {name} shows in {seen}; {LEAST_VIEWS} are needed")
        if len(self.views) < LEAST_VIEWS:
            raise InputError(
                f"the views are too alike: the {name} shows in {seen}, but only "
                f"{len(self.views)} differ and {LEAST_VIEWS} must; move and tilt it"
            )

    def _fit(self, views: list[BoardView]) -> LensFit:
        """A pinhole is what other programs expect, so a fisheye must be clearly better."""
        fisheye = fit_fisheye(views, self._size)
        if self._lens == "fisheye":
            return fisheye
        pinhole = as_pinhole(views, fisheye)
        wide = max(self._size) > 1.9 * fisheye.camera.fx  # over about 110 degrees
        better = fisheye.error < (1.1 if wide else 0.8) * pinhole.error
        return fisheye if self._lens == "auto" and better else pinhole


def _check_variety(fit: LensFit) -> None:
    normals = fit.poses[:, :3, 2]
    tilt = math.degrees(math.acos(min(np.abs(normals @ normals.T).min(), 1)))
    doubt = fit.sigmas[0] / abs(fit.camera.fx)
    if tilt < LEAST_TILT or not doubt < MOST_FOCAL_SIGMA:
        raise InputError(
            f"the views are too alike to fix the focal length (their tilts span {tilt:.0f} "
            "degrees): bring the board near, and tilt it by 30 degrees to each side"
        )


def _aspect(view: BoardView, size: tuple[int, int]) -> Doubles:
    """The board's place, size and perspective, whichever way its corners are numbered."""
    centre = view.pixels.mean(axis=0)
    pixels = np.insert((view.pixels - centre) / max(size), 2, 1, axis=1)
    # point = A pixel - point (perspective . pixel), which is linear in both unknowns.
    design = np.dstack(
        [np.kron(np.eye(2), pixels[:, None]), -view.points[..., None] * pixels[:, None, :2]]
    )
    a, b, _, c, d, _, *perspective = np.linalg.lstsq(
        design.reshape(-1, 8), view.points.ravel(), None
    )[0]
    square = -0.5 * math.log(abs(a * d - b * c) + 1e-12)
    return np.array([*centre / size, 0.4 * square, *0.3 * np.array(perspective)])


def _counts(views: list[BoardView], size: tuple[int, int], cells: int) -> Doubles:
    x, y = np.vstack([np.empty((0, 2)), *(view.pixels for view in views)]).T
    return np.asarray(np.histogram2d(y, x, cells, [(0, size[1] or 1), (0, size[0] or 1)])[0])


def _coverage(views: list[BoardView], size: tuple[int, int]) -> float:
    return float((_counts(views, size, _CELLS) > 0).mean())


def _folds(camera: Camera) -> bool:
    """Whether a pinhole's polynomial turns back before it reaches the frame's corners."""
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * np.subtract(camera.size, 1)
    return camera.model == "radtan" and bool(np.isnan(camera.rays(corners)).any())
