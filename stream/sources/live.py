"""What cameras share: the newest frame only, and reconnection for ever."""

import math
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from kinopsis.core.errors import InputError
from kinopsis.stream.messages.packets import decodable_tail
from kinopsis.stream.sources import decoding
from kinopsis.stream.sources.base import Picture, Source, log
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.video import DEFAULT_RATE

_POLL = 0.25  # seconds
_KEY_FRAME_WAIT = 15.0  # seconds for which a camera may send nothing that decodes, at the start
_MAX_UNREAD = 300  # packets
_MAX_DRIFT = 2.0  # seconds by which a camera's clock may part from ours


class CaptureClock:
    """Unix times that keep the spacing of a camera's own stamps, and never go back."""

    def __init__(self) -> None:
        self._offset = math.inf
        self._last = -math.inf

    def time(self, stamp: float | None, arrival: float) -> float:
        if stamp is None:
            stamp, self._offset = arrival, 0.0
        if not abs(stamp + self._offset - arrival) < _MAX_DRIFT:
            self._offset = arrival - stamp
        self._last = max(stamp + self._offset, self._last + 1e-4)
        return self._last

    def reset(self) -> None:
        self._offset = math.inf


class LiveSource(Source):
    """A thread decodes without pause, since cameras queue what is not read."""

    live = True

    def __init__(self, description: str, options: SourceOptions, container: InputContainer) -> None:
        """Take over a first connection, and wait for its first picture."""
        super().__init__(description, options)
        self.rate = DEFAULT_RATE
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._newest: Picture | None = None
        self._clock = CaptureClock()
        self._times: deque[float] = deque(maxlen=64)
        self._heard = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=[container], daemon=True)
        self._thread.start()
        try:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._newest or self.problem, options.timeout + _KEY_FRAME_WAIT
                )
                if self._newest is None:
                    raise self.error(self.problem or "it sends no picture that can be decoded")
                self.adopt(self._newest, self._upright)
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def connect(self) -> InputContainer:
        """Open the camera again, or raise FFmpeg's error, `OSError` or `InputError`."""

    def demux(self, container: InputContainer, stream: VideoStream) -> Iterator[av.Packet[Any]]:
        return container.demux(stream)

    def pictures(self, start: float) -> Generator[Picture | None]:
        reported = False
        while not self._closed.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._newest, _POLL)
                picture, self._newest = self._newest, None
                # A stalled device can block the thread for good, so the silence is timed here.
                if not self.problem and time.monotonic() - self._heard > self.options.timeout:
                    self.problem = silence(self.options)
                problem = self.problem
            if reported != bool(problem):
                reported = bool(problem)
                news = f"down, {problem}; trying again" if problem else "back"
                log.warning("%s: the camera is %s", self.description, news)
            yield picture

    def _extent(self) -> dict[str, str]:
        list(islice(self.frames(), 20))  # the rate is measured meanwhile
        return {"frames": "live"}

    def _run(self, container: InputContainer | None) -> None:
        failures = 0
        while not self._closed.is_set():
            heard = self._heard
            try:
                with container or self.connect() as connection:
                    self._receive(connection)
                problem = "the stream ended"
            except (av.FFmpegError, OSError, InputError) as error:
                problem = reason(error, self.options)
            container = None
            failures = failures + 1 if self._heard == heard else 0
            if failures:  # some cameras hang up after every picture, and are not down for that
                with self._changed:
                    self.problem = problem
                    self._changed.notify_all()
            self._closed.wait(back_off(failures))

    def _receive(self, container: InputContainer) -> None:
        stream = decoding.video_stream(container)
        if stream is None:
            raise InputError("there is no video stream in it")
        stream.codec_context.options = {**decoding.DECODER_OPTIONS}
        stream.codec_context.thread_count = 1  # each further thread holds a frame back
        codec = decoding.codec_of(stream)
        codec = codec and replace(codec, opened=time.time())
        stamped = decoding.has_times(container) and container.format.name != "mpjpeg"
        if (
            stamped
            and 0 < (stated := float(stream.average_rate or stream.guessed_rate or 0)) < 1000
        ):
            self.rate = stated
        self._clock.reset()
        self._times.clear()
        packets = takewhile(lambda _: not self._closed.is_set(), self.demux(container, stream))
        for pixels, taken in decoding.decode(stream, packets, lambda: None):
            pts = pixels.pts or 0
            stamp = pts * float(stream.time_base) if stamped else None
            picture = Picture(self._clock.time(stamp, time.time()), pixels, codec, taken, pts)
            if not self._times:
                self._upright = decoding.upright(stream, pixels)
                self.format = decoding.format_of(stream, pixels)
            self._offer(picture)

    def _offer(self, picture: Picture) -> None:
        self._times.append(picture.time)
        if len(self._times) > 8:
            self.rate = (len(self._times) - 1) / (self._times[-1] - self._times[0])
        with self._changed:
            # A recording needs the packets of skipped pictures, which later ones refer to.
            if (skipped := self._newest) and picture.codec and skipped.codec == picture.codec:
                packets = [*skipped.packets, *picture.packets]
                packets = decodable_tail(packets) if len(packets) > _MAX_UNREAD else packets
                picture = replace(picture, packets=tuple(packets))
            self._newest, self._heard, self.problem = picture, time.monotonic(), ""
            self._changed.notify_all()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1.0)  # a thread that waits for a silent camera ends at its timeout


def back_off(failures: int) -> float:
    """Seconds to wait before trying a camera again."""
    return 0.25 * 2.0 ** min(failures, 4)


def silence(options: SourceOptions) -> str:
    return f"nothing came for {options.timeout:g} s"


def reason(error: Exception, options: SourceOptions) -> str:
    """An error in a few words. FFmpeg's full message would quote the URL and its password."""
    if isinstance(error, av.ExitError | TimeoutError):
        return silence(options)
    if isinstance(error, av.HTTPUnauthorizedError):
        return "the user name or password was refused"
    if isinstance(error, av.FFmpegError | OSError):
        return error.strerror or type(error).__name__
    return str(error)
