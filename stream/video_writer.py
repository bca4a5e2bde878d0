"""Writes video that browsers and players open."""

import os
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from kinopsis.core.arrays import Image, checked_image
from kinopsis.stream.files import create_new

_TICK = Fraction(1, 90_000)
_BT601 = 6  # FFmpeg's number for the matrix that converts to YUV here


class VideoWriter:
    """Grey or BGR frames to an H.264 MP4. An existing file is refused.

    An odd width or height grows by a repeated edge, since browsers play only even sizes.
    `quality` is x264's rate factor: lower is better, and 0 is lossless but for colour. A slower
    `preset` makes smaller files.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        rate: float = 30.0,
        quality: int = 20,
        preset: str = "ultrafast",
    ) -> None:
        self.path = Path(path)
        create_new(self.path).close()
        self._container = av.open(
            f"file:{self.path.absolute()}", "w", "mp4", {"movflags": "+faststart"}
        )
        self._rate, self._quality, self._preset = rate, quality, preset
        self._stream: VideoStream | None = None
        self._reformatter = VideoReformatter()
        self._origin = 0.0
        self._written = 0
        self._last_pts = -1

    def write(self, image: Image, time: float | None = None) -> None:
        """Add a frame. Times are seconds from any origin; without them, frames follow `rate`."""
        image = checked_image(image)
        if image.shape[0] % 2 or image.shape[1] % 2:
            bottom, right = image.shape[0] % 2, image.shape[1] % 2
            image = checked_image(
                cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
            )
        time = self._written / self._rate if time is None else time
        if self._stream is None:
            self._stream, self._origin = self._new_stream(image), time
        given = av.VideoFrame.from_numpy_buffer(image, "gray" if image.ndim == 2 else "bgr24")
        context = self._stream.codec_context
        frame = self._reformatter.reformat(
            given,
            context.width,
            context.height,
            "yuv420p",
            dst_colorspace="ITU601",
            src_color_range="JPEG",
            dst_color_range="MPEG",
            threads=1,
        )
        self._last_pts = max(self._last_pts + 1, round((time - self._origin) / _TICK))
        frame.pts, frame.time_base = self._last_pts, _TICK
        self._mux(self._stream, frame)
        self._written += 1

    def _new_stream(self, image: Image) -> VideoStream:
        options = {"crf": str(self._quality), "preset": self._preset, "bf": "0"}
        options["x264-params"] = "cabac=1:deblock=0,0"  # a third smaller than `ultrafast` alone
        rate = Fraction(self._rate).limit_denominator(1001)
        stream = self._container.add_stream("libx264", rate, options, time_base=_TICK)
        context = stream.codec_context
        context.height, context.width = image.shape[:2]
        context.pix_fmt, context.colorspace, context.time_base = "yuv420p", _BT601, _TICK
        return stream

    def _mux(self, stream: VideoStream, frame: av.VideoFrame | None) -> None:
        for packet in stream.encode(frame):
            packet.duration = round(1 / self._rate / _TICK)  # the last frame has no other
            self._container.mux(packet)

    def close(self) -> None:
        """Finish the file; or remove it, if it has no frame."""
        stream, self._stream = self._stream, None
        if stream:
            self._mux(stream, None)
        self._container.close()
        if not self._written:
            self.path.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
