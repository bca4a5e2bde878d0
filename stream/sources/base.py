"""What every source of frames provides."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from kinopsis.core.arrays import MAX_PIXELS
from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.packets import Codec, Packet, Packets, Rendering
from kinopsis.stream.sources import rendering
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.rendering import Allocate, Pixels, Renderer, new_image

log = logging.getLogger(__name__)

_LONGEST_TAIL = 4096  # packets; some streams never have a second key frame
_SLACK = 1e-6  # seconds; Unix times are no finer than this as floats


@dataclass(frozen=True)
class Picture:
    """A decoded picture, and the packets that were decoded since the one before it."""

    time: float
    pixels: Pixels
    codec: Codec | None = None  # None: its packets are of no use to a recording
    packets: tuple[Packet, ...] = ()
    pts: int = 0
    rendering: Rendering | None = None  # a recording knows it already


class Source(ABC):
    """Iterate to get `Frame`s, numbered from 0 and all of one size.

    A subclass provides `pictures` and calls `adopt` with its first one.
    """

    live = False
    rate: float  # frames a second, on average
    count: int | None = None  # of frames, where that is known without reading them
    duration: float | None = None  # in seconds, as the source claims
    calibration: Camera | None = None  # the data set's own
    format = ""  # in words, for `kinopsis info`
    problem = ""  # why a live source is down
    packets: Packets | None = None  # the latest frame as it was stored, if `keep_packets`
    keep_packets = False

    def __init__(self, description: str, options: SourceOptions) -> None:
        self.description = description
        self.options = options
        self._warned: set[str] = set()
        self._open: Generator[Picture | None] | None = None

    @abstractmethod
    def pictures(self, start: float) -> Generator[Picture | None]:
        """Pictures in order of time, from `start` or from anywhere before it."""

    def adopt(self, first: Picture, how: Rendering | None = None) -> None:
        """Take the size of all frames, and the origin of `start` and `end`, from this picture."""
        self._stored_size = rendering.stored_size(first.pixels)
        self._rendering = (
            how or first.rendering or Rendering(self._stored_size, rendering.is_grey(first.pixels))
        )
        self.size = self._rendering.size
        self.grey = self._rendering.grey
        self.check_size(*self.size)
        self.origin = first.time
        self.start = first.time + (self.options.start or 0)
        self.end = first.time + (self.options.end or math.inf)

    def selects(self, time: float) -> bool:
        return self.start - _SLACK <= time < self.end - _SLACK

    def check_size(self, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise self.error(f"{width}x{height} frames are past the limit of 8K")

    def check_start(self) -> None:
        """Refuse a start time that leaves nothing, before anybody waits for frames."""
        if self.options.start and not self.live and not self.count:
            with closing(self.frames()) as frames:
                if next(frames, None) is None:
                    raise self.error(f"there is no frame to start at {self.options.start:g} s")

    def frames(self, allocate: Allocate | None = None) -> Generator[Frame | None]:
        """Frames drawn into arrays from `allocate(shape)`; None, often, while a camera is down."""
        renderer, how, index = Renderer(), self._rendering, 0
        unsent: list[Packet] = []
        self._open = self.pictures(self.start)
        with closing(self._open) as pictures:
            for picture in pictures:
                if picture is None:
                    yield None
                    continue
                if picture.time >= self.end - _SLACK:
                    return
                unsent += picture.packets
                if not self.selects(picture.time):
                    unsent = decodable_tail(unsent)
                    continue
                how = picture.rendering or self._suited(how, picture.pixels)
                image = renderer.render(picture.pixels, how, allocate or new_image)
                frame = Frame(index=index, time=round(picture.time, 9), image=image)
                self.packets = None
                if self.keep_packets and picture.codec:
                    self.packets = Packets(
                        index=index,
                        time=frame.time,
                        codec=picture.codec,
                        packets=tuple(unsent),
                        pts=picture.pts,
                        rendering=how,
                        checksum=rendering.checksum(image),
                    )
                unsent.clear()
                index += 1
                yield frame

    def survey(self) -> dict[str, str]:
        """What `kinopsis info` prints."""
        facts = {
            "format": self.format,
            "size": "{}x{}, {}".format(*self.size, "grey" if self.grey else "colour"),
            **self._extent(),
            "rate": f"{self.rate:.4g} frames/s",
            "calibration": "none",
        }
        if camera := self.calibration:
            facts["calibration"] = (
                f"fx {camera.fx:g}, fy {camera.fy:g}, cx {camera.cx:g}, cy {camera.cy:g}, "
                f"{camera.model} {' '.join(f'{value:g}' for value in camera.distortion)}"
            )
        return facts

    def _extent(self) -> dict[str, str]:
        frames = "unknown" if self.count is None else str(self.count)
        duration = "unknown" if self.duration is None else f"{self.duration:.3f} s"
        return {"frames": frames, "duration": duration}

    def _suited(self, how: Rendering, pixels: Pixels) -> Rendering:
        width, height = rendering.stored_size(pixels)
        if (width, height) != self._stored_size:
            self.check_size(width, height)
            was = "{}x{}".format(*self._stored_size)
            self.warn(
                f"the size changed to {width}x{height}; those frames are scaled to {was}", "size"
            )
        return rendering.suited(how, pixels)

    def warn(self, text: str, kind: str = "") -> None:
        """Tell the user, once for each kind of trouble."""
        if (kind or text) not in self._warned:
            self._warned.add(kind or text)
            log.warning("%s: %s", self.description, text)

    def error(self, text: str) -> InputError:
        return InputError(f"{self.description}: {text}")

    def close(self) -> None:
        if self._open:
            self._open.close()

    def __iter__(self) -> Iterator[Frame]:
        return (frame for frame in self.frames() if frame is not None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def decodable_tail(packets: list[Packet]) -> list[Packet]:
    """Drop the packets that no later picture needs.

    Two key frames stay: pictures just before the last one may still be in the decoder.
    """
    keys = [position for position, packet in enumerate(packets) if packet.key]
    return packets[keys[-2] if len(keys) > 2 else 0 :][-_LONGEST_TAIL:]
