"""Array types. Those that end in a number of dimensions also give kernels their signatures."""

from typing import Annotated, TypeVar

import numpy as np
from numpy.typing import NDArray

from kinopsis.core.errors import InputError

_Array = TypeVar("_Array")

Image = NDArray[np.uint8]  # (height, width) grey or (height, width, 3) BGR
Box = tuple[float, float, float, float]  # x, y, w, h in pixels from 0

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Doubles1 = Annotated[Doubles, "float64", 1]
Doubles2 = Annotated[Doubles, "float64", 2]
Doubles3 = Annotated[Doubles, "float64", 3]
Floats1 = Annotated[Floats, "float32", 1]
Floats2 = Annotated[Floats, "float32", 2]
Floats3 = Annotated[Floats, "float32", 3]
Ints1 = Annotated[Ints, "int64", 1]
Ints2 = Annotated[Ints, "int64", 2]
Bools1 = Annotated[Bools, "bool_", 1]
Bytes1 = Annotated[Image, "uint8", 1]
Bytes2 = Annotated[Image, "uint8", 2]
Bytes3 = Annotated[Image, "uint8", 3]

# A kernel's arrays are read-only, as frames from the bus are, unless marked so.
Mutable = Annotated[_Array, "mutable"]

MAX_PIXELS = 8192 * 4320
CODING_NOISE = 2  # grey levels by which a compressed still picture may flicker


def checked_image(image: object) -> Image:
    """Return a user's image as C-contiguous (h, w) or (h, w, 3) uint8, or raise `InputError`."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"an image must be a numpy array, not {type(image).__name__}")
    shaped = image.ndim in (2, 3) and image.shape[2:] in ((), (1,), (3,)) and image.size > 0
    if image.dtype != np.uint8 or not shaped:
        raise InputError(f"an image must be uint8, grey or BGR, not {image.dtype} {image.shape}")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise InputError(f"a {image.shape[1]}x{image.shape[0]} image is past the limit of 8K")
    return np.ascontiguousarray(image[..., 0] if image.shape[2:] == (1,) else image)
