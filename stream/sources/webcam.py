"""Webcams: finds one by number, name or device, and picks the mode nearest to what was asked."""

import errno
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from kinopsis.core.errors import InputError
from kinopsis.stream.sources import v4l2
from kinopsis.stream.sources.live import LiveSource, reason
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.v4l2 import Device, Mode
from kinopsis.stream.sources.video import DEFAULT_RATE

DEFAULT_SIZE = (640, 480)
_RATE_TOLERANCE = 0.02  # 29.97 is 30
_ADVICE = {
    errno.EACCES: "permission denied; join the `video` group",
    errno.EBUSY: "another program is using this camera",
    errno.ENOENT: "there is no such camera; see `kinopsis cameras`",
}


class Webcam(LiveSource):
    def __init__(self, path: Path, options: SourceOptions) -> None:
        try:
            self._device = v4l2.device(path)
            offered = v4l2.modes(path, options.size or DEFAULT_SIZE, options.rate or DEFAULT_RATE)
            self._mode = best_mode(offered, options.size, options.rate)
            container = _open(path, self._mode)
        except (av.FFmpegError, OSError) as error:
            advice = _ADVICE.get(error.errno or 0) or reason(error, options)
            raise InputError(f"{path}: {advice}") from None
        super().__init__(f"{self._device.name} ({path})", options, container)
        if self.size != (options.size or self.size) or _rate_gap(self.rate, options.rate):
            self.warn(f"the nearest that it gives is {self.granted}; see `kinopsis cameras`")

    def connect(self) -> InputContainer:
        """A camera that was unplugged may come back under another number."""
        ours = self._device
        same = [d.path for d in v4l2.devices() if (d.name, d.port) == (ours.name, ours.port)]
        if not same:
            raise InputError("it is unplugged")
        return _open(ours.path if ours.path in same else same[0], self._mode)

    def demux(self, container: InputContainer, stream: VideoStream) -> Iterator[av.Packet[Any]]:
        """Copies: a raw picture points into its packet, which closing the device unmaps."""
        return map(_copied, container.demux(stream))


def _copied(packet: av.Packet[Any]) -> av.Packet[Any]:
    copy: av.Packet[Any] = av.Packet(packet.size)
    if packet.size:
        copy.update(packet)
    copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
    return copy


def named(name: str) -> Device | None:
    """The camera whose name holds this text, in any case."""
    matches = [device for device in v4l2.devices() if name.casefold() in device.name.casefold()]
    if len({device.port for device in matches}) > 1:
        choices = ", ".join(f"{device.name} ({device.path})" for device in matches)
        raise InputError(f"{name}: several cameras have this name: {choices}")
    return matches[0] if matches else None


def best_mode(offered: list[Mode], size: tuple[int, int] | None, rate: float | None) -> Mode:
    """The size matters most, unless only a rate was asked for; then the cost of decoding."""
    formats = list(v4l2.FORMATS.values())

    def badness(mode: Mode) -> tuple[float, ...]:
        sides = zip(mode.size, size or DEFAULT_SIZE, strict=True)
        size_gap = sum(abs(math.log(max(given, 1) / asked)) for given, asked in sides)
        rate_gap = _rate_gap(mode.rate, rate or DEFAULT_RATE)
        gaps = (rate_gap, size_gap) if rate and not size else (size_gap, rate_gap)
        return *gaps, formats.index(mode.format)

    # Capture cards list nothing: FFmpeg then tries each format, and the driver picks the size.
    return min(offered, key=badness, default=Mode("", size or DEFAULT_SIZE, rate or 0))


def _rate_gap(given: float, asked: float | None) -> float:
    gap = abs(math.log(given / asked)) if given and asked else 0.0
    return gap if gap > _RATE_TOLERANCE else 0.0


def _open(path: Path, mode: Mode) -> InputContainer:
    options = {"video_size": "{}x{}".format(*mode.size)}
    if mode.format:
        options["input_format"] = mode.format
    if mode.rate:
        options["framerate"] = str(Fraction(mode.rate).limit_denominator(10**6))
    return av.open(str(path), format="v4l2", container_options=options)
