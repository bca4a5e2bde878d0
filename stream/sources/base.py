"""What every source of frames provides."""

import itertools
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.packets import Codec, Packet, Packets, Rendering, decodable_tail
from kinopsis.stream.sources import rendering
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.rendering import Allocate, Pixels, Renderer, new_image

if TYPE_CHECKING:
    from kinopsis.stream.recording.reader import Recording

log = logging.getLogger(__name__)

SLACK = 1e-6  # seconds; Unix times are no finer than this as floats


@dataclass(frozen=True)
class Picture:
    """A decoded picture, and the packets that were decoded since the one before it."""

    time: float
    pixels: Pixels
    codec: Codec | None = None  # None: its packets are of no use to a recording
    packets: tuple[Packet, ...] = ()
    pts: int = 0
    number: int | None = None  # its frame's index, in a recording of ours
    recorded: Packets | None = None  # which also knows how it was rendered


class _Unsent:
    """The packets that a recording has yet to be given."""

    def __init__(self) -> None:
        self._codec: Codec | None = None
        self._packets: list[Packet] = []
        self._begun = False  # whether a key frame has been given

    def add(self, picture: Picture) -> None:
        if picture.codec != self._codec:
            self._codec, self._packets, self._begun = picture.codec, [], False
        self._packets += picture.packets
        if not self._begun:
            self._packets = decodable_tail(self._packets)

    def take(self, frame: Frame, picture: Picture, how: Rendering) -> Packets | None:
        """None if the frame cannot be had again from packets."""
        self._begun = self._begun or any(p.key and p.pts <= picture.pts for p in self._packets)
        if not (self._codec and self._begun):
            return None
        packets, self._packets = tuple(self._packets), []
        return Packets(
            index=frame.index,
            time=frame.time,
            codec=self._codec,
            packets=packets,
            pts=picture.pts,
            rendering=how,
            checksum=rendering.checksum(frame.image),
        )


class Source(ABC):
    """Iterate to get `Frame`s, numbered from 0 and all of one size.

    A subclass provides `pictures` and calls `adopt` with its first one.
    """

    live = False
    origin = 0.0  # the time of its first frame
    rate: float  # frames a second, on average
    count: int | None = None  # of frames, where that is known without reading them
    duration: float | None = None  # in seconds, as the source claims
    calibration: Camera | None = None  # the data set's own
    recording: "Recording | None" = None  # if it is one of ours
    format = ""  # in words, for `kinopsis info`
    problem = ""  # why a live source is down
    packets: Packets | None = None  # the latest frame as it was stored, if `keep_packets`
    keep_packets = False
    keep_numbers = False  # number frames as the recorded run did
    has_packets = False  # whether it is compressed, in a form that a recording can keep

    def __init__(self, description: str, options: SourceOptions) -> None:
        self.description = description
        self.options = options
        self._warned: set[str] = set()
        self._held: list[str] | None = None  # warnings that may yet become a refusal
        self._open: Generator[Picture | None] | None = None

    @abstractmethod
    def pictures(self, start: float) -> Generator[Picture | None]:
        """Pictures in order of time, from `start` or from anywhere before it."""

    def first_picture(self, otherwise: str) -> Picture:
        """Or one line that gives the first reason why there is none."""
        self._held = []
        with closing(self.pictures(-math.inf)) as pictures:
            first = next(pictures, None)
        held, self._held = self._held, None
        if first is None:
            raise self.error("; ".join([otherwise, *held[:1]]))
        for text in held:
            log.warning("%s: %s", self.description, text)
        return first

    def adopt(self, first: Picture, how: Rendering | None = None) -> None:
        """Take the size of all frames, and the origin of `start` and `end`, from this picture."""
        self._stored_size = rendering.stored_size(first.pixels)
        how = first.recorded.rendering if first.recorded else how
        self._rendering = how or Rendering(self._stored_size, rendering.is_grey(first.pixels))
        self.size = self._rendering.size
        self.grey = self._rendering.grey
        self.check_size(*self.size)
        self.origin = first.time
        self.has_packets = first.codec is not None
        self.start = first.time + self.options.start if self.options.start else -math.inf
        self.end = first.time + (self.options.end or math.inf)

    def match(self, earlier: "Source") -> None:
        """Give frames like those of an earlier connection, whatever the camera sends now."""
        self.size, self.grey, self._stored_size = earlier.size, earlier.grey, earlier._stored_size
        self._rendering = earlier._rendering

    @property
    def granted(self) -> str:
        return "{}x{} at {:.4g} frames/s, {}".format(*self.size, self.rate, self.format)

    def selects(self, time: float) -> bool:
        return self.start - SLACK <= time < self.end - SLACK

    def check_size(self, width: int, height: int) -> None:
        try:
            rendering.check_size(width, height)
        except InputError as error:
            raise self.error(str(error)) from None

    def check_start(self) -> None:
        """Refuse a start time that leaves nothing, before anybody waits for frames."""
        if self.options.start and not self.live and not self.count:
            with closing(self.frames()) as frames:
                if next(frames, None) is None:
                    raise self.error(f"there is no frame to start at {self.options.start:g} s")

    def frames(self, allocate: Allocate | None = None) -> Generator[Frame | None]:
        """Frames drawn into arrays from `allocate(shape)`; None, often, while a camera is down."""
        renderer, how, numbers, unsent = Renderer(), self._rendering, itertools.count(), _Unsent()
        self._open = self.pictures(self.start)
        with closing(self._open) as pictures:
            for picture in pictures:
                if picture is None:
                    yield None
                    continue
                if picture.time >= self.end - SLACK:
                    return
                if self.keep_packets:
                    unsent.add(picture)
                if not self.selects(picture.time):
                    continue
                recorded = picture.recorded
                how = recorded.rendering if recorded else self._suited(how, picture.pixels)
                image = renderer.render(picture.pixels, how, allocate or new_image)
                if recorded and recorded.checksum != rendering.checksum(image):
                    self.warn("its pixels differ from those recorded; is this another FFmpeg?")
                if self.keep_numbers and picture.number is not None:
                    frame = Frame(index=picture.number, time=picture.time, image=image)
                else:
                    frame = Frame(index=next(numbers), time=round(picture.time, 9), image=image)
                self.packets = unsent.take(frame, picture, how)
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
            if self._held is None:
                log.warning("%s: %s", self.description, text)
            else:
                self._held.append(text)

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
