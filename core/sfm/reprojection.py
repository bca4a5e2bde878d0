"""The measurement model that pose estimation and bundle adjustment share.

A point is a row (anchor a, unit direction m, inverse distance q): it lies at a + m / q, and a
camera at c sees it along m + q (a - c). So far points, and those of unknown depth, are ordinary.
Its three unknowns are steps of m along its `tangents`, and q. A pose's six are a shift and a
rotation, both in the world's axes.
"""

from kinopsis.core.arrays import Doubles1, Doubles2, Floats2
from kinopsis.core.compiled import subroutine
from kinopsis.core.geometry.lens import project
from kinopsis.core.geometry.linear import Vector, dot, mix

CAUCHY = 5.0  # the squared error, in standard deviations, at which a sighting counts half
OUTLIER = 16.0  # and that beyond which it is wrong
UNSEEN = 1e4  # the squared error of a point outside the lens's field

Pose = tuple[Vector, Vector, Vector, Vector]  # the camera's three axes, then its centre


@subroutine
def columns(poses: Doubles2, k: int) -> Pose:
    """Unpack row k, a flattened `world_from_camera`."""
    return (
        (poses[k, 0], poses[k, 4], poses[k, 8]),
        (poses[k, 1], poses[k, 5], poses[k, 9]),
        (poses[k, 2], poses[k, 6], poses[k, 10]),
        (poses[k, 3], poses[k, 7], poses[k, 11]),
    )


@subroutine
def reproject(
    optics: Doubles1, pose: Pose, points: Doubles2, p: int, sightings: Floats2, i: int
) -> tuple[float, float, Vector, Vector, Vector, Vector]:
    """Two whitened errors, their gradients by the line of sight, that line, and a - c."""
    right, down, forward, centre = pose
    baseline = mix(1.0, (points[p, 0], points[p, 1], points[p, 2]), -1.0, centre)
    line = mix(1.0, (points[p, 3], points[p, 4], points[p, 5]), points[p, 6], baseline)
    u, v, du, dv = project(optics, dot(right, line), dot(down, line), dot(forward, line))
    readout, trust = optics[11], 1 / optics[12]
    u += readout * sightings[i, 5] - sightings[i, 0]
    v += readout * sightings[i, 6] - sightings[i, 1]
    a, b, d = trust * sightings[i, 2], trust * sightings[i, 3], trust * sightings[i, 4]
    du, dv = mix(a, du, b, dv), mix(d, dv, 0.0, dv)
    du = mix(1.0, mix(du[0], right, du[1], down), du[2], forward)
    dv = mix(1.0, mix(dv[0], right, dv[1], down), dv[2], forward)
    return a * u + b * v, d * v, du, dv, line, baseline
