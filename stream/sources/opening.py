"""Tells what kind of source a user has named, and opens it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from kinopsis.core.errors import InputError
from kinopsis.stream.files import expanded
from kinopsis.stream.recording.layout import MAGIC
from kinopsis.stream.sources import v4l2
from kinopsis.stream.sources.base import Source
from kinopsis.stream.sources.folder import IMAGE_SUFFIXES, ImageFolder
from kinopsis.stream.sources.network import open_url
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.urls import is_url, redacted
from kinopsis.stream.sources.video import VideoFile
from kinopsis.stream.sources.webcam import Webcam, named

_BAG_MARKS = (MAGIC, b"#ROSBAG", b"SQLite format 3")


def open_source(
    source: str | int | os.PathLike[str],
    start: float | None = None,
    end: float | None = None,
    **options: Any,
) -> Source:
    """Open a camera (number, name or device), a URL, a video, an image folder or a recording.

    `start` and `end` are seconds after its first frame; for the rest see `SourceOptions`.
    """
    chosen = SourceOptions(start=start, end=end, **options)
    if isinstance(source, int):
        return Webcam(v4l2.DEVICES / f"video{source}", chosen)
    with _naming(os.fspath(source)):
        opened = _open(os.fspath(source), chosen)
    opened.check_start()
    return opened


def survey(source: str, **options: Any) -> list[dict[str, str]]:
    """Groups of facts about a source. A bag has one for each camera, and one for its topics."""
    path = expanded(source)
    with _naming(source):
        if source and not is_url(source) and _is_bag(path):
            from kinopsis.stream.sources.recorded import survey_bag

            first, *rest = survey_bag(path, SourceOptions(**options))
            return [{"source": source} | first, *rest]
    with open_source(source, **options) as opened:
        return [{"source": opened.description} | opened.survey()]


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{redacted(source)}: {error.strerror}") from None


def _open(name: str, options: SourceOptions) -> Source:
    if name.startswith("file://"):
        name = unquote(urlsplit(name).path)
    if is_url(name):
        return open_url(name, options)
    path = expanded(name)
    if not name:
        raise InputError("the source's name is empty")
    if name.isdecimal() and not path.exists():
        return Webcam(v4l2.DEVICES / f"video{int(name)}", options)
    if path.is_char_device():
        return Webcam(path, options)
    if not path.exists():
        if device := named(name):
            return Webcam(device.path, options)
        raise InputError(f"{redacted(name)}: there is no such file, folder or camera")
    if _is_bag(path):
        from kinopsis.stream.sources.recorded import open_bag  # videos need none of its libraries

        return open_bag(path, options)
    if path.is_dir():
        return ImageFolder(path, options)
    if not path.is_file():
        raise InputError(f"{name}: it is not a file, a folder or a camera")
    if not path.stat().st_size:
        raise InputError(f"{name}: the file is empty")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFolder(path, options)
    return VideoFile(f"file:{path.absolute()}", name, options)


def _is_bag(path: Path) -> bool:
    if path.is_file():
        with path.open("rb") as file:
            return file.read(16).startswith(_BAG_MARKS)
    suffixes = {file.suffix.lower() for file in path.iterdir()} if path.is_dir() else set()
    return bool(suffixes & {".mcap", ".db3", ".zstd"}) and not suffixes & IMAGE_SUFFIXES
