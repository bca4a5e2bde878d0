"""Waits until the camera has moved far enough from a first view to see depth."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.geometry.rigid import rigid, rotation_vector
from kinopsis.core.sfm.optics import Optics, View
from kinopsis.core.sfm.start import TOO_CLOSE, Start, find_start

if TYPE_CHECKING:
    from kinopsis.core.sfm.sis import MotionPosterior

Method = Literal["bundle", "sis"]

_MIN_SHARED = 30
_LENS_ERROR = 0.003  # the share of a turn that a calibrated camera may misjudge


class Starter:
    def __init__(
        self, optics: Optics, view: View, pose: Doubles, posterior: "MotionPosterior | None"
    ) -> None:
        self.view, self.pose = view, pose
        self.stale = False  # too little of the first view is left
        self._optics, self._posterior = optics, posterior

    def attempt(self, view: View, pose: Doubles) -> Start:
        """`pose` is the view's, as far as its orientation goes."""
        optics = self._optics
        now, then = view.shared_with(self.view)
        self.stale = len(now) < max(_MIN_SHARED, 0.3 * len(self.view.ids))
        if len(now) < _MIN_SHARED:
            return Start(reason="too few corners last long enough to show depth")
        both = self.view.sightings[then], view.sightings[now]
        first, second = map(optics.rays, both)
        turn = np.linalg.norm(rotation_vector(self.pose[:3, :3].T @ pose[:3, :3]))
        focal_sigma, _, readout_sigma = optics.sigmas
        skew = np.linalg.norm(both[0][:, 5:] - both[1][:, 5:], axis=1) / optics.camera.fx
        lens_error = np.hypot(turn * (_LENS_ERROR + 0.15 * focal_sigma), skew * readout_sigma)
        sigmas = np.sqrt(sum(optics.angular_sigmas(each) ** 2 for each in both) + lens_error**2)
        if self._posterior is None:
            return find_start(first, second, sigmas)

        ahead = (first[:, 2] > 0.2) & (second[:, 2] > 0.2)
        if ahead.sum() < _MIN_SHARED:
            return Start(reason=TOO_CLOSE)
        planes = [rays[ahead, :2] / rays[ahead, 2:] for rays in (first, second)]
        modes = self._posterior.update(planes[0], planes[1], sigmas[ahead])
        likely = [rigid(mode.rotation, mode.translation) for mode in modes if mode.weight > 0.02]
        return (
            find_start(first, second, sigmas, np.array(likely))
            if likely
            else Start(reason=TOO_CLOSE)
        )
