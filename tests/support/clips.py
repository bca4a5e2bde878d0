"""Small clips whose frames show their own number."""

from fractions import Fraction

import av
import numpy as np


def numbered(number, size=(96, 64)):
    """Eight bits along the top, a red box that moves, and a blue bottom-left corner."""
    width, height = size
    image = np.full((height, width, 3), 110, np.uint8)
    bits = (number >> (np.arange(width) * 8 // width)) & 1
    image[: height // 4] = 255 * bits[:, None]
    left = number % (width // 2)
    image[height // 3 : height // 2, left : left + width // 4] = (30, 30, 220)
    image[-height // 4 :, : width // 4] = (220, 60, 30)
    return image


def number_of(image):
    height, width = image.shape[:2]
    cells = image[height // 8, (np.arange(8) * 2 + 1) * width // 16].reshape(8, -1).mean(axis=1)
    return int((cells > 128) @ (1 << np.arange(8)))


def write_clip(
    path,
    count=30,
    codec="libx264",
    *,
    images=None,
    pix_fmt="yuv420p",
    prepare=None,
    options=None,
    **opening,
):
    """25 frames/s. `prepare(stream)` may set tags; `opening` goes to `av.open`."""
    images = images or [numbered(number) for number in range(count)]
    with av.open(str(path), "w", **opening) as container:
        stream = container.add_stream(codec, 25, options or {})
        context = stream.codec_context
        context.height, context.width = images[0].shape[:2]
        context.pix_fmt, context.gop_size, context.thread_count = pix_fmt, 10, 1
        if prepare:
            prepare(stream)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "bgr24" if image.ndim == 3 else pix_fmt)
            frame.pts, frame.time_base = number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
