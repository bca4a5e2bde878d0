"""The two lens models as kernels. A lens is the array that `Camera.lens` gives.

With (x, y) = (X, Y) / Z, r² = x² + y², and θ the angle from the axis:

    radtan       (x, y) (1 + k1 r² + k2 r⁴ + k3 r⁶) + the tangential terms of p1 and p2
    equidistant  (x, y) / r · θ (1 + k1 θ² + k2 θ⁴ + k3 θ⁶ + k4 θ⁸)
"""

import math

from kinopsis.core.arrays import Doubles1, Doubles2, Mutable
from kinopsis.core.compiled import kernel, subroutine
from kinopsis.core.geometry.linear import Vector


@subroutine
def project(lens: Doubles1, x: float, y: float, z: float) -> tuple[float, float, Vector, Vector]:
    """The pixel (u, v) of a direction, NaN outside the lens's field, and their two gradients."""
    fx, fy, cx, cy, fisheye, cos_field = lens[0], lens[1], lens[2], lens[3], lens[4], lens[5]
    k1, k2 = lens[6], lens[7]
    across2 = x * x + y * y
    length2 = across2 + z * z
    if not z > cos_field * math.sqrt(length2):
        return math.nan, math.nan, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    if fisheye:
        k3, k4 = lens[8], lens[9]
        across = math.sqrt(across2 + 1e-18 * length2)
        angle = math.atan2(across, z)
        a2 = angle * angle
        gain = angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))) / across
        slope = (1 + a2 * (3 * k1 + a2 * (5 * k2 + a2 * (7 * k3 + a2 * 9 * k4)))) / length2
        bend = (slope * z - gain) / (across * across)
        du = fx * (gain + bend * x * x), fx * bend * x * y, -fx * slope * x
        dv = fy * bend * x * y, fy * (gain + bend * y * y), -fy * slope * y
        return fx * gain * x + cx, fy * gain * y + cy, du, dv
    p1, p2, k3 = lens[8], lens[9], lens[10]
    near = 1 / z
    x, y = x * near, y * near
    r2 = x * x + y * y
    gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    bend = 2 * k1 + r2 * (4 * k2 + r2 * 6 * k3)
    xx = (gain + bend * x * x + 2 * p1 * y + 6 * p2 * x) * near
    xy = (bend * x * y + 2 * p1 * x + 2 * p2 * y) * near
    yy = (gain + bend * y * y + 6 * p1 * y + 2 * p2 * x) * near
    u = fx * (x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) + cx
    v = fy * (y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)) + cy
    du = fx * xx, fx * xy, -fx * (xx * x + xy * y)
    dv = fy * xy, fy * yy, -fy * (xy * x + yy * y)
    return u, v, du, dv


@kernel
def project_all(lens: Doubles1, points: Doubles2, pixels: Mutable[Doubles2]) -> None:
    for i in range(len(points)):
        pixels[i, 0], pixels[i, 1], _, _ = project(lens, points[i, 0], points[i, 1], points[i, 2])


@kernel
def unproject_all(lens: Doubles1, pixels: Doubles2, rays: Mutable[Doubles2]) -> None:
    """Invert `project` by Newton's method on the unit sphere, from the axis outwards."""
    for i in range(len(pixels)):
        x, y, z = 0.0, 0.0, 1.0
        rays[i, 0] = rays[i, 1] = rays[i, 2] = math.nan
        for _ in range(40):
            u, v, du, dv = project(lens, x, y, z)
            eu, ev = pixels[i, 0] - u, pixels[i, 1] - v
            if eu * eu + ev * ev < 1e-14:
                rays[i, 0], rays[i, 1], rays[i, 2] = x, y, z
                break
            uu = du[0] * du[0] + du[1] * du[1] + du[2] * du[2]
            uv = du[0] * dv[0] + du[1] * dv[1] + du[2] * dv[2]
            vv = dv[0] * dv[0] + dv[1] * dv[1] + dv[2] * dv[2]
            a, b = (
                (vv * eu - uv * ev) / (uu * vv - uv * uv),
                (uu * ev - uv * eu) / (uu * vv - uv * uv),
            )
            for _ in range(20):  # halve a step that would leave the field
                nx, ny, nz = (
                    x + a * du[0] + b * dv[0],
                    y + a * du[1] + b * dv[1],
                    z + a * du[2] + b * dv[2],
                )
                length = math.sqrt(nx * nx + ny * ny + nz * nz)
                if nz > lens[5] * length:
                    x, y, z = nx / length, ny / length, nz / length
                    break
                a, b = a / 2, b / 2
