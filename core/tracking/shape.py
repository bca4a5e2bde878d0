"""Shape-encoded tracking of a 3D object's pose (Moon, Chellappa and Rosenfeld).

The pose diffuses as in (7). Its observation is the response of a filter shaped like the object at
that pose: the contour of an approximate solid, and the markings that were seen on it. Branching
particles solve the Zakai equation in a few steps a frame, with an ever narrower filter.

    tracker = ShapeTracker(first_image, box, camera=camera, size=(0.16, 0.22, 0.2))
    camera_from_object = tracker.update(image, time).pose
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Box, Doubles, Image, checked_image
from kinopsis.core.clock import Stopwatch
from kinopsis.core.errors import InputError
from kinopsis.core.filtering.zakai import Diffusion, ZakaiFilter
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import inverse, orthonormal, rigid, rotation_matrix
from kinopsis.core.threads import one_thread
from kinopsis.core.tracking.boxes import clipped_box
from kinopsis.core.tracking.reporting import of_size, outlined_track
from kinopsis.core.tracking.shape_filter import GRAZING, View
from kinopsis.core.tracking.solids import Cuboid, Ellipsoid, Solid
from kinopsis.core.tracking.track import Track

PARTICLES = 200
# In the root of a second: three angles, two shifts in radii, and the log of the distance.
WANDER = np.array([0.35, 0.45, 0.3, 1.1, 0.9, 0.12])
# The steps of a frame: the share of its time, the filter's width, and the log weight of a response.
STEPS = ((0.8, 0, 20.0), (0.12, 1, 30.0), (0.05, 2, 40.0), (0.03, 2, 60.0))
CONTOUR = 0.4  # its weight beside the markings
MARKS = 160
NEW_ASPECT = math.radians(25)  # from every known one
CHANCE_FIT, GOOD_FIT = 0.42, 0.85  # the responses at which confidence is 0 and 1
SURE = 0.75  # the confidence at which a new aspect is learnt
WIDEST = math.radians(75)  # from the first aspect: beyond it, errors would pile up

_SOLIDS: dict[str, Callable[[Doubles], Solid]] = {"ellipsoid": Ellipsoid, "cuboid": Cuboid}


class _Aspect(NamedTuple):
    """The markings as seen from one direction."""

    rotation: Doubles
    direction: Doubles
    edgels: Doubles
    normals: Doubles


class _Filter(NamedTuple):
    """The observation of one step."""

    respond: Callable[[Doubles], Doubles]
    gain: float


class _PoseDiffusion(Diffusion[_Filter]):
    """The state is the pose's offset from the last estimate, in the order of WANDER."""

    def __init__(self) -> None:
        self.velocity = np.zeros(6)

    def drift(self, states: Doubles) -> Doubles:
        return self.velocity

    def diffusion(self, states: Doubles) -> Doubles:
        return np.diag(WANDER)

    def log_likelihood(self, states: Doubles, observation: _Filter) -> Doubles:
        return observation.gain * observation.respond(states)


class ShapeTracker:
    """The object faces the camera in the first image and fills the box, unless `pose` is given.

    `size` is its width, height and depth, and sets the unit of length; by default the width is 1.
    With no `camera`, the view is taken to be 53 degrees across.
    """

    def __init__(
        self,
        image: Image,
        box: Box,
        seed: int = 0,
        shape: Literal["ellipsoid", "cuboid"] = "ellipsoid",
        camera: Camera | None = None,
        size: ArrayLike | None = None,
        pose: ArrayLike | None = None,
    ) -> None:
        image = checked_image(image)
        height, width = image.shape[:2]
        box = clipped_box(box, (width, height))
        if shape not in _SOLIDS:
            raise InputError(f"the shape must be 'ellipsoid' or 'cuboid', not {shape!r}")
        self._camera = camera or Camera(width, height, width, width, width / 2, height / 2)
        if self._camera.size != (width, height):
            raise InputError(f"the camera is for {self._camera.size} pixels, not {width, height}")
        self._solid = _SOLIDS[shape](_radii(size, box))
        self._radius = math.sqrt(self._solid.radii[:2].prod())
        self._pose = self._facing(box) if pose is None else _checked_pose(pose)
        self._model = _PoseDiffusion()
        self._last_seen, self._searches = self._pose, 0
        self.particles = ZakaiFilter(self._model, np.zeros((PARTICLES, 6)), seed, branch_below=1)
        self._stopwatch = Stopwatch()
        view = View(image, self._camera, self._pose[:3, 3], self._radius)
        self._aspects = [self._aspect(view)]
        self.track = self._report(view, 1.0, np.zeros(2))

    @one_thread
    def update(self, image: Image, time: float) -> Track:
        elapsed, image = self._stopwatch.lap(time), of_size(image, self._camera.size)
        if self.track.state == "lost":
            self._scatter()
        view = View(image, self._camera, self._pose[:3, 3], self._radius)
        marks = self._visible_marks()
        points, tangents = self._solid.contour(self._eye)
        contour = np.column_stack([points, tangents, np.ones(len(points))])
        for share, width, gain in STEPS:
            respond = partial(self._response, view, width, marks[width], contour)
            self.particles.step(_Filter(respond, gain), share * elapsed)

        offset, before = self.particles.mean, self._pose[:3, 3]
        fit = view.response(1, marks[1], True, *self._poses(offset[None]))[0]
        confidence = float(fit - CHANCE_FIT) / (GOOD_FIT - CHANCE_FIT)
        self._move_to(offset)
        self._model.velocity += (0.7 * offset / elapsed - self._model.velocity) / 2
        if confidence > SURE:
            self._last_seen, self._searches = self._pose, 0
            nearness = self._nearness()
            if nearness.max() < math.cos(NEW_ASPECT) and nearness[0] > math.cos(WIDEST):
                self._aspects.append(self._aspect(view))
        was, now = view.pixels(np.array([before, self._pose[:3, 3]]))
        self.track = self._report(view, confidence, (now - was) / elapsed)
        return self.track

    def _response(
        self, view: View, width: int, marks: Doubles, contour: Doubles, states: Doubles
    ) -> Doubles:
        poses = self._poses(states)
        marked = view.response(width, marks, True, *poses)
        return marked + CONTOUR * view.response(width, contour, False, *poses)

    def _poses(self, states: Doubles) -> tuple[Doubles, Doubles]:
        """The rotations and positions at (n, 6) offsets."""
        positions = self._pose[:3, 3] * np.exp(states[:, 5:])
        positions[:, :2] += self._radius * states[:, 3:5]
        return rotation_matrix(states[:, :3]) @ self._pose[:3, :3], positions

    def _move_to(self, offset: Doubles) -> None:
        """Make this the estimate, unless it is out of view or absurdly near or far."""
        pose = orthonormal(rigid(*self._poses(offset[None]))[0])
        pixel, distance = self._camera.project(pose[:3, 3]), pose[2, 3] / self._solid.radii.max()
        if (pixel == pixel.clip(0, self._camera.size)).all() and 1.8 < distance < self._camera.fx:
            self._pose = pose
        self.particles.states = self.particles.states - offset

    def _scatter(self) -> None:
        """Look around for the object as it last was, or from any side that is known."""
        rng = self.particles.rng
        self._searches += 1
        if self._searches % 3 == 1:
            aspect = self._aspects[rng.integers(len(self._aspects)) if rng.random() < 0.5 else 0]
            self._pose = rigid(aspect.rotation, self._last_seen[:3, 3])
            reach = min(self._searches / 30, 2.5) * rng.random()
            self._move_to(rng.normal(0, (0, 0, 0, reach, reach, 0.1 * reach)))
            self._model.velocity = np.zeros(6)
            self.particles.reset(rng.normal(0, (0, 0, 0, 0.5, 0.5, 0.05), (3 * PARTICLES, 6)))

    @property
    def _eye(self) -> Doubles:
        return inverse(self._pose)[:3, 3]

    def _aspect(self, view: View) -> _Aspect:
        direction = self._eye / np.linalg.norm(self._eye)
        return _Aspect(self._pose[:3, :3], direction, *view.marks(self._solid, self._pose))

    def _nearness(self) -> Doubles:
        """The cosine of the angle to each known aspect."""
        directions = np.array([aspect.direction for aspect in self._aspects])
        return np.asarray(directions @ self._eye / np.linalg.norm(self._eye))

    def _visible_marks(self) -> list[Doubles]:
        """For each width, the strongest edgels of the two best aspects. Early ones drift least."""
        nearness = self._nearness()
        nearness[0] += 0.1
        best = [
            self._aspects[k]
            for k in np.argsort(-nearness)[:2]
            if nearness[k] > nearness.max() - 0.15
        ]
        edgels = np.concatenate([aspect.edgels for aspect in best], axis=1)
        towards = self._eye - edgels[0, :, :3]
        facing = (np.vstack([aspect.normals for aspect in best]) * towards).sum(axis=1)
        edgels = edgels[:, facing > GRAZING * np.linalg.norm(towards, axis=1)]
        return [each[np.argsort(-each[:, 6])[:MARKS]] for each in edgels]

    def _facing(self, box: Box) -> Doubles:
        """The upright pose at which the solid faces the camera and fills the box."""
        x, y, w, h = box
        ends = np.array([(w / 2, h / 2), (0, h / 2), (w, h / 2), (w / 2, 0), (w / 2, h)])
        ray, left, right, top, bottom = self._camera.rays(ends + np.array([x, y]) - 0.5)
        span = math.sqrt(np.linalg.norm(right - left) * np.linalg.norm(bottom - top))
        if not (span > 0 and ray[2] > 0.2):
            raise InputError("the box lies too near the edge of the lens's field")
        front = self._solid.radii[2] if isinstance(self._solid, Cuboid) else 0
        across = np.cross((0, 1, 0), ray) / math.hypot(ray[0], ray[2])
        rotation = np.column_stack([across, np.cross(ray, across), ray])
        return rigid(rotation, ray * (2 * self._radius / span + front))

    def _report(self, view: View, confidence: float, velocity: Doubles) -> Track:
        contour = self._solid.contour(self._eye)[0] @ self._pose[:3, :3].T + self._pose[:3, 3]
        outline = cv2.convexHull(view.pixels(contour).astype(np.float32)).reshape(-1, 2)
        particles = self.particles
        centres = view.pixels(self._poses(particles.states)[1])
        track = outlined_track(
            outline.astype(float),
            self._camera.size,
            confidence,
            velocity,
            centres,
            particles.weights,
            particles.rng,
        )
        return replace(track, pose=self._pose)


def _radii(size: ArrayLike | None, box: Box) -> Doubles:
    tall = box[3] / box[2]
    sides = np.asarray((1, tall, min(1, tall)) if size is None else size, float)
    if sides.shape != (3,) or not 0 < sides.min() <= sides.max() < np.inf:
        raise InputError(f"the size must be a positive width, height and depth, not {sides}")
    return np.asarray(sides / 2)


def _checked_pose(pose: ArrayLike) -> Doubles:
    matrix = np.array(pose, float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not matrix[2, 3] > 0:
        raise InputError("the pose must be a finite 4x4 camera_from_object, ahead of the camera")
    if not np.allclose(matrix @ inverse(matrix), np.eye(4), atol=1e-3):
        raise InputError("the pose must be a rotation and a translation")
    return matrix
