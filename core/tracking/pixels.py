"""Inner loops over a window's pixels."""

import numpy as np

from kinopsis.core.arrays import (
    Bytes1,
    Bytes2,
    Doubles2,
    Doubles3,
    Floats1,
    Floats2,
    Floats3,
    Mutable,
)
from kinopsis.core.compiled import kernel


@kernel
def split_colours(interleaved: Bytes1, planes: Mutable[Floats2]) -> None:
    for i in range(planes.shape[1]):
        planes[0, i] = interleaved[3 * i]
        planes[1, i] = interleaved[3 * i + 1]
        planes[2, i] = interleaved[3 * i + 2]


@kernel
def opponent_colours(interleaved: Bytes1, shade: float, planes: Mutable[Floats2]) -> None:
    """Brightness, red against green, and yellow against blue; the last two allow for shade."""
    for i in range(planes.shape[1]):
        blue, green, red = interleaved[3 * i], interleaved[3 * i + 1], interleaved[3 * i + 2]
        brightness = 0.11 * blue + 0.59 * green + 0.3 * red
        gain = (128 + shade) / (brightness + shade)
        planes[0, i] = brightness
        planes[1, i] = gain * (0.5 * red - 0.5 * green)
        planes[2, i] = gain * (0.25 * red + 0.25 * green - 0.5 * blue)


@kernel
def mark_inside(to_image: Doubles2, width: int, height: int, inside: Mutable[Floats2]) -> None:
    """1 where the 2x3 map takes the middle of a grid's cell into the frame, else 0."""
    across, down = to_image[0, 0], to_image[1, 0]
    for row in range(len(inside)):
        left = to_image[0, 1] * (row + 0.5) + to_image[0, 2] + across / 2
        top = to_image[1, 1] * (row + 0.5) + to_image[1, 2] + down / 2
        for column in range(inside.shape[1]):
            x, y = left + across * column, top + down * column
            inside[row, column] = 1 if (x > 0) & (x < width) & (y > 0) & (y < height) else 0


@kernel
def standardise(channels: Mutable[Floats2], taper: Floats1, energy: float, noise: float) -> None:
    """Remove each channel's mean, taper it, and scale them together to a sum of squares.

    Channels whose variance is under `noise` stay weak.
    """
    weight = power = total = np.float32(1e-6)
    for i in range(len(taper)):
        weight += taper[i]
        power += taper[i] * taper[i]
    for channel in range(len(channels)):
        mean = np.float32(0)
        for i in range(len(taper)):
            mean += channels[channel, i] * taper[i]
        mean /= weight
        for i in range(len(taper)):
            value = (channels[channel, i] - mean) * taper[i]
            channels[channel, i] = value
            total += value * value
    gain = np.float32((energy * power / (total + noise * power)) ** 0.5)
    for channel in range(len(channels)):
        for i in range(len(taper)):
            channels[channel, i] *= gain


@kernel
def cut_tiles(plane: Bytes2, plane_from_tile: Doubles3, tiles: Mutable[Floats3]) -> None:
    """Fill (height, tiles, width) bilinearly. Each 2x3 map starts from its tile's centre."""
    height, count, width = tiles.shape
    last_x, last_y = np.float32(plane.shape[1] - 1.001), np.float32(plane.shape[0] - 1.001)
    one = np.uint64(1)
    for tile in range(count):
        m = plane_from_tile[tile]
        step_x, step_y, u = np.float32(m[0, 0]), np.float32(m[1, 0]), (1 - width) / 2
        for row in range(height):
            v = row + (1 - height) / 2
            start_x = np.float32(m[0, 0] * u + m[0, 1] * v + m[0, 2])
            start_y = np.float32(m[1, 0] * u + m[1, 1] * v + m[1, 2])
            for column in range(width):
                x = min(max(start_x + step_x * np.float32(column), np.float32(0)), last_x)
                y = min(max(start_y + step_y * np.float32(column), np.float32(0)), last_y)
                i, j = np.uint32(y), np.uint32(x)
                right, below = x - np.float32(j), y - np.float32(i)
                left = np.float32(1) - right
                top = left * plane[i, j] + right * plane[i, j + one]
                low = left * plane[i + one, j] + right * plane[i + one, j + one]
                tiles[row, tile, column] = top + below * (low - top)
