"""Finds the corners of a printed board. The size of its squares does not matter to a lens."""

from itertools import product
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from cv2 import aruco

from kinopsis.core.arrays import Doubles, Image
from kinopsis.core.errors import InputError

LEAST_CORNERS = 12
MAX_SQUARES = 40  # along a side

_LONGEST_SIDE = 1280  # pixels: more cost time and add nothing
_SQUARE, _MARGIN = 200, 150  # pixels, of a picture to print
_MARKER = 0.75  # of a square
_ATTEMPTS = cv2.CALIB_CB_LARGER | cv2.CALIB_CB_NORMALIZE_IMAGE, cv2.CALIB_CB_LARGER
# The smaller dictionaries of a family are the first markers of its largest.
_DICTIONARIES = (
    aruco.DICT_4X4_1000,
    aruco.DICT_5X5_1000,
    aruco.DICT_6X6_1000,
    aruco.DICT_7X7_1000,
    aruco.DICT_ARUCO_ORIGINAL,
    aruco.DICT_APRILTAG_36H11,
)


class BoardView(NamedTuple):
    points: Doubles  # (n, 2): on the board, in squares
    pixels: Doubles  # (n, 2)


class Board(Protocol):
    name: str

    def find(self, grey: Image) -> BoardView | None: ...

    def picture(self) -> Image:
        """One to print."""


class Chessboard:
    """Of any size from 6 by 5 squares, and perhaps partly out of view."""

    name = "chessboard"

    def find(self, grey: Image) -> BoardView | None:
        small = _shrunk(grey)
        for flags in _ATTEMPTS:
            found, corners, grid = cv2.findChessboardCornersSBWithMeta(small, (5, 4), flags)
            if found and _alternates(small, corners.reshape(*grid.shape, 2)):
                points = np.indices(grid.shape, float)[::-1].reshape(2, -1).T
                return _view(points, corners, small, grey)
        return None

    def picture(self) -> Image:
        squares = (np.indices((7, 10)).sum(axis=0) % 2 * 255).astype(np.uint8)
        board = squares.repeat(_SQUARE, axis=0).repeat(_SQUARE, axis=1)
        return np.pad(board, _MARGIN, constant_values=255)


class Charuco:
    """Of so many squares, either way round. The pictures show which markers and layout it has."""

    def __init__(self, columns: int, rows: int) -> None:
        if not all(isinstance(n, int) and 5 <= n <= MAX_SQUARES for n in (columns, rows)):
            raise InputError(f"a ChArUco board has 5 to {MAX_SQUARES} whole squares a side")
        self.name = f"ChArUco board of {columns}x{rows} squares"
        self._size = columns, rows
        self._detectors = []
        sizes = dict.fromkeys([(columns, rows), (rows, columns)])
        for markers, size, legacy in product(_DICTIONARIES, sizes, (False, True)):
            dictionary = aruco.getPredefinedDictionary(markers)
            # Before OpenCV 4.6, a board with an even number of rows began with a white square.
            if columns * rows // 2 <= len(dictionary.bytesList) and not (legacy and size[1] % 2):
                board = aruco.CharucoBoard(size, 1.0, _MARKER, dictionary)
                board.setLegacyPattern(legacy)
                self._detectors.append((markers, aruco.CharucoDetector(board)))

    def find(self, grey: Image) -> BoardView | None:
        small = _shrunk(grey)
        markers = {
            family: aruco.ArucoDetector(aruco.getPredefinedDictionary(family)).detectMarkers(small)
            for family in {family for family, _ in self._detectors}
        }
        views: list[tuple[np.ndarray, np.ndarray, int, aruco.CharucoDetector]] = []
        for family, detector in self._detectors:
            outlines, names, _ = markers[family]
            if len(outlines) >= 4:
                corners, ids, _, _ = detector.detectBoard(small, None, None, outlines, names)
                if ids is not None and len(ids) >= LEAST_CORNERS:
                    views.append((corners, ids.ravel(), family, detector))
        if not views:
            return None
        corners, known, family, detector = max(views, key=lambda view: len(view[1]))
        self._detectors = [(family, detector)]
        points = np.asarray(detector.getBoard().getChessboardCorners(), float)[known, :2]
        return _view(points, corners, small, grey)

    def picture(self) -> Image:
        columns, rows = self._size
        size = columns * _SQUARE + 2 * _MARGIN, rows * _SQUARE + 2 * _MARGIN
        board = self._detectors[0][1].getBoard()
        return np.asarray(board.generateImage(size, marginSize=_MARGIN), np.uint8)


def _alternates(grey: Image, grid: np.ndarray) -> bool:
    """Whether black and white swap from corner to corner: OpenCV's search can stray across rows."""
    down, across = np.gradient(grid, axis=(0, 1))
    saddles = np.zeros(grid.shape[:2])
    for x, y in product((-1, 1), repeat=2):
        places = grid + 0.1 * (x * across + y * down)
        saddles += (
            x * y * cv2.remap(grey, places[..., 0], places[..., 1], cv2.INTER_LINEAR).astype(int)
        )
    return bool(abs((np.sign(saddles) * (-1) ** np.indices(saddles.shape).sum(0)).mean()) > 0.85)


def _shrunk(grey: Image) -> Image:
    scale = _LONGEST_SIDE / max(grey.shape)
    if scale >= 1:
        return grey
    size = [max(round(side * scale), 1) for side in grey.shape[::-1]]
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), np.uint8)


def _view(points: Doubles, corners: np.ndarray, small: Image, grey: Image) -> BoardView | None:
    corners = corners.reshape(-1, 2)
    inner = (np.minimum(corners, np.subtract(small.shape[::-1], 1) - corners) > 4).all(axis=1)
    points, corners = points[inner], corners[inner]
    if len(points) < LEAST_CORNERS or np.linalg.eigvalsh(np.cov(points.T))[0] < 0.4:
        return None  # a strip has too little perspective
    # The detectors' own estimates are slightly biased, and differ between versions of OpenCV.
    areas = np.linalg.det([np.cov(corners.T), np.cov(points.T)])
    reach = int(np.clip(0.13 * (areas[0] / areas[1]) ** 0.25, 2, 7))  # short of any marker
    criteria = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01
    corners = cv2.cornerSubPix(small, corners, (reach, reach), (-1, -1), criteria)
    scale = np.divide(grey.shape, small.shape)[::-1]
    return BoardView(points - points.mean(axis=0), (corners + 0.5) * scale - 0.5)
