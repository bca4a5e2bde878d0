"""Fits a lens, and the board's pose in each view, to the corners (Zhang).

Levenberg-Marquardt minimises a robust reprojection error through `Camera.project`, the very code
that odometry uses. Every lens starts as an ideal fisheye, which has a ray for any pixel.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.calibration.boards import BoardView
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import rigid, rotation_matrix

# How large coefficients usually are. This keeps the polynomial tame where no corner was seen.
_USUAL = {"radtan": (1.0, 1.0, 0.02, 0.02, 0.5), "equidistant": (0.5, 0.2, 0.05, 0.02)}
_FOCALS = np.geomspace(0.2, 6, 12)  # to start from, as shares of the longer side
_OUTLIER = 4.0  # median errors
_LEAST_NOISE = 0.02  # pixels
_UNSEEN = 1e3  # pixels: the error of a corner outside the lens's field
_MAX_ITERATIONS = 60


@dataclass(frozen=True)
class LensFit:
    camera: Camera
    poses: Doubles  # (views, 4, 4): camera_from_board, in squares
    errors: list[Doubles]  # of each view's corners, in pixels
    sigmas: Doubles  # of fx, fy, cx, cy and the coefficients

    @property
    def error(self) -> float:
        """The median, in pixels."""
        return float(np.median(np.concatenate(self.errors)))


def fit_fisheye(views: Sequence[BoardView], size: tuple[int, int]) -> LensFit:
    corners, (width, height) = _Corners(views), size
    starts = []
    for focal in (_FOCALS * max(size)).tolist():
        centre = (width - 1) / 2, (height - 1) / 2
        camera = Camera(width, height, focal, focal, *centre, "equidistant", (0.0,) * 4)
        starts.append((camera, np.array([_board_pose(camera, view) for view in views])))
    return _descend(corners, *min(starts, key=lambda start: np.median(corners.errors(*start))))


def as_pinhole(views: Sequence[BoardView], fit: LensFit) -> LensFit:
    """Fit the radial-tangential model, starting from a fisheye's focal length and poses."""
    camera = replace(fit.camera, model="radtan", distortion=(0.0,) * 5)
    return _descend(_Corners(views), camera, fit.poses)


class _Corners:
    def __init__(self, views: Sequence[BoardView]) -> None:
        counts = [len(view.points) for view in views]
        self.splits = np.cumsum(counts)[:-1]
        self._views = np.repeat(np.arange(len(views)), counts)
        self._pixels = np.vstack([view.pixels for view in views])
        self._points = np.vstack([np.insert(view.points, 2, 0, axis=1) for view in views])

    def residuals(self, camera: Camera, poses: Doubles) -> Doubles:
        each = poses[self._views]
        seen = np.einsum("nij,nj->ni", each[:, :3, :3], self._points) + each[:, :3, 3]
        return np.asarray(camera.project(seen) - self._pixels)

    def errors(self, camera: Camera, poses: Doubles) -> Doubles:
        errors: Doubles = np.hypot(*self.residuals(camera, poses).T)
        return np.nan_to_num(errors, nan=_UNSEEN)


def _descend(corners: _Corners, camera: Camera, poses: Doubles) -> LensFit:
    count, damping = 4 + len(camera.distortion), 1e-4
    precisions = np.append(np.zeros(4), np.power(_USUAL[camera.model], -2.0))

    def cost(camera: Camera, poses: Doubles, noise: float) -> float:
        ratios = corners.errors(camera, poses) / (_OUTLIER * noise)
        return float(_OUTLIER**2 * np.log1p(ratios**2).sum() + precisions @ _numbers(camera) ** 2)

    for _ in range(_MAX_ITERATIONS):
        noise = max(float(np.median(corners.errors(camera, poses))), _LEAST_NOISE)
        information, pull = _normal_equations(corners, camera, poses, noise)
        information[:count, :count] += np.diag(precisions)
        pull[:count] -= precisions * _numbers(camera)
        diagonal, before = np.diag(information.diagonal() + 1e-9), cost(camera, poses, noise)
        gain = 0.0
        while gain <= 0 and damping < 1e4:
            step = np.asarray(np.linalg.solve(information + damping * diagonal, pull), float)
            trial = _stepped(camera, poses, step[:count], step[count:].reshape(-1, 6))
            gain = before - cost(*trial, noise)
            damping = max(damping / 10, 1e-10) if gain > 0 else damping * 10
        if gain < 0.05:
            break
        camera, poses = trial
    variances = np.linalg.inv(information + 1e-12 * diagonal).diagonal()[:count]
    errors = np.split(corners.errors(camera, poses), corners.splits)
    return LensFit(camera, poses, errors, np.sqrt(np.abs(variances)))


def _normal_equations(
    corners: _Corners, camera: Camera, poses: Doubles, noise: float
) -> tuple[Doubles, Doubles]:
    """In the lens's numbers, then six for each view. One difference serves all the views."""
    count, residuals = 4 + len(camera.distortion), corners.residuals(camera, poses)
    columns = [
        (corners.residuals(*_stepped(camera, poses, step[:count], step[count:])) - residuals) / 1e-6
        for step in 1e-6 * np.eye(count + 6)
    ]
    weights = 1 / np.hypot(noise, np.hypot(*residuals.T) / _OUTLIER)
    rows = np.nan_to_num(np.dstack([*columns, -residuals]) * weights[:, None, None])
    normal = np.zeros((count + 6 * len(poses) + 1,) * 2)
    for view, block in enumerate(np.split(rows, corners.splits)):
        places = np.r_[:count, count + 6 * view : count + 6 * view + 6, -1]
        flat = block.reshape(-1, count + 7)
        normal[np.ix_(places, places)] += flat.T @ flat
    return normal[:-1, :-1], normal[:-1, -1]


def _numbers(camera: Camera) -> Doubles:
    return np.array([camera.fx, camera.fy, camera.cx, camera.cy, *camera.distortion])


def _stepped(
    camera: Camera, poses: Doubles, lens: Doubles, moves: Doubles
) -> tuple[Camera, Doubles]:
    fx, fy, cx, cy, *distortion = (_numbers(camera) + lens).tolist()
    rotations = rotation_matrix(moves[..., :3]) @ poses[:, :3, :3]
    return (
        replace(camera, fx=fx, fy=fy, cx=cx, cy=cy, distortion=tuple(distortion)),
        rigid(rotations, poses[:, :3, 3] + moves[..., 3:]),
    )


def _board_pose(camera: Camera, view: BoardView) -> Doubles:
    """From the homography between the board and the rays, which is [x axis, y axis, origin]."""
    rays = np.nan_to_num(camera.rays(view.pixels))
    points = np.insert(view.points, 2, 1, axis=1)
    across = np.eye(3) - rays[:, :, None] * rays[:, None]
    moments = np.einsum("nij,nk,nl->ikjl", across, points, points).reshape(9, 9)
    homography = np.linalg.eigh(moments)[1][:, 0].reshape(3, 3)
    homography *= math.copysign(1, (rays * (points @ homography.T)).sum())
    left, lengths, right = np.linalg.svd(homography[:, :2], full_matrices=False)
    x, y = (left @ right).T
    return rigid(np.column_stack([x, y, np.cross(x, y)]), homography[:, 2] / lengths.mean())
