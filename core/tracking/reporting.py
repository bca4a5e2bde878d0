"""What the trackers share: checking a frame, and making a `Track`."""

import numpy as np

from kinopsis.core.arrays import Box, Doubles, Image, checked_image
from kinopsis.core.errors import InputError
from kinopsis.core.filtering.resampling import systematic
from kinopsis.core.tracking.boxes import visible_part
from kinopsis.core.tracking.track import SHOWN_PARTICLES, Track

LOST = 0.4  # of confidence


def of_size(image: Image, size: tuple[int, int]) -> Image:
    """Check a later image against the first one's width and height."""
    image = checked_image(image)
    if image.shape[1::-1] != size:
        raise InputError(f"the frames' size changed from {size} to {image.shape[1::-1]}")
    return image


def outlined_track(
    outline: Doubles,
    frame: tuple[int, int],
    confidence: float,
    velocity: Doubles,
    centres: Doubles,
    weights: Doubles,
    rng: np.random.Generator,
) -> Track:
    """A track from the best outline, and the particles' (n, 2) centres and weights."""
    vx, vy = velocity.tolist()
    apart = centres - weights @ centres
    return Track(
        box=visible_part(bounds(outline), frame),
        confidence=min(max(confidence, 0.0), 1.0),
        state="tracking" if confidence > LOST else "lost",
        velocity=(vx, vy),
        covariance=(apart.T * weights) @ apart,
        particles=centres[systematic(weights, rng, SHOWN_PARTICLES)].astype(np.float32),
        outline=outline.astype(np.float32),
    )


def bounds(points: Doubles) -> Box:
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return left, top, right - left, bottom - top
