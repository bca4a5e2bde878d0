"""Ray casting of a room of upright blocks, a ball and a screen on the far wall."""

import math
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Bytes3, Doubles1, Doubles2, Doubles3, Floats2, Floats3, Mutable
from kinopsis.core.compiled import kernel, subroutine

Vector = tuple[float, float, float]

# Walls are mosaics of random tiles: (tiles a metre, cosine and sine of the grid's turn, contrast).
_LAYERS = ((1.1, 1.0, 0.0, 0.30), (2.9, 0.94, 0.342, 0.26), (7.3, 0.766, -0.643, 0.20))
_TINTS = (
    (0.78, 0.90, 1.00),
    (0.72, 0.80, 0.86),
    (1.00, 0.93, 0.84),
    (0.80, 0.96, 0.84),
    (0.96, 0.84, 0.86),
)


class Solids(NamedTuple):
    room: Doubles2  # its low and high corner
    blocks: Doubles3  # (n, 2, 3): low and high corners
    ball: Doubles1  # x, y, z, radius
    screen: Doubles1  # x, y, width, height on the far wall
    picture: Floats3  # what the screen shows, BGR in 0..255
    tiles: Floats2  # 256 x 256 random shades in -1..1


@subroutine
def _along(origin: Vector, ray: Vector, distance: float) -> Vector:
    return (
        origin[0] + distance * ray[0],
        origin[1] + distance * ray[1],
        origin[2] + distance * ray[2],
    )


@subroutine
def _slab(box: Doubles2, origin: Vector, inverse: Vector) -> tuple[float, int, float, int]:
    """The distances at which a ray enters and leaves a box, each with the face's axis."""
    enter, enter_axis, leave, leave_axis = -np.inf, 0, np.inf, 0
    for axis in range(3):
        low = (box[0, axis] - origin[axis]) * inverse[axis]
        high = (box[1, axis] - origin[axis]) * inverse[axis]
        if min(low, high) > enter:
            enter, enter_axis = min(low, high), axis
        if max(low, high) < leave:
            leave, leave_axis = max(low, high), axis
    return enter, enter_axis, leave, leave_axis


@subroutine
def _blend(position: float, footprint: float) -> tuple[int, float]:
    """The tile before the nearest edge, and the share of a pixel that lies past that edge."""
    edge = math.floor(position + 0.5)
    return edge - 1, min(max((position - edge) / min(footprint, 1.0) + 0.5, 0.0), 1.0)


@subroutine
def _mosaic(tiles: Floats2, u: float, v: float, footprint: float, face: int) -> float:
    shade = 0.0
    for density, cosine, sine, contrast in _LAYERS:
        width = footprint * density
        column, right = _blend(density * (cosine * u + sine * v + 17.0 * face), width)
        row, below = _blend(density * (cosine * v - sine * u + 31.0 * face), width)
        top, bottom = tiles[row & 255], tiles[(row + 1) & 255]
        first, second = column & 255, (column + 1) & 255
        upper = top[first] + right * (top[second] - top[first])
        lower = bottom[first] + right * (bottom[second] - bottom[first])
        shade += contrast * (upper + below * (lower - upper)) / max(1.0, width * width)
    return shade


@subroutine
def _ball_colour(ball: Doubles1, origin: Vector, ray: Vector, limit: float) -> Vector:
    """Red with yellow spots; negative if the ray misses the ball before `limit`."""
    offset = (origin[0] - ball[0], origin[1] - ball[1], origin[2] - ball[2])
    nearest = -(offset[0] * ray[0] + offset[1] * ray[1] + offset[2] * ray[2])
    x, y, z = _along(offset, ray, nearest)
    inside = ball[3] ** 2 - (x * x + y * y + z * z)
    if inside <= 0 or not 0 < nearest - math.sqrt(inside) < limit:
        return -1.0, -1.0, -1.0
    x, y, _ = _along(offset, ray, nearest - math.sqrt(inside))
    spot = min(max(8 * (math.cos(5 * x / ball[3]) * math.cos(5 * y / ball[3]) - 0.35), 0.0), 1.0)
    light = 0.55 + 0.45 * math.sqrt(inside) / ball[3]
    return light * (35 + 25 * spot), light * (45 + 180 * spot), light * (225 + 30 * spot)


@subroutine
def _screen_colour(picture: Floats3, u: float, v: float) -> Vector:
    row, below = _blend(v * (picture.shape[0] - 1) + 0.5, 1.0)
    column, right = _blend(u * (picture.shape[1] - 1) + 0.5, 1.0)
    blue = green = red = 0.0
    for dy, dx in ((0, 0), (0, 1), (1, 0), (1, 1)):
        weight = (below if dy else 1 - below) * (right if dx else 1 - right)
        blue += weight * picture[row + dy, column + dx, 0]
        green += weight * picture[row + dy, column + dx, 1]
        red += weight * picture[row + dy, column + dx, 2]
    return blue, green, red


@kernel
def cast_rays(
    rays: Floats3, pixel_angle: float, pose: Doubles2, solids: Solids, image: Mutable[Bytes3]
) -> None:
    """Fill `image` with what the unit `rays` of a camera at `pose` (world_from_camera) see."""
    room, blocks, ball, screen, picture, tiles = solids
    origin = (pose[0, 3], pose[1, 3], pose[2, 3])
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            x, y, z = rays[row, column, 0], rays[row, column, 1], rays[row, column, 2]
            ray = (
                pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
                pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
                pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
            )
            inverse = (1 / ray[0], 1 / ray[1], 1 / ray[2])
            _, _, distance, axis = _slab(room, origin, inverse)
            solid = 0
            for block in range(len(blocks)):
                enter, enter_axis, leave, _ = _slab(blocks[block], origin, inverse)
                if 0 < enter < min(leave, distance):
                    distance, axis, solid = enter, enter_axis, block + 1

            colour = _ball_colour(ball, origin, ray, distance)
            point = _along(origin, ray, distance)
            if colour[0] < 0 and solid == 0 and axis == 2 and ray[2] > 0:
                u, v = (point[0] - screen[0]) / screen[2], (point[1] - screen[1]) / screen[3]
                if 0 < u < 1 and 0 < v < 1:
                    colour = _screen_colour(picture, u, v)
            if colour[0] < 0:
                footprint = 1.5 * pixel_angle * distance * math.sqrt(abs(inverse[axis]))
                face = 6 * solid + 2 * axis + (ray[axis] > 0)
                u, v = point[(axis + 1) % 3], point[(axis + 2) % 3]
                grey = 140 * (1 + _mosaic(tiles, u, v, footprint, face))
                blue, green, red = _TINTS[(solid + axis) % len(_TINTS)]
                colour = (grey * blue, grey * green, grey * red)
            for channel in range(3):
                image[row, column, channel] = int(colour[channel] + 0.5)
