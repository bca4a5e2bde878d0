"""The camera as odometry knows it: a calibration or a guess, and what the frames teach.

Three numbers are learnt: the logarithm of the focal length, the first distortion coefficient, and
the time that a rolling shutter takes from the first row to the last.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from kinopsis.core.arrays import Bools, Doubles, Floats, Image, Ints
from kinopsis.core.errors import InputError
from kinopsis.core.features.corners import DESCRIPTOR_BYTES, MAX_CORNERS, Corners
from kinopsis.core.geometry.camera import Camera

_GUESSED_FOCAL = 0.7  # of the image's longer side
_SIGMAS = {True: (0.01, 0.02, 0.015), False: (0.3, 0.1, 0.015)}  # calibrated or not
_TURN_SIGMAS = {True: np.array([1, 1, 0.002]), False: np.array([0.02, 0.02, 0.002])}
_SAVED_SIGMAS = np.array([0.005, 0.003, 0.002])
_LIMITS = {  # least and most
    True: np.array([[-0.035, -0.06, -0.06], [0.035, 0.06, 0.06]]),
    False: np.array([[-1.2, -0.45, -0.06], [1.5, 0.3, 0.06]]),
}
_REDETECTION = 0.0015  # as a share of the image's size
_MEDIAN_ERROR = 0.9  # of chi-square with two degrees of freedom, less what the fit took
_SMEAR = 0.001  # seconds of a corner's motion that blur and jitter leave unsure
_MEMORY = 0.95  # of evidence, from one survey to the next
_FIRMNESS = 100  # of a belief against one adjustment, which mostly repeats the one before
_SURVEY_WEIGHT = 6  # out of that, as a track's errors are not independent


@dataclass
class View:
    """One frame's corners, as measurements of the map's points."""

    ids: Ints
    # (n, 7): the pixel; a, b, d of the whitening matrix [[a, b], [0, d]]; and how far the pixel
    # is displaced for each second of the shutter's readout
    sightings: Floats
    velocities: Floats
    descriptors: Image
    points: Ints  # (n,): rows of the atlas, or -1
    rematched: Bools  # (n,): the point was first seen as another corner
    suspicion: Doubles  # (n,): from 0 to 1, that the corner is on a moving thing
    barred: Bools  # (n,): for that reason it may have no point

    def shared_with(self, other: "View") -> tuple[Ints, Ints]:
        """The rows, here and there, of the corners that both have."""
        return np.intersect1d(self.ids, other.ids, assume_unique=True, return_indices=True)[1:]


class Optics:
    def __init__(self, camera: Camera | None) -> None:
        self.calibrated = camera is not None
        self._given = _checked(camera) if camera is not None else _guess(640, 480)
        self._prior = _FIRMNESS * np.diag(np.power(_SIGMAS[self.calibrated], -2.0))
        self._evidence, self._pull = np.zeros((3, 3)), np.zeros(3)
        self.noise = 1.0  # measured errors over those that the corners claim
        self.set(np.zeros(3))

    def set(self, learnt: Doubles) -> None:
        self.learnt = np.clip(learnt, *_LIMITS[self.calibrated])
        given, gain = self._given, float(np.exp(self.learnt[0]))
        k1, k2, *rest = (*given.distortion, 0.0, 0.0)[: max(len(given.distortion), 2)]
        bend = float(self.learnt[1])
        # In real wide lenses k2 is about k1², which also keeps the image from folding back.
        distortion = (k1 + bend, k2 + bend**2, *rest)
        self.camera = replace(given, fx=given.fx * gain, fy=given.fy * gain, distortion=distortion)
        self.packed = np.append(self.camera.lens, (self.learnt[2], self.noise))  # for kernels

    @property
    def expected(self) -> tuple[Doubles, Doubles]:
        """The prior for one adjustment: its mean and its information."""
        information = self._prior + self._evidence
        mean = np.linalg.solve(information, self._pull)
        return np.clip(mean, *_LIMITS[self.calibrated]), information

    @property
    def summary(self) -> Doubles:
        """Width, height, focal length, 1 for a fisheye, k1 and the readout time."""
        return np.array([*self.camera.size, *self.packed[[0, 4, 6, 11]]])

    def adopt(self, summary: Doubles, size: tuple[int, int]) -> None:
        """Carry on with what was learnt of the camera that made a saved map."""
        self._resize(*size)
        self.set(np.zeros(3))
        width, height, focal, fisheye, k1, readout = summary.tolist()
        if (width, height) != size:
            raise InputError(
                f"the map was made from {width:.0f}x{height:.0f} frames, not {size[0]}x{size[1]}"
            )
        learnt = np.array([math.log(focal / self.camera.fx), k1 - self.packed[6], readout])
        if fisheye != self.packed[4] or (self.calibrated and abs(learnt[0]) > 0.05):
            raise InputError("the map was made with another lens, or another calibration file")
        self.set(learnt)
        self._evidence = _FIRMNESS * np.diag(_SAVED_SIGMAS**-2)
        self._pull = (self._prior + self._evidence) @ self.learnt

    @property
    def sigmas(self) -> Doubles:
        return np.asarray(np.sqrt(_FIRMNESS * np.linalg.inv(self.expected[1]).diagonal()))

    def learn(self, information: Doubles, gradient: Doubles, turned: bool) -> None:
        """Take in the normal equations of some keyframes, linearised at `learnt`."""
        if turned:  # travel that passed for a turn has distorted the lens
            discount = np.linalg.inv(np.eye(3) + information * _TURN_SIGMAS[self.calibrated] ** 2)
            information, gradient = discount @ information, discount @ gradient
        self._pull = _MEMORY * self._pull + _SURVEY_WEIGHT * (information @ self.learnt + gradient)
        self._evidence = _MEMORY * self._evidence + _SURVEY_WEIGHT * information

    def learn_noise(self, errors: Doubles) -> None:
        """From the squared errors of well-established points."""
        if len(errors) >= 20:
            ratio = np.median(errors) / _MEDIAN_ERROR
            self.noise = self.packed[-1] = float(np.clip(self.noise * ratio**0.15, 0.4, 4.0))

    def view(self, corners: Corners, last: View | None) -> View:
        """Corners keep the points that they had in the `last` view, which is revised too."""
        if corners.size != self._given.size:
            self._resize(*corners.size)
        _check(corners)
        with np.errstate(all="ignore"):
            vx, vy = corners.velocities.T * _SMEAR
            blur = (vx * vx + vy * vy) / 4
            xx, xy, yy = corners.covariances.T + np.array([vx * vx + blur, vx * vy, vy * vy + blur])
            sightings = np.empty((len(xx), 7), np.float32)
            sightings[:, :2] = corners.pixels
            sightings[:, 2] = np.sqrt(yy / (xx * yy - xy * xy))
            sightings[:, 3] = -sightings[:, 2] * xy / yy
            sightings[:, 4] = yy**-0.5
            self._skew(sightings, corners.velocities)
        usable = np.flatnonzero(np.isfinite(sightings.sum(1)))
        view = View(
            corners.ids[usable],
            sightings[usable],
            corners.velocities[usable],
            corners.descriptors[usable],
            np.full(len(usable), -1),
            np.zeros(len(usable), bool),
            np.zeros(len(usable)),
            np.zeros(len(usable), bool),
        )
        if last is None:
            return view
        now, then = view.shared_with(last)
        view.points[now], view.barred[now] = last.points[then], last.barred[then]
        if view.barred.sum() > 0.8 * len(usable):  # nothing else is left to go by
            view.barred[:] = False
        view.rematched[now] = last.rematched[then] & (last.points[then] >= 0)
        view.sightings[view.rematched] = self.loosened(view.sightings[view.rematched])
        if len(now):  # a central difference has no lag, and does not share the position's error
            change = (view.velocities[now] - last.velocities[then]) / 2
            central = last.velocities + change.mean(0)
            central[then] = last.velocities[then] + change
            self._skew(last.sightings, central)
        return view

    def loosened(self, sightings: Floats) -> Floats:
        """A corner that is detected anew lies a little off the point that it was before."""
        sigma = _REDETECTION * math.sqrt(self.camera.width * self.camera.height) / self.noise
        loose = sightings.copy()
        loose[:, 2:5] /= np.sqrt(1 + sigma**2 * loose[:, 2:3] * loose[:, 4:5])
        return loose

    def rays(self, sightings: Floats) -> Doubles:
        """Unit rays at the time of the middle row; along the axis where the lens has none."""
        rays = self.camera.rays(sightings[:, :2] - self.learnt[2] * sightings[:, 5:])
        rays[np.isnan(rays[:, 0])] = 0, 0, 1
        return rays

    def slopes(self, sightings: Floats, rays: Doubles) -> Doubles:
        """(n, 3, 3): roughly how each ray moves with each of the three learnt numbers."""
        z = rays[:, 2:]
        inward = z * ((0, 0, 1) - z * rays)
        shift = np.column_stack([sightings[:, 5:] * z, 0 * z]) / -self.camera.fx
        shift -= rays * (shift * rays).sum(1, keepdims=True)
        return np.stack([inward, inward * (1 - z * z) / np.maximum(z * z, 0.3), shift], axis=2)

    def angular_sigmas(self, sightings: Floats) -> Doubles:
        sigmas = np.sqrt(sightings[:, 2] * sightings[:, 4], dtype=float)
        return np.asarray(self.noise / (sigmas * self.camera.fx))

    def _skew(self, sightings: Floats, velocities: Floats) -> None:
        sightings[:, 5:] = velocities * (sightings[:, 1:2] / self.camera.height - 0.5)

    def _resize(self, width: int, height: int) -> None:
        given = self._given
        if not self.calibrated:
            self._given = _guess(width, height)
        elif abs(width / given.width - height / given.height) <= 1 / given.width + 1 / given.height:
            self._given = given.resized(width, height)
        else:
            raise InputError(
                f"the camera was calibrated at {given.width}x{given.height}, "
                f"but the frames are {width}x{height}, which is another shape"
            )
        self.set(self.learnt)


def _guess(width: int, height: int) -> Camera:
    focal = _GUESSED_FOCAL * max(width, height)
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def _checked(camera: object) -> Camera:
    if not isinstance(camera, Camera):
        raise InputError(f"expected a Camera, as load_camera gives, not {type(camera).__name__}")
    numbers = (camera.fx, camera.fy, camera.cx, camera.cy, *camera.distortion)
    if not np.isfinite(numbers).all() or min(camera.fx, camera.fy, *camera.size) <= 0:
        raise InputError("a camera's size and focal length must be positive, and the rest finite")
    return camera


def _check(corners: Corners) -> None:
    """They may come from a user's program, and kernels check no index."""
    n = len(corners.ids)
    arrays = (
        corners.ids,
        corners.pixels,
        corners.velocities,
        corners.covariances,
        corners.descriptors,
    )
    shaped = [array.shape for array in arrays] == [
        (n,),
        (n, 2),
        (n, 2),
        (n, 3),
        (n, DESCRIPTOR_BYTES),
    ]
    if not shaped or corners.descriptors.dtype != np.uint8 or min(corners.size) < 1:
        raise InputError("the arrays of these corners have a wrong shape or type")
    if n > MAX_CORNERS or (corners.ids[1:] <= corners.ids[:-1]).any():
        raise InputError(f"corners must have ascending ids, and be {MAX_CORNERS} at most")
