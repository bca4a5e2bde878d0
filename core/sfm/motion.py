"""How the camera moves: a pose that never jumps, velocity, heading and time to contact."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import (
    inverse,
    orthonormal,
    rigid,
    rotation_matrix,
)
from kinopsis.core.sfm.flow import FlowMotion, motion_from_flow

_VELOCITY_SPAN = 0.06  # seconds, at least
_FLOW_PERIOD = 0.09  # seconds
_FLOW_SPAN = 0.5  # seconds, at most
_FLOW_BASELINE = 0.02  # of the scene's distance: enough for the flow, however short the span
_MIN_FLOW = 20  # corners
_MAX_HEADING_SIGMA = 0.3
_CONE = math.radians(35)  # about the heading, within which corners count as in the way
_IN_THE_WAY = 20  # corners
# The map has measured the turn already. Points that stand still at infinity tell the flow so,
# which otherwise confuses a turn with a step sideways.
_HORIZON = np.array([(x, y) for x in (-1.0, 0.0, 1.0) for y in (-1.0, 0.0, 1.0) if x or y])

_BODY_FROM_CAMERA = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True)
class Mounting:
    """The camera on a robot's base (x forward, y left, z up), in metres and degrees.

    With no angles the camera looks forward, upright. A positive pitch looks down.
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0

    @property
    def base_from_camera(self) -> Doubles:
        roll, pitch, yaw = rotation_matrix(np.diag(np.radians([self.roll, self.pitch, self.yaw])))
        return rigid(yaw @ pitch @ roll @ _BODY_FROM_CAMERA, np.array([self.x, self.y, self.z]))


class Glimpse(NamedTuple):
    """The corners that agreed with a pose."""

    ids: Ints
    rays: Doubles
    sigmas: Doubles  # radians
    turn_sigma: float  # of the pose's orientation


class _Moment(NamedTuple):
    clock: float
    odom_from_camera: Doubles
    glimpse: Glimpse


class _Course(NamedTuple):
    clock: float
    heading: Doubles | None = None  # in odom's axes
    sigma: float = math.pi
    contact: tuple[float, float] | None = None  # seconds, and their standard deviation


class Motion:
    def __init__(self, mounting: Mounting | None) -> None:
        self._base_from_camera = mounting.base_from_camera if mounting else None
        self._odom_from_camera, self._odom_from_base = np.eye(4), np.eye(4)
        self._history: deque[_Moment] = deque(maxlen=32)
        self._course: _Course | None = None

    def interrupt(self) -> None:
        """The next step does not continue the earlier ones."""
        self._history.clear()
        self._course = None

    @property
    def unbroken(self) -> bool:
        return bool(self._history)

    def restart(self) -> None:
        """Until now the position was held, so no velocity or flow may reach further back."""
        now = self._history[-1]
        self.interrupt()
        self._history.append(now)

    def rescale(self, gain: float) -> None:
        """The unit has changed. The pose stays, and the way that led to it is redrawn."""
        here, self._course = self._odom_from_camera[:3, 3], None
        for moment in list(self._history)[:-1]:
            moment.odom_from_camera[:3, 3] += (gain - 1) * (moment.odom_from_camera[:3, 3] - here)

    def advance(self, step: Doubles, clock: float, glimpse: Glimpse, metric: bool) -> None:
        """`step` is last_from_current, both measured in the same state of the map."""
        self._odom_from_camera = orthonormal(self._odom_from_camera @ step)
        if self._base_from_camera is not None:
            self._odom_from_base = orthonormal(self._odom_from_base @ self._of_base(step, metric))
        self._history.append(_Moment(clock, self._odom_from_camera, glimpse))

    def poses(self, world_from_camera: Doubles, metric: bool) -> dict[str, Any]:
        """Fields of a `PoseEstimate`, as are the results below."""
        poses = {
            "world_from_camera": world_from_camera.copy(),
            "odom_from_camera": self._odom_from_camera.copy(),
        }
        if self._base_from_camera is not None:
            poses["world_from_base"] = self._of_base(world_from_camera, metric)
            poses["odom_from_base"] = self._odom_from_base.copy()
        return poses

    def velocities(self, positioned: bool) -> dict[str, Any]:
        *earlier, now = self._history
        if not earlier:
            return {}
        then = next(
            (m for m in reversed(earlier) if now.clock - m.clock >= _VELOCITY_SPAN), earlier[0]
        )
        back, span = inverse(now.odom_from_camera) @ then.odom_from_camera, now.clock - then.clock
        turn = -np.ravel(cv2.Rodrigues(back[:3, :3])[0]).astype(float)
        # The chord of a turning path lags its tangent by half the turn.
        velocity = -cv2.Rodrigues(turn / 2)[0] @ back[:3, 3] / span
        return {"velocity": velocity if positioned else None, "angular_velocity": turn / span}

    def approach(self, camera: Camera, nearness: float) -> dict[str, Any]:
        """Heading and time to contact: measured ten times a second, and carried on in between."""
        now = self._history[-1]
        if self._course is None or now.clock - self._course.clock > _FLOW_PERIOD:
            self._course = self._measure_course(nearness)
        course = self._course
        if course.heading is None:
            return {}
        heading = course.heading @ now.odom_from_camera[:3, :3]
        x, y = camera.project(heading * np.sign(heading[2])).tolist()
        fields = {"heading": heading, "heading_sigma": course.sigma}
        if 0 <= x < camera.width and 0 <= y < camera.height:
            fields["focus_of_expansion"] = x, y
        if course.contact:
            fields["time_to_contact"] = max(course.contact[0] - (now.clock - course.clock), 0.0)
            fields["time_to_contact_sigma"] = course.contact[1]
        return fields

    def _measure_course(self, nearness: float) -> _Course:
        """From the flow since a recent frame."""
        *earlier, now = self._history
        then = None
        for then in reversed(earlier):
            travel = now.odom_from_camera[:3, 3] - then.odom_from_camera[:3, 3]
            if (
                math.sqrt(travel @ travel) * nearness > _FLOW_BASELINE
                or now.clock - then.clock > _FLOW_SPAN
            ):
                break
        if then is None or not travel.any():
            return _Course(now.clock)
        _, new, old = np.intersect1d(now.glimpse.ids, then.glimpse.ids, True, True)
        axes = now.odom_from_camera[:3, :3]
        after, before = (
            now.glimpse.rays[new],
            then.glimpse.rays[old] @ then.odom_from_camera[:3, :3].T @ axes,
        )
        ahead = np.minimum(after[:, 2], before[:, 2]) > 0.3
        if np.count_nonzero(ahead) < _MIN_FLOW:
            return _Course(now.clock)
        after, before = after[ahead], before[ahead]
        sigmas = np.hypot(now.glimpse.sigmas[new], then.glimpse.sigmas[old])[ahead]
        end, start = after[:, :2] / after[:, 2:], before[:, :2] / before[:, 2:]
        turn_sigma = math.hypot(now.glimpse.turn_sigma, then.glimpse.turn_sigma)
        flow = motion_from_flow(
            np.vstack([(start + end) / 2, _HORIZON]),
            np.vstack([end - start, 0 * _HORIZON]),
            np.append(sigmas, np.full(len(_HORIZON), 2 * turn_sigma)),
            travel @ axes,
        )
        if not flow.heading_sigma < _MAX_HEADING_SIGMA:
            return _Course(now.clock)
        contact = _contact(flow, after, now.clock - then.clock)
        return _Course(now.clock, axes @ flow.translation, flow.heading_sigma, contact)

    def _of_base(self, motion: Doubles, metric: bool) -> Doubles:
        """The mounting's offset is in metres, so it has no meaning until the map's unit is."""
        assert self._base_from_camera is not None
        mounting = rigid(self._base_from_camera[:3, :3], self._base_from_camera[:3, 3] * metric)
        return np.asarray(mounting @ motion @ inverse(mounting))


def _contact(flow: FlowMotion, rays: Doubles, span: float) -> tuple[float, float] | None:
    """From the weighted median of how fast the corners nearest to the heading draw near."""
    cosines = rays @ flow.translation
    rows = np.argsort(-cosines)[:_IN_THE_WAY]
    rows = rows[cosines[rows] > math.cos(_CONE)]
    if len(rows) < 5:
        return None
    along = rays[rows, 2] / cosines[rows]  # from depth to distance along the heading
    rates = flow.inverse_depths[rows] * along
    variances = flow.inverse_depth_variances[rows] * along**2
    weights = 1 / (variances + np.median(variances))
    order = np.argsort(rates)
    rate = rates[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]
    shared = weights @ (flow.cross_covariances[rows] * along[:, None]) / weights.sum()
    variance = (
        1.6 * (weights**2 @ variances) / weights.sum() ** 2  # of a median
        + shared @ np.linalg.pinv(flow.covariance, 1e-9, hermitian=True) @ shared  # of the motion
        + (weights @ np.abs(rates - rate) / weights.sum()) ** 2
        / 4  # the corners are not the obstacle
    )
    if not rate > 2 * math.sqrt(variance):
        return None
    steps = (1 - variance / rate**2) / rate  # less the bias of inverting a noisy number
    steps -= 0.5  # the flow is that of mid-span
    return float(steps * span), float(math.sqrt(variance) / rate**2 * span)
