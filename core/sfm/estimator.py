"""Structure from motion, online: corners go in, a pose comes out.

sfm = StructureFromMotion(camera)
pose = sfm.update(corners, time)
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.clock import FrameClock
from kinopsis.core.errors import InputError
from kinopsis.core.features.corners import Corners
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import (
    inverse,
    orthonormal,
    rigid,
    rotation_matrix,
    rotation_vector,
)
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.drift import drift_at, record_drift
from kinopsis.core.sfm.estimates import MapEstimate, PoseEstimate, State
from kinopsis.core.sfm.mapper import Mapper
from kinopsis.core.sfm.motion import Glimpse, Motion, Mounting
from kinopsis.core.sfm.optics import Optics, View
from kinopsis.core.sfm.places import resect
from kinopsis.core.sfm.pose import Fit, fit_pose
from kinopsis.core.sfm.scale import Ruler
from kinopsis.core.sfm.start import TOO_CLOSE
from kinopsis.core.sfm.starter import Starter
from kinopsis.core.threads import one_thread

_MIN_POINTS = 12  # that carry a pose
_MIN_CORNERS = 40  # with which to begin a map, or to look for one
_PATIENCE = 1.0  # seconds of looking for a known place before a new map begins
_CHECKS = 6  # keyframes at which a start is checked
_BETTER = 0.1  # the share of corners more that another start must explain
_TURNED = math.cos(math.radians(1))


@dataclass(frozen=True, kw_only=True)
class Options:
    camera_height: float | None = None  # metres over level ground
    mounting: Mounting | None = None
    first_map: int = 0

    def __post_init__(self) -> None:
        if self.camera_height is not None and not 0 < self.camera_height < math.inf:
            raise InputError(f"the camera's height must be over 0 metres, not {self.camera_height}")


class StructureFromMotion:
    """With no camera the focal length is estimated. An `atlas` brings maps to localise in."""

    def __init__(
        self,
        camera: Camera | None = None,
        seed: int = 0,
        options: Options | None = None,
        atlas: Atlas | None = None,
    ) -> None:
        self.atlas = atlas or Atlas()
        self._options = options or Options()
        self._optics = Optics(camera)
        self._mapper = Mapper(self.atlas, self._optics)
        mounting = self._options.mounting
        down = -(mounting or Mounting()).base_from_camera[2, :3]
        self._ruler = Ruler(self._options.camera_height, down, seed)
        self._motion = Motion(mounting)
        self._next_map = max(self._options.first_map, int(self.atlas.maps.max()) + 1)
        self._mapper.number = self._next_map
        self._clock = FrameClock()
        self._searched = 0.0 if self.atlas.serials.max() >= 0 else math.inf  # seconds, for a place
        self._state: State = "starting"
        self._pose: Doubles | None = None
        self._step = np.eye(4)
        self._view: View | None = None
        self._starter: Starter | None = None
        self._opener: Starter | None = None  # the one that started the map
        self._checks = 0

    @one_thread
    def update(self, corners: Corners, time: float, speed: float | None = None) -> PoseEstimate:
        """`speed`, in metres a second from a wheel, makes the scale metric."""
        self._tick(time, speed)
        view = self._look(corners)
        if self._pose is None and (reason := self._find(view)):
            return self._estimate(reason=reason)

        fit, positioned = self._track(view)
        motion = self._move(view, fit, positioned)
        reason = self._update_map(view, fit, positioned)
        if self._mapper.made_of(view):
            fit = replace(fit, pose=self._mapper.pose) if reason else self._settle(view)
        self._pose = fit.pose

        if not reason:
            self._state = "tracking"
            self._mapper.trail.add(time, fit.pose, self._mapper.keyframe)
        elif self._state != "starting" or (fit.pose[:3, :3].trace() - 1) / 2 < _TURNED:
            self._state = "rotation_only"
        return self._estimate(
            reason=reason,
            inliers=int(np.count_nonzero(fit.inliers)),
            covariance=self._covariance(fit, not reason),
            **self._motion.poses(fit.pose, self._metric),
            **motion,
        )

    @property
    def keyframes(self) -> int:
        """How many have been made. The map changes only when this does."""
        return int(self.atlas.serials.max()) + 1

    def map(self, most_points: int | None = None) -> MapEstimate:
        """The map in use, or an even sample of its points."""
        return self.atlas.estimate(self._mapper.number, most_points)

    def refined_map(self) -> MapEstimate:
        """Adjust the map with the most frames as a whole, and return it with their poses."""
        number = self._mapper.trail.longest_map()
        if number is None:
            return self.map()
        self._mapper.polish(number)
        if self._state == "tracking" and self._view is not None and self._pose is not None:
            self._pose = self._track(self._view)[0].pose
        times, trajectory = self._mapper.trail.trajectory(number)
        return replace(
            self.atlas.estimate(number),
            trajectory=trajectory.astype(np.float32),
            trajectory_times_ns=times,
        )

    @property
    def _metric(self) -> bool:
        return self._mapper.number in self.atlas.metric

    def _tick(self, time: float, speed: float | None) -> None:
        """Predict the step over the time that has passed."""
        clock = self._clock
        clock.tick(time)
        if abs(clock.stretch - 1) > 0.05:
            turn = rotation_matrix(clock.stretch * rotation_vector(self._step[:3, :3]))
            self._step = rigid(turn, clock.stretch * self._step[:3, 3])
        self._ruler.drive(speed * clock.period if clock.steady and speed is not None else math.nan)

    def _look(self, corners: Corners) -> View:
        last = self._view
        if last is None and self.atlas.loaded >= 0:
            self._optics.adopt(self.atlas.lens, corners.size)
        view = self._view = self._optics.view(corners, last)
        if last is not None:
            self._mapper.revise(last)
            if self._pose is not None and not self._continues(view, last):
                self._lose()
        return view

    def _continues(self, view: View, last: View) -> bool:
        """After a cut or a blur a few corners survive by chance, but they agree on no pose."""
        survivors = np.count_nonzero(view.points >= 0)
        if survivors < _MIN_POINTS or survivors > 0.3 * np.count_nonzero(last.points >= 0):
            return bool(survivors >= _MIN_POINTS)
        return bool(self._track(view)[0].inliers.sum() >= max(_MIN_POINTS, 0.4 * survivors))

    def _lose(self) -> None:
        self._pose, self._step, self._starter = None, np.eye(4), None
        self._opener = None
        self._motion.interrupt()
        if self._state == "starting":  # nothing was published that a new origin would contradict
            self.atlas.remove_map(self._mapper.number)
            self._next_map = self._mapper.number
        else:
            self._state, self._searched = "lost", 0.0

    def _find(self, view: View) -> str:
        """Find the camera in a map, or begin a new one. Returns why neither happened."""
        if len(view.ids) < _MIN_CORNERS:
            return f"only {len(view.ids)} corners: the image is blank, dark or blurred"
        self._searched += self._clock.period
        if place := self._mapper.relocalise(view):
            self._mapper.resume(view, place)
            self._pose, self._state = place.pose, "rotation_only"
        elif self._searched > _PATIENCE:
            self._mapper.number, self._next_map = self._next_map, self._next_map + 1
            self._pose, self._state = np.eye(4), "starting"
            self._mapper.begin(view, self._pose, 1.0)
        else:
            return "looking for a place that the map knows"
        return ""

    def _track(self, view: View) -> tuple[Fit, bool]:
        """Fit the pose, or only the orientation if too few points of known depth agree."""
        assert self._pose is not None
        optics, atlas = self._optics, self.atlas
        guess, deep = orthonormal(self._pose @ self._step), atlas.has_depth(view.points)
        if deep.sum() >= _MIN_POINTS:
            fits = [fit_pose(optics, atlas, view.points, view.sightings, guess)]
            if fits[0].inliers[deep].mean() < 0.5:
                rays = optics.rays(view.sightings[deep])
                rough = resect(atlas, optics, view.points[deep], rays, self._mapper.keyframe)
                if rough is not None:
                    fits.append(fit_pose(optics, atlas, view.points, view.sightings, rough))
            fit = max(fits, key=lambda fit: int(fit.inliers[deep].sum()))
            if fit.inliers[deep].sum() >= max(_MIN_POINTS, 0.25 * deep.sum()):
                return fit, True
        guess[:3, 3] = self._pose[:3, 3]
        return fit_pose(optics, atlas, view.points, view.sightings, guess, hold=True), False

    def _move(self, view: View, fit: Fit, positioned: bool) -> dict[str, Any]:
        """Advance odom by the step to this pose. Where the camera was just found there is none."""
        assert self._pose is not None
        self._step = inverse(self._pose) @ fit.pose if self._motion.unbroken else np.eye(4)
        sightings, optics = view.sightings[fit.inliers], self._optics
        turn_sigma = math.sqrt(fit.covariance[3:, 3:].trace() / 3)
        glimpse = Glimpse(
            view.ids[fit.inliers],
            optics.rays(sightings),
            optics.angular_sigmas(sightings),
            turn_sigma,
        )
        self._motion.advance(self._step, self._clock.seconds, glimpse, self._metric)
        fields = self._motion.velocities(positioned)
        if positioned:
            fields |= self._motion.approach(optics.camera, self._mapper.nearness)
        return fields

    def _update_map(self, view: View, fit: Fit, positioned: bool) -> str:
        """Start the map or extend it. Returns why the position is unknown, if it is."""
        reason = "" if positioned else self._try_to_start(view, fit.pose)
        if not reason:
            self._starter = None
        kept = np.count_nonzero(fit.inliers) if positioned else len(view.ids)
        if (positioned or reason) and self._mapper.due(view, fit.pose, int(kept)):
            if positioned and self._start_again(view, fit.pose):
                return ""
            # A keyframe whose position was not measured is adjusted only if the camera just turned.
            turned = not positioned and self._starter is not None and self._starter.only_turned
            if self._optics.calibrated or not turned:  # or else it is the guessed lens that is off
                view.points[~fit.inliers] = -1
            self._mapper.extend(view, fit.pose, held=not positioned, trusted=positioned or turned)
            if positioned and self.atlas.held[self._mapper.keyframe]:
                return "the map was of a moving thing"
        return reason

    def _try_to_start(self, view: View, pose: Doubles) -> str:
        """Give the map depth from two views. Returns why that is not yet possible."""
        reason, starter, self._opener = TOO_CLOSE, self._starter, None
        if starter is not None:
            start = starter.attempt(view, pose)
            if start.first_from_second is not None:
                self._start(starter, view, start.first_from_second)
                self._opener, self._checks = starter, _CHECKS
                return ""
            reason = start.reason
        if starter is None or starter.stale:
            self._starter = Starter(self._optics, view, pose)
        return reason

    def _start_again(self, view: View, pose: Doubles) -> bool:
        """A start is made as early as can be. A longer baseline may show that it was wrong."""
        opener, self._checks = self._opener, self._checks - 1
        if opener is None or opener.stale or self._checks < 0:
            return False
        motion = opener.attempt(view, pose).first_from_second
        if motion is None:
            return False
        if opener.misfits(view, pose) < opener.misfits(view, opener.pose @ motion) + _BETTER:
            return False
        self._mapper.undo_start()
        self._start(opener, view, motion)
        return True

    def _start(self, starter: Starter, view: View, first_from_second: Doubles) -> None:
        self._mapper.start(starter.view, starter.pose, view, first_from_second)
        self._motion.restart()
        self._ruler.doubt()

    def _settle(self, view: View) -> Fit:
        """After a keyframe, measure the frame again, so that the next step holds no correction."""
        mapper = self._mapper
        gain = mapper.gain * self._ruler.measure(self.atlas, mapper.keyframe, mapper.loaded)
        if gain != 1:
            self._step[:3, 3] *= gain
            self._motion.rescale(gain)
        fit = fit_pose(self._optics, self.atlas, view.points, view.sightings, mapper.pose)
        record_drift(self.atlas, mapper.keyframe, fit.covariance)
        established = (view.points >= 0) & (self.atlas.counts[view.points] >= 3) & ~view.rematched
        self._optics.learn_noise(fit.errors[established])
        return fit

    def _covariance(self, fit: Fit, positioned: bool) -> Doubles:
        drift = drift_at(self.atlas, self._mapper.keyframe, fit.pose)[:6, :6]
        if positioned:
            return drift + fit.covariance
        # An unmeasured position may be anywhere in the scene, and shows as error in the rotation.
        covariance = np.eye(6) / self._mapper.nearness**2
        false_turn = self._starter.false_turn if self._starter else 0.0
        covariance[3:, 3:] = fit.covariance[3:, 3:] + false_turn**2 * np.eye(3)
        return drift + covariance

    def _estimate(self, **fields: Any) -> PoseEstimate:
        return PoseEstimate(
            state=self._state,
            map=self._mapper.number,
            scale="metric" if self._metric else "arbitrary",
            calibrated=self._optics.calibrated,
            focal_length=float(self._optics.camera.fx),
            **fields,
        )
