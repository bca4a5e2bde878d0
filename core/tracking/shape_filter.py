"""The shape filter: how strongly an image's gradients cross a model's curves, at a given pose.

Curves are held as edgels, rows of a point, a tangent and a weight, in the model's axes. A weight's
sign is the side that is brighter; the solid's own contour has no such side.
"""

import math

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Doubles1, Doubles2, Doubles3, Floats, Floats3, Image
from kinopsis.core.compiled import kernel
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import inverse
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.solids import Solid
from kinopsis.core.tracking.window import cut

SIDE, RADIUS = 112, 24  # of the patch that is read, and of the target in it
BLURS = (3.5, 2.0, 1.1)  # the filter's widths, in patch pixels
FAINT = 0.5  # of the patch's mean gradient: weaker ones count for less
MARK_SPACING = 3  # patch pixels
GRAZING = 0.35  # the cosine below which the surface is seen too obliquely to use


class View:
    """The gradients around a position, with the lens taken as a homography in so small a part."""

    def __init__(self, image: Image, camera: Camera, position: Doubles, radius: float) -> None:
        corners = position + radius * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
        pixels = np.nan_to_num(camera.project(corners)) + 0.5
        (x, y), half = pixels.mean(axis=0), max(float(pixels.std(axis=0).mean()), 1.0)
        patch = cut(image, Placement(x, y, half, half), np.array([RADIUS, RADIUS], float), SIDE)
        inner = (pixels - (x, y)) * RADIUS / half + (SIDE - 1) / 2
        plane = corners[:, :2] / position[2]
        self._patch_from_ray = cv2.getPerspectiveTransform(plane.astype("f"), inner.astype("f"))
        self._corner, self._scale = (
            (x, y) - np.full(2, half / RADIUS * (SIDE - 1) / 2),
            half / RADIUS,
        )
        grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY).astype(np.float32)
        self._gradients = [_gradients(cv2.GaussianBlur(grey, (0, 0), blur)) for blur in BLURS]

    def pixels(self, points: Doubles) -> Doubles:
        """Where (n, 3) points in the camera's axes lie in the frame, counted as boxes are."""
        seen = points @ self._patch_from_ray.T
        return np.asarray(self._corner + self._scale * seen[:, :2] / seen[:, 2:])

    def marks(self, solid: Solid, camera_from_object: Doubles) -> tuple[Doubles, Doubles]:
        """Paint the gradients onto the solid: (widths, n, 7) edgels, and their (n, 3) normals."""
        grid = np.mgrid[:SIDE:MARK_SPACING, :SIDE:MARK_SPACING].reshape(2, -1)
        object_from_camera = inverse(camera_from_object)
        to_rays = object_from_camera[:3, :3] @ np.linalg.pinv(self._patch_from_ray)
        rays = np.column_stack([grid[1], grid[0], np.ones(grid.shape[1])]) @ to_rays.T
        points, normals = solid.hit(object_from_camera[:3, 3], rays)
        facing = (normals * rays).sum(axis=1)
        kept = np.abs(facing) > GRAZING * np.linalg.norm(rays, axis=1)
        edgels = []
        for gradients in self._gradients:
            across, down = gradients[grid[0, kept], grid[1, kept]].T
            along = np.column_stack([-down, across]) @ to_rays[:, :2].T
            along -= rays[kept] * ((along * normals[kept]).sum(axis=1) / facing[kept])[:, None]
            edgels.append(np.column_stack([points[kept], along, np.hypot(across, down)]))
        return np.array(edgels), normals[kept]

    def response(
        self, width: int, edgels: Doubles, signed: bool, rotations: Doubles, positions: Doubles
    ) -> Doubles:
        """For each pose, from -1 to 1. Noise gives about 0 if `signed`, and 0.2 if not."""
        projections = self._patch_from_ray @ np.dstack([rotations, positions])
        return _respond(self._gradients[width], edgels, signed, np.asarray(projections, float))


def _gradients(grey: np.ndarray) -> Floats:
    """(SIDE, SIDE, 2), with lengths that level off at 1, so that lighting hardly matters."""
    across, down = cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)
    lengths = np.asarray(cv2.magnitude(across, down), np.float32)
    lengths += FAINT * lengths[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4].mean() + 1
    return np.dstack([across / lengths, down / lengths]).astype(np.float32, copy=False)


@kernel
def _respond(gradients: Floats3, edgels: Doubles2, signed: bool, projections: Doubles3) -> Doubles1:
    responses, total = np.zeros(len(projections)), 1e-9
    for e in edgels:
        total += e[6] * e[6]
    for pose in range(len(projections)):
        m = projections[pose]
        for e in edgels:
            depth = 1 / (m[2, 0] * e[0] + m[2, 1] * e[1] + m[2, 2] * e[2] + m[2, 3])
            x = (m[0, 0] * e[0] + m[0, 1] * e[1] + m[0, 2] * e[2] + m[0, 3]) * depth
            y = (m[1, 0] * e[0] + m[1, 1] * e[1] + m[1, 2] * e[2] + m[1, 3]) * depth
            if 0 <= x < SIDE - 1 and 0 <= y < SIDE - 1:
                away = m[2, 0] * e[3] + m[2, 1] * e[4] + m[2, 2] * e[5]
                dx = m[0, 0] * e[3] + m[0, 1] * e[4] + m[0, 2] * e[5] - x * away
                dy = m[1, 0] * e[3] + m[1, 1] * e[4] + m[1, 2] * e[5] - y * away
                seen = gradients[np.uint32(y + 0.5), np.uint32(x + 0.5)]
                crossing = (seen[0] * dy - seen[1] * dx) / math.sqrt(dx * dx + dy * dy + 1e-30)
                responses[pose] += e[6] * (crossing if signed else crossing * crossing) / total
    return responses
