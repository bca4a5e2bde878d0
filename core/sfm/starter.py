"""Waits until the camera has moved far enough from a first view to see depth."""

import numpy as np

from kinopsis.core.arrays import Bools, Doubles, Floats, Ints
from kinopsis.core.geometry.rigid import rotation_vector
from kinopsis.core.sfm.movers import unexplained
from kinopsis.core.sfm.optics import Optics, View
from kinopsis.core.sfm.start import TOO_CLOSE, Start, find_start
from kinopsis.core.sfm.turning import fit_turn

_MIN_SHARED = 30
_CELLS, _PER_CELL = 100, 3
_HIDDEN_TRAVEL = 15  # how much more of the flow than its parallax may be due to travel
_NO_PARALLAX = 1.2  # standard deviations
_LONG_TURN = 0.3  # radians
_CAUTION = 1.3  # the best motion fits some of the noise
_LEAST_NOISE = 0.4
_LENS_ERROR = 0.003  # the share of a turn that a calibrated camera may misjudge


class Starter:
    def __init__(self, optics: Optics, view: View, pose: Doubles) -> None:
        self.view, self.pose = view, pose
        self.stale = False  # too little of the first view is left
        self.only_turned = False
        self.false_turn = 0.0  # radians of the apparent turn that may really be travel
        self._optics = optics
        self._noise = 1.0  # the errors seen between these views, over the expected ones

    def attempt(self, view: View, pose: Doubles) -> Start:
        """`pose` is the view's, as far as its orientation goes."""
        optics = self._optics
        now, then = self._shared(view)
        if len(now) < _MIN_SHARED:
            return Start(reason="too few corners last long enough to show depth")
        both = self.view.sightings[then], view.sightings[now]
        rays = np.array([optics.rays(each) for each in both])
        slopes = np.array([optics.slopes(*pair) for pair in zip(both, rays, strict=True)])
        angle = float(np.linalg.norm(rotation_vector(self.pose[:3, :3].T @ pose[:3, :3])))
        doubts = optics.sigmas
        skew = np.linalg.norm(both[0][:, 5:] - both[1][:, 5:], axis=1) / optics.camera.fx
        lens_error = np.hypot(angle * (_LENS_ERROR + 0.02 * doubts[0]), skew * doubts[2])
        sigmas = np.sqrt(sum(optics.angular_sigmas(each) ** 2 for each in both) + lens_error**2)
        sigmas *= self._noise
        turn = fit_turn(rays, slopes, sigmas, doubts)
        self.false_turn = float(min(angle, _HIDDEN_TRAVEL * turn.parallax * np.median(sigmas)))
        self.only_turned = turn.parallax < _NO_PARALLAX
        if self.only_turned:  # a long turn adds only the lens's errors
            self.stale |= angle > _LONG_TURN and turn.parallax < _NO_PARALLAX / 2
            return Start(reason=TOO_CLOSE)
        start = find_start(rays.compress(turn.typical, 1), sigmas[turn.typical], turn)
        if optics.calibrated:
            self._noise = min(max(self._noise * start.noise * _CAUTION, _LEAST_NOISE), 1.0)
        return start

    def misfits(self, view: View, pose: Doubles) -> float:
        """The share of the corners whose way since the first view this pose does not explain."""
        now, then = self._shared(view)
        before, after = self.view.sightings[then], view.sightings[now]
        return float(unexplained(self._optics, before, self.pose, after, pose).mean())

    def _shared(self, view: View) -> tuple[Ints, Ints]:
        now, then = view.shared_with(self.view)
        self.stale = len(now) < max(_MIN_SHARED, 0.3 * len(self.view.ids))
        rows = _evenly(view.sightings[now, :2], ~view.barred[now], self._optics.camera.size)
        return now[rows], then[rows]


def _evenly(pixels: Floats, usable: Bools, size: tuple[int, int]) -> Ints:
    """A few rows for each cell of the image, so that a motion wins by the area that it explains."""
    rows = np.flatnonzero(usable)
    cells = (pixels[rows] // np.sqrt(size[0] * size[1] / _CELLS)) @ (1, 4096)
    order = np.argsort(cells, kind="stable")
    ranks = np.arange(len(rows)) - np.searchsorted(cells[order], cells[order])
    return np.asarray(rows[order[ranks < _PER_CELL]])
