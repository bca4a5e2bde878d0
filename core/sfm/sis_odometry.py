"""Odometry by sequential importance sampling alone, with no bundle adjustment.

`MotionPosterior` gives the motion since a reference view, and depths from it, both up to the length
of the travel. The depths that the reference inherited from earlier views set that length. Views
take over as the reference one late, so that there is always a baseline to measure.
"""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.clock import FrameClock
from kinopsis.core.errors import InputError
from kinopsis.core.features.corners import Corners
from kinopsis.core.geometry.alignment import similarity
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import inverse, orthonormal, pose_row, rigid
from kinopsis.core.sfm.estimates import MapEstimate, PoseEstimate, State
from kinopsis.core.sfm.motion import Glimpse, Motion, Mounting
from kinopsis.core.sfm.optics import Optics
from kinopsis.core.sfm.sis import Mode, MotionPosterior
from kinopsis.core.threads import one_thread

PARTICLES = 100
LEAST_CORNERS, LEAST_DEPTHS = 25, 10
TRAVEL, OVERLAP = 0.09, 0.65  # of the scene's depth, and of the corners: either makes a keyframe
PARALLAX = 6.0  # the median inverse depth that starts a map, in its sigmas
MOVED = 1.5  # sigmas of flow that no turn explains; under it, "travel" may be a disguised turn
DRIFT = 0.005  # of the way that a corner has moved: the errors of its track and of the lens
SURE = 4.0  # sigmas of an inverse depth that is passed on
KEPT_KEYFRAMES, KEPT_FRAMES = 2000, 2**17


@dataclass
class _View:
    ids: Ints
    points: Doubles  # (n, 2): on the plane z = 1
    sigmas: Doubles
    pose: Doubles
    nearness: Doubles  # (n,): 1 / z, or 0 where it is unknown
    precisions: Doubles  # 1 / its variance

    def shared_with(self, other: "_View") -> tuple[Ints, Ints]:
        return np.intersect1d(self.ids, other.ids, assume_unique=True, return_indices=True)[1:]


class SisOdometry:
    """Used as `StructureFromMotion` is. Its scale is arbitrary, and a loss begins a new map."""

    def __init__(
        self,
        camera: Camera | None = None,
        seed: int = 0,
        mounting: Mounting | None = None,
        first_map: int = 0,
    ) -> None:
        self.keyframes = 0
        self._optics, self._motion = Optics(camera), Motion(mounting)
        self._rng, self._number = np.random.default_rng(seed), first_map
        self._clock = FrameClock()
        self._reference: _View | None = None
        self._trail: deque[tuple[int, int, Doubles]] = deque(maxlen=KEPT_FRAMES)  # map, ns, pose
        self._clouds: deque[tuple[int, Doubles, Doubles]] = deque(maxlen=KEPT_KEYFRAMES)
        self._state: State = "starting"

    @one_thread
    def update(self, corners: Corners, time: float, speed: float | None = None) -> PoseEstimate:
        if speed is not None:
            raise InputError("a speed is for the method bundle, not sis")
        self._clock.tick(time)
        view = self._view(corners)
        if self._reference and len(view.shared_with(self._reference)[0]) < LEAST_CORNERS:
            self._refer_to(self._next, self._pose)
        if not self._reference or len(view.shared_with(self._reference)[0]) < LEAST_CORNERS:
            return self._begin(view)

        reference = self._reference
        now, then = view.shared_with(reference)
        tracks = reference.points[then], view.points[now]
        sigmas = np.hypot(reference.sigmas[then], view.sigmas[now])
        sigmas = np.hypot(sigmas, DRIFT * np.hypot(*(tracks[1] - tracks[0]).T))
        mode = self._posterior.update(*tracks, sigmas)[0]
        agree = mode.misses(*tracks) < 4 * sigmas
        if agree.sum() < max(LEAST_CORNERS, 0.4 * len(now)):
            return self._begin(view)
        now, then = now[agree], then[agree]
        parallax, doubts = self._posterior.inverse_depths(reference.points[then], view.points[now])
        turn, leftovers = _turn_alone(reference.points[then], view.points[now])
        moved = bool(np.median(leftovers / sigmas[agree]) > MOVED)
        travel, reason = self._travel(mode, then, parallax, doubts, moved)
        if reason:
            rotation = reference.pose[:3, :3] @ (mode.rotation if moved else turn)
            view.pose = orthonormal(rigid(rotation, self._pose[:3, 3]))
        else:
            view.pose = orthonormal(
                reference.pose @ rigid(mode.rotation, travel * mode.translation)
            )
            self._pass_on_depths(view, now, then, parallax, doubts, travel)
        fields = self._advance(view, now, mode, travel, reason)
        if self._next is reference and self._handed_over:
            self._keep(view)
        elif self._is_keyframe(view):
            self._hand_over(view)
        return self._estimate(reason, **fields)

    def map(self, most_points: int | None = None) -> MapEstimate:
        return self._map(self._number, most_points)

    def refined_map(self) -> MapEstimate:
        """The map with the most frames, and their poses as they were first given."""
        if not self._trail:
            return self.map()
        number = int(np.bincount([number for number, _, _ in self._trail]).argmax())
        times, rows = zip(*(frame[1:] for frame in self._trail if frame[0] == number), strict=True)
        trajectory = np.array(rows, np.float32)
        return replace(
            self._map(number), trajectory=trajectory, trajectory_times_ns=np.array(times)
        )

    def _view(self, corners: Corners) -> _View:
        seen = self._optics.view(corners, None)
        rays = self._optics.rays(seen.sightings)
        ahead = rays[:, 2] > 0.2
        points, sigmas = (
            rays[ahead, :2] / rays[ahead, 2:],
            self._optics.angular_sigmas(seen.sightings),
        )
        return _View(seen.ids[ahead], points, sigmas[ahead], np.eye(4), *np.zeros((2, len(points))))

    def _begin(self, view: _View) -> PoseEstimate:
        if self._reference and self._state != "starting":
            self._number, self._state = self._number + 1, "lost"
        self._reference = None
        if len(view.ids) < LEAST_CORNERS:
            return self._estimate(f"only {len(view.ids)} corners: the image is blank or blurred")
        self._state, self._scene, self._pose, self._next = "starting", 1.0, view.pose, view
        self._refer_to(view, view.pose)
        self._motion.interrupt()
        return self._estimate("a new map begins", **self._motion.poses(view.pose, False))

    def _refer_to(self, view: _View, pose: Doubles) -> None:
        """`pose` is the camera's latest."""
        self._reference, self._handed_over = view, self._reference is not None
        self._posterior = MotionPosterior(self._rng, PARTICLES, guess=inverse(view.pose) @ pose)

    def _travel(
        self, mode: Mode, then: Ints, parallax: Doubles, doubts: Doubles, moved: bool
    ) -> tuple[float, str]:
        """Its length since the reference, or why that is unknown. `parallax` is travel over z."""
        assert self._reference
        nearness, precisions = self._reference.nearness[then], self._reference.precisions[then]
        if (known := precisions > 0).sum() >= LEAST_DEPTHS:
            ratios = parallax[known] / nearness[known]
            variances = doubts[known] ** 2 + np.median(ratios) ** 2 / precisions[known]
            weights, order = nearness[known] ** 2 / variances, ratios.argsort()
            return float(ratios[order[weights[order].cumsum().searchsorted(weights.sum() / 2)]]), ""
        if not moved or np.median(parallax / doubts) < PARALLAX:
            return 0.0, "the camera has not moved far enough to see depth"
        if mode.weight < 0.9 and np.median(parallax / doubts) < 5 * PARALLAX:
            return 0.0, "different motions explain the corners equally well"
        travel, sure = float(np.median(parallax)) / self._scene, parallax > SURE * doubts
        self._reference.nearness[then[sure]] = parallax[sure] / travel
        self._reference.precisions[then[sure]] = (travel / doubts[sure]) ** 2
        self._motion.interrupt()
        return travel, ""

    def _pass_on_depths(
        self, view: _View, now: Ints, then: Ints, parallax: Doubles, doubts: Doubles, travel: float
    ) -> None:
        """Blend the reference's depths with those just measured, and carry them to the view."""
        assert self._reference
        reference, inherited = self._reference, self._reference.precisions[then]
        precisions = inherited + (travel / doubts) ** 2
        weighted = inherited * reference.nearness[then] + parallax * travel / doubts**2
        nearness = weighted / (precisions + 1e-30)
        depth_row = (inverse(view.pose) @ reference.pose)[2]
        shrinking = reference.points[then] @ depth_row[:2] + depth_row[2] + depth_row[3] * nearness
        sure = (nearness * np.sqrt(precisions) > SURE) & (shrinking > 0.1)
        view.nearness[now[sure]] = nearness[sure] / shrinking[sure]
        view.precisions[now[sure]] = precisions[sure] * shrinking[sure] ** 4
        if sure.sum() >= LEAST_DEPTHS:
            self._scene = float(np.median(view.nearness[now[sure]]))

    def _advance(
        self, view: _View, now: Ints, mode: Mode, travel: float, reason: str
    ) -> dict[str, Any]:
        assert self._reference
        turn_sigma = math.sqrt(mode.covariance[3:, 3:].trace() / 3)
        glimpse = Glimpse(view.ids[now], _rays(view.points[now]), view.sigmas[now], turn_sigma)
        self._motion.advance(inverse(self._pose) @ view.pose, self._clock.seconds, glimpse, False)
        self._pose = view.pose
        fields = self._motion.poses(view.pose, False) | self._motion.velocities(not reason)
        axes = np.kron(np.diag([travel, 1]), self._reference.pose[:3, :3])
        covariance = axes @ mode.covariance @ axes.T
        # Along the travel, the posterior says nothing: there the corners' noise is the measure.
        blur = 1.0 if reason else np.median(view.sigmas[now])
        covariance += np.diag([(blur / self._scene) ** 2] * 3 + [1e-10] * 3)
        if not reason:
            self._state = "tracking"
            self._trail.append((self._number, round(self._clock.time * 1e9), pose_row(view.pose)))
            fields |= self._motion.approach(self._optics.camera, self._scene)
        elif self._state != "starting" or np.linalg.norm(mode.angles) > math.radians(1):
            self._state = "rotation_only"
        return fields | {"covariance": covariance, "inliers": len(now)}

    def _is_keyframe(self, view: _View) -> bool:
        travel = np.linalg.norm(view.pose[:3, 3] - self._next.pose[:3, 3]) * self._scene
        overlap = len(view.shared_with(self._next)[0]) / len(self._next.ids)
        return bool(travel > TRAVEL or overlap < OVERLAP)

    def _keep(self, view: _View) -> None:
        """Points join the map when their corners are gone."""
        cloud = _cloud(self._next, ~np.isin(self._next.ids, view.ids[view.precisions > 0]))
        self._clouds.append((self._number, pose_row(view.pose), cloud))
        self._next, self.keyframes = view, self.keyframes + 1

    def _hand_over(self, view: _View) -> None:
        """The next reference must be measured from the new one, or two chains would drift apart."""
        if self._next is self._reference:
            self._keep(view)
        else:
            self._refer_to(self._next, view.pose)

    def _map(self, number: int, most_points: int | None = None) -> MapEstimate:
        kept = [keyframe for keyframe in self._clouds if keyframe[0] == number]
        clouds = [np.empty((0, 4)), *(cloud for _, _, cloud in kept)]
        if self._reference and number == self._number:
            clouds.append(_cloud(self._next, True))
        cloud = np.vstack(clouds).astype(np.float32)
        cloud = cloud[:: len(cloud) // most_points + 1 if most_points else 1]
        keyframes = np.array([row for _, row, _ in kept], np.float32).reshape(-1, 7)
        return MapEstimate(
            map=number,
            scale="arbitrary",
            points=cloud[:, :3],
            sigmas=cloud[:, 3],
            keyframes=keyframes,
        )

    def _estimate(self, reason: str, **fields: Any) -> PoseEstimate:
        return PoseEstimate(
            state=self._state,
            reason=reason,
            map=self._number,
            calibrated=self._optics.calibrated,
            focal_length=float(self._optics.camera.fx),
            **fields,
        )


def _rays(points: Doubles) -> Doubles:
    rays = np.insert(points, 2, 1, axis=1)
    return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))


def _turn_alone(first: Doubles, current: Doubles) -> tuple[Doubles, Doubles]:
    """The rotation that best explains the tracks, and the angles that it leaves."""
    before, after = _rays(first), _rays(current)
    scaled = similarity(np.vstack([after, -after]), np.vstack([before, -before]))[:3, :3]
    turn = scaled / np.linalg.norm(scaled[0])
    return turn, np.linalg.norm(before - after @ turn.T, axis=1)


def _cloud(view: _View, chosen: np.ndarray | bool) -> Doubles:
    """Rows of a point in the world and its sigma."""
    rows = chosen & (view.precisions > 0)
    depths = 1 / view.nearness[rows]
    local = np.insert(view.points[rows], 2, 1, axis=1) * depths[:, None]
    world = local @ view.pose[:3, :3].T + view.pose[:3, 3]
    return np.column_stack([world, depths**2 / np.sqrt(view.precisions[rows])])
