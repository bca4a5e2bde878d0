"""From a decoded picture of any format to an upright 8-bit frame."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from kinopsis.core.arrays import MAX_PIXELS, Image
from kinopsis.core.errors import InputError
from kinopsis.stream.messages.packets import Rendering

Allocate = Callable[[tuple[int, ...]], Image]
Pixels = av.VideoFrame | NDArray[Any]

_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000")
_SIMD_WIDTH = 16  # FFmpeg converts this many pixels at once, past the end of an unpadded row
_OUTLIERS = 0.1  # percent of pixels at either end that may be dead or hot
_HEADROOM = 0.1


def new_image(shape: tuple[int, ...]) -> Image:
    return np.empty(shape, np.uint8)


def decode_image(data: bytes) -> NDArray[Any]:
    """Decode an image file to grey or BGR at its own depth, upright as its EXIF tag asks."""
    with _header(io.BytesIO(data)) as header:  # a small file can unpack to gigabytes
        size = header.size
    check_size(*size)
    try:
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError("the image is incomplete or damaged")
    return pixels


def count_pages(path: Path) -> int:
    """Of a stack or an animation. A JPEG's further pictures are only previews."""
    with _header(path) as header:
        return 1 if header.format == "MPO" else getattr(header, "n_frames", 1)


@contextmanager
def _header(file: Path | io.BytesIO) -> Iterator[Any]:
    """OpenCV cannot read a header alone."""
    from PIL import Image as Pillow

    try:
        with catch_warnings(action="ignore"), Pillow.open(file, "r", _FORMATS) as image:
            yield image
    except Pillow.DecompressionBombError:
        raise InputError("its size is past the limit of 8K") from None
    except Exception:  # each format raises its own
        raise InputError("the image is incomplete or damaged, or of a rare kind") from None


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} frames are past the limit of 8K")


def checksum(image: Image) -> int:
    """A CRC of about 32 rows: enough to tell that a decoder has gone astray."""
    return zlib.crc32(image[:: max(1, len(image) // 32)].tobytes())


def is_grey(pixels: Pixels) -> bool:
    if isinstance(pixels, av.VideoFrame):
        return pixels.format.name.startswith(("gray", "ya", "mono"))
    return pixels.ndim == 2


def stored_size(pixels: Pixels) -> tuple[int, int]:
    if isinstance(pixels, av.VideoFrame):
        return pixels.width, pixels.height
    return pixels.shape[1], pixels.shape[0]


def suited(how: Rendering, pixels: Pixels) -> Rendering:
    """Update what may change from one picture to the next."""
    if (deep := _deep_values(pixels)) is not None:
        return replace(how, levels=_widened(how.levels, deep))
    if isinstance(pixels, av.VideoFrame):
        return replace(how, colorspace=pixels.colorspace, color_range=pixels.color_range)
    return how


def _deep_values(pixels: Pixels) -> NDArray[Any] | None:
    """The values of a picture whose range cannot be taken from its format, as a thermal one."""
    if not isinstance(pixels, av.VideoFrame):
        return None if pixels.dtype == np.uint8 else pixels
    if is_grey(pixels) and pixels.format.components[0].bits > 8:
        return pixels.to_ndarray(format="gray16le")
    return None


def _widened(levels: tuple[float, float], values: NDArray[Any]) -> tuple[float, float]:
    """Black and white levels that hold these values too.

    They move only when they must, since trackers count on steady brightness.
    """
    sample = np.nan_to_num(values[::4, ::4].astype(np.float32), posinf=0, neginf=0)
    low, high = map(float, np.percentile(sample, [_OUTLIERS, 100 - _OUTLIERS]))
    black, white = levels
    if low == high or (black <= low and high <= white):
        return levels
    if values.dtype == np.uint16 and high - low > 2**15:
        return 0.0, 2.0**16 - 1
    margin = _HEADROOM * (high - low)
    if black == white:
        return low - margin, high + margin
    return min(black, low - margin), max(white, high + margin)


class Renderer:
    """Renders pictures, keeping FFmpeg's conversion tables between them."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def render(self, pixels: Pixels, how: Rendering, allocate: Allocate = new_image) -> Image:
        width, height = how.size
        out = allocate((height, width) if how.grey else (height, width, 3))
        unturned = (height, width) if how.turns % 2 else (width, height)
        deep = _deep_values(pixels)
        image: NDArray[Any]
        if deep is not None:
            image = _levelled(deep, *how.levels)
        elif isinstance(pixels, av.VideoFrame):
            pixels.colorspace, pixels.color_range = how.colorspace, how.color_range
            layout = "gray" if how.grey else "bgr24"
            if not (how.turns or how.mirrored or width % _SIMD_WIDTH):
                target = av.VideoFrame.from_numpy_buffer(out, layout)
                self._reformatter.reformat_to(pixels, target, dst_color_range="JPEG", threads=1)
                return out
            image = self._reformatter.reformat(
                pixels, *unturned, layout, dst_color_range="JPEG", threads=1
            ).to_ndarray()
        else:
            image = pixels
        np.copyto(out, _arranged(image, unturned, how))
        return out


def _levelled(values: NDArray[Any], black: float, white: float) -> Image:
    gain = 255 / (white - black) if white > black else 0.0
    scaled = np.nan_to_num((values.astype(np.float32) - black) * gain)
    return np.asarray(np.clip(scaled + 0.5, 0, 255), np.uint8)


def _arranged(image: cv2.typing.MatLike, unturned: tuple[int, int], how: Rendering) -> Image:
    if stored_size(image) != unturned:
        image = cv2.resize(image, unturned, interpolation=cv2.INTER_AREA)
    if is_grey(image) != how.grey:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if how.grey else cv2.COLOR_GRAY2BGR)
    if how.turns:
        image = cv2.rotate(image, _TURNS[how.turns])
    return np.asarray(cv2.flip(image, 1) if how.mirrored else image, np.uint8)
