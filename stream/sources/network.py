"""RTSP and HTTP cameras, and videos on a web server."""

import av
from av.container import InputContainer

from kinopsis.core.errors import InputError
from kinopsis.stream.sources import decoding
from kinopsis.stream.sources.base import Source
from kinopsis.stream.sources.live import LiveSource, reason
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.urls import redacted, spellings
from kinopsis.stream.sources.video import VideoFile

_OPTIONS = {
    **decoding.DECODER_OPTIONS,
    "rtsp_flags": "prefer_tcp",  # lost UDP packets smear the picture until the next key frame
    "allowed_media_types": "video",
    "analyzeduration": "100000",  # microseconds; by default FFmpeg listens for 5 s first
    "fpsprobesize": "0",
}


class NetworkCamera(LiveSource):
    def __init__(self, url: str, options: SourceOptions, container: InputContainer) -> None:
        self._url = url
        super().__init__(redacted(url), options, container)

    def connect(self) -> InputContainer:
        return _connect(self._url, self.options)


def open_url(url: str, options: SourceOptions) -> Source:
    """A live source, unless the server has a file with an end."""
    for spelling in spellings(url):
        try:
            container = _connect(spelling, options)
        except av.FFmpegError as error:
            problem = reason(error, options)
            if isinstance(error, av.HTTPUnauthorizedError):
                continue
            break
        if (container.size or 0) > 0 and container.duration and not _is_snapshot(container):
            container.close()
            return VideoFile(spelling, redacted(url), options)
        return NetworkCamera(spelling, options, container)
    raise InputError(f"{redacted(url)}: {problem}")


def _connect(url: str, options: SourceOptions) -> InputContainer:
    return av.open(url, options=_OPTIONS, timeout=options.timeout)


def _is_snapshot(container: InputContainer) -> bool:
    return container.format.name == "image2" or container.format.name.endswith("_pipe")
