"""What the feature tracker gives for one frame."""

from dataclasses import dataclass

from kinopsis.core.arrays import Floats, Image, Ints

MAX_CORNERS = 400
DESCRIPTOR_BYTES = 32


@dataclass(frozen=True, kw_only=True)
class Corners:
    """Each set stands alone: a reader may skip frames and still pair corners by id."""

    size: tuple[int, int]  # width and height of the source image
    ids: Ints  # (n,): ascending, and never reused
    pixels: Floats  # (n, 2): in the source image, lens distortion left in
    velocities: Floats  # (n, 2): pixels a second
    covariances: Floats  # (n, 3): xx, xy and yy of each position, in square pixels
    descriptors: Image  # (n, DESCRIPTOR_BYTES): bits, compared by Hamming distance
