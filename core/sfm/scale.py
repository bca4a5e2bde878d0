"""Metres from the height of the camera over the ground, or from a wheel's speed."""

import math

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.loops import carry

_DRIFT = 0.003  # of the scale, from one keyframe to the next
_GROUND_SIGMA = 0.05  # of one keyframe's measure of it
_WHEEL_SIGMA = 0.03
_MAX_TILT = math.radians(25)  # of the ground, from where it is expected
_THICKNESS = 0.04  # of the ground, as a share of the height
_MIN_GROUND = 10


class Ruler:
    """A Kalman filter on the logarithm of the map's unit, whose estimate is applied at once."""

    def __init__(self, camera_height: float | None, down: Doubles, seed: int) -> None:
        self._height, self._down = camera_height, down
        self._random = np.random.default_rng(seed)
        self._variance = _GROUND_SIGMA**2
        self._metres = math.nan  # driven since the last keyframe

    def drive(self, metres: float) -> None:
        """NaN if the distance is unknown."""
        self._metres += metres

    def doubt(self) -> None:
        """The map has started afresh, at a scale that is only a guess."""
        self._variance, self._metres = 1.0, math.nan

    def measure(self, atlas: Atlas, keyframe: int, keeps: bool) -> float:
        """Rescale the map around a new keyframe, unless it `keeps` its scale. Returns the gain."""
        metres, self._metres = abs(self._metres), 0.0
        before = atlas.neighbours[keyframe, 0]
        if keeps or before < 0 or atlas.held[keyframe]:
            return 1.0
        pose = atlas.poses[keyframe]
        travel = (pose[:3, 3] - atlas.poses[before, :3, 3]) @ pose[:3, :3]
        way, number = float(np.linalg.norm(travel)), int(atlas.maps[keyframe])
        self._variance += _DRIFT**2
        if way * atlas.nearness[keyframe] < 0.003:
            return 1.0
        if metres > 0:
            error, sigma = math.log(metres / way), _WHEEL_SIGMA
        elif self._height and (height := self._ground(atlas, keyframe, travel / way)):
            error, sigma = math.log(self._height / height), _GROUND_SIGMA
        else:
            return 1.0

        keyframes = atlas.keyframes(number)
        if number in atlas.metric:
            spread = self._variance + sigma**2
            share = self._variance / (spread * max(1, abs(error) / math.sqrt(spread) / 1.5))
            error, self._variance = share * error, (1 - share) * self._variance
            # Older keyframes were right in their time: only those that hold this one are scaled.
            near = np.flatnonzero(atlas.shared(atlas.links[keyframe]))
            keyframes = keyframes[atlas.shared(atlas.links[near].ravel())[keyframes] > 0]
        else:
            atlas.metric.add(number)
            self._variance = (2 * sigma) ** 2
        pivot = atlas.poses[keyframes[0]]
        carry(atlas, keyframes, pivot, pivot, math.exp(error))
        return math.exp(error)

    def _ground(self, atlas: Atlas, keyframe: int, travel: Doubles) -> float | None:
        """The height over the plane n·x = 1 that holds the direction of travel, by RANSAC."""
        down = self._down - (self._down @ travel) * travel
        if down @ down < 0.1:
            return None
        down /= np.linalg.norm(down)
        points = atlas.seen_by(np.array([keyframe, atlas.neighbours[keyframe, 0]]))
        points = points[atlas.has_depth(points)]
        pose = atlas.poses[keyframe]
        offsets = (atlas.positions(points) - pose[:3, 3]) @ pose[:3, :3]
        errors = np.sqrt(atlas.covariances[points, 2, 2]) / atlas.points[points, 6]
        below = (offsets @ down > 0.07 * np.linalg.norm(offsets, axis=1)) & (errors < 0.1)
        if below.sum() < _MIN_GROUND:
            return None
        section = offsets[below] @ np.column_stack([down, np.cross(down, travel)])
        sigmas = np.hypot(errors[below], _THICKNESS)
        # The path ahead is the likeliest to be ground; kerbs and verges lie beside it.
        weights = 1 / (1 + (section[:, 1] / section[:, 0] / 1.5) ** 2)
        a, b = section[self._random.integers(len(section), size=(2, 100))]
        normals = (b - a)[:, ::-1] * (1, -1)
        with np.errstate(all="ignore"):
            planes = normals / (normals * a).sum(1, keepdims=True)
        planes = planes[planes[:, 0] * math.tan(_MAX_TILT) > np.abs(planes[:, 1])]
        if not len(planes):
            return None
        misses = (planes @ section.T - 1) / sigmas
        plane = planes[((np.exp(-0.5 * misses**2) - (misses > 3)) @ weights).argmax()]
        for _ in range(3):
            support = np.exp(-0.5 * ((section @ plane - 1) / sigmas) ** 2)
            weighted = section.T * (weights * support / sigmas**2)
            plane = np.linalg.lstsq(weighted @ section, weighted.sum(1))[0]
        return float(1 / np.linalg.norm(plane)) if support.sum() >= _MIN_GROUND else None
