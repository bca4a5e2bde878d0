"""Video files, with the time of each frame as the file states it."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import islice
from typing import Any

import av
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from kinopsis.stream.sources import decoding
from kinopsis.stream.sources.base import Picture, Source
from kinopsis.stream.sources.options import SourceOptions

DEFAULT_RATE = 30.0
_NOMINAL_RATE = 1000  # a container's clock, which is written when the rate is unknown
_THREADED_PIXELS = 1920 * 1088  # larger pictures are too much for one core


class VideoFile(Source):
    """`location` is anything that FFmpeg opens and that has an end."""

    def __init__(self, location: str, description: str, options: SourceOptions) -> None:
        super().__init__(description, options)
        self._location = location
        with self._opened() as (container, stream):
            self._tick = Fraction(stream.time_base.numerator, stream.time_base.denominator)
            head = list(islice(self._demux(container, stream), 64))
            self._timed = any(packet.pts is not None or packet.dts is not None for packet in head)
            self._timed &= decoding.has_times(container)
            self.rate = self._rate(stream, head)
            first, _ = next(decoding.decode(stream, head, lambda: None), (None, None))
        with self._opened() as (container, stream):
            if first is None:  # a broadcast capture may start far from a key frame
                packets = self._demux(container, stream)
                first, _ = next(decoding.decode(stream, packets, lambda: None), (None, None))
            if first is None:
                raise self.error("no frame can be decoded; the file is incomplete or damaged")
            self._container = container.format.name
            self._first_stamp = self._stamp(first) or 0
            self.adopt(
                Picture(0.0, first, decoding.codec_of(stream)), decoding.upright(stream, first)
            )
            self.format = decoding.format_of(stream, first)
            self.duration = _duration(container, stream)
            self.count = self._indexed_count(container, stream)

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        try:
            container = av.open(
                self._location,
                options={**decoding.DECODER_OPTIONS, "pattern_type": "none"},
                timeout=None if self._location.startswith("file:") else self.options.timeout,
            )
        except (av.InvalidDataError, av.EOFError):
            raise self.error("the file is incomplete or damaged, or is not a video") from None
        except av.FFmpegError as error:
            raise self.error(f"cannot be read: {error.strerror}") from None
        with container:
            stream = decoding.video_stream(container)
            if stream is None:
                raise self.error("there is no video stream in it")
            context = stream.codec_context
            self.check_size(context.width, context.height)
            context.options = {**decoding.DECODER_OPTIONS}
            context.thread_type = "FRAME"
            context.thread_count = 4 if context.width * context.height > _THREADED_PIXELS else 1
            yield container, stream

    def _rate(self, stream: VideoStream, head: list[av.Packet[Any]]) -> float:
        if not self._timed:
            return self.options.rate or float(stream.guessed_rate or DEFAULT_RATE)
        stated = float(stream.average_rate or stream.guessed_rate or 0)
        stamps = {packet.pts for packet in head if packet.pts is not None}
        if 0 < stated < _NOMINAL_RATE or len(stamps) < 2:
            return stated or DEFAULT_RATE
        return float((len(stamps) - 1) / ((max(stamps) - min(stamps)) * self._tick))

    def _indexed_count(self, container: InputContainer, stream: VideoStream) -> int | None:
        """Only MP4 and MOV list every frame, and say which of them an edit hides."""
        whole = not (self.options.start or self.options.end)
        if not (whole and stream.frames and "mp4" in container.format.name):
            return None
        size = container.size or 0
        return sum(not e.is_discard and e.pos + e.size <= size for e in stream.index_entries)

    def _demux(self, container: InputContainer, stream: VideoStream) -> Iterator[av.Packet[Any]]:
        """The picture's packets. Warns if the file, sound included, is shorter than it says."""
        reached = 0.0
        try:
            for packet in container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    reached = max(
                        reached, float(packet.time_base) * (stamp + (packet.duration or 0))
                    )
                if packet.stream_index == stream.index and packet.size:
                    yield packet
        except av.FFmpegError as error:
            self.warn(f"the file ends early: {error.strerror}", "end")
        # Times are negative where a broadcast's clock wraps round.
        reached -= min((container.start_time or 0) / av.time_base, 0)
        promised = self.duration if "avi" in container.format.name else _length(container)
        if self.duration and promised and 0 < reached < promised - max(0.1, 2.5 / self.rate):
            self.warn(f"the file ends early, after {reached:.2f} of {promised:.2f} s", "end")

    def _extent(self) -> dict[str, str]:
        """Count the packets, which is quick, where the header cannot be trusted."""
        with self._opened() as (container, stream):
            self.count = sum(not packet.is_discard for packet in self._demux(container, stream))
        self.duration = self.count / self.rate
        return super()._extent()

    def pictures(self, start: float) -> Generator[Picture]:
        # Some containers seek only roughly, so aim ever earlier until it is early enough.
        # MPEG program streams stamp only some frames, so times are wrong just after a seek.
        lead = 1.0 if self._container == "mpeg" else 0.0
        while self._timed and start - lead > 0:
            with closing(self._pictures_near(start - lead)) as pictures:
                first = next(pictures, None)
                if first and first.time + self._settling(first) <= start:
                    yield first
                    yield from pictures
                    return
            lead = 4 * lead or 1.0
        yield from self._pictures_near(0.0)

    def _settling(self, first: Picture) -> float:
        """A gradual refresh shows its first picture after a period, but is exact only after two."""
        whole = isinstance(first.pixels, av.VideoFrame) and first.pixels.pict_type == PictureType.I
        return 0.0 if whole else len(first.packets) / self.rate

    def _pictures_near(self, aim: float) -> Generator[Picture]:
        with self._opened() as (container, stream):
            if aim:
                try:
                    container.seek(self._first_stamp + int(aim / self._tick), stream=stream)
                except (av.FFmpegError, OverflowError):
                    return
            codec, last, shift = decoding.codec_of(stream), None, 0.0

            def on_damage() -> None:
                if last is not None:
                    self.warn(f"the video is damaged after {last:.2f} s; reading on", "damage")

            decoded = decoding.decode(stream, self._demux(container, stream), on_damage)
            for number, (picture, packets) in enumerate(decoded):
                stamp = self._stamp(picture)
                if not self._timed:
                    time = number / self.rate
                elif stamp is None:
                    if last is None and aim:
                        return  # nothing says where the seek has landed
                    time = 0.0 if last is None else last + 1 / self.rate
                else:
                    time = float((stamp - self._first_stamp) * self._tick) + shift
                if last is not None and time <= last:
                    # Time starts again where two clips were joined. A lone repeat moves no other.
                    mended = last + (1 if time < last else 1e-3) / self.rate
                    shift += mended - time if time < last else 0
                    time = mended
                last = time
                yield Picture(time, picture, codec, packets, picture.pts or 0)

    def _stamp(self, picture: av.VideoFrame) -> int | None:
        """AVI stamps packets in the order of decoding, which is not that of the pictures."""
        return picture.dts if self._container == "avi" else picture.pts


def _length(container: InputContainer) -> float | None:
    """Seconds, unless FFmpeg only guessed them from the file's size."""
    if not container.duration or container.duration_estimation_method == "bitrate":
        return None
    return container.duration / av.time_base


def _duration(container: InputContainer, stream: VideoStream) -> float | None:
    if "avi" in container.format.name and stream.frames:
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return _length(container)
