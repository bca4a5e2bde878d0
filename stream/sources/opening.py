"""Tells what kind of source a user has named, and opens it."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from kinopsis.core.errors import InputError
from kinopsis.stream.sources import v4l2
from kinopsis.stream.sources.base import Source
from kinopsis.stream.sources.folder import IMAGE_SUFFIXES, ImageFolder
from kinopsis.stream.sources.network import open_url
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.urls import is_url, redacted
from kinopsis.stream.sources.video import VideoFile
from kinopsis.stream.sources.webcam import Webcam, named

_BAG_MARKS = (b"\x89MCAP", b"#ROSBAG", b"SQLite format 3")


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
    try:
        opened = _open(os.fspath(source), chosen)
    except OSError as error:
        raise InputError(f"{redacted(os.fspath(source))}: {error.strerror}") from None
    opened.check_start()
    return opened


def _open(name: str, options: SourceOptions) -> Source:
    if name.startswith("file://"):
        name = unquote(urlsplit(name).path)
    if is_url(name):
        return open_url(name, options)
    path = Path(name).expanduser()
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
    if path.is_dir() and _is_bag_folder(path):
        return _open_bag(path, options)
    if path.is_dir():
        return ImageFolder(path, options)
    if not path.is_file():
        raise InputError(f"{name}: it is not a file, a folder or a camera")
    if not path.stat().st_size:
        raise InputError(f"{name}: the file is empty")
    with path.open("rb") as file:
        if file.read(16).startswith(_BAG_MARKS):
            return _open_bag(path, options)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFolder(path, options)
    return VideoFile(f"file:{path.absolute()}", name, options)


def _is_bag_folder(path: Path) -> bool:
    suffixes = {file.suffix.lower() for file in path.iterdir()}
    return bool(suffixes & {".mcap", ".db3", ".zstd"}) and not suffixes & IMAGE_SUFFIXES


def _open_bag(path: Path, options: SourceOptions) -> Source:
    from kinopsis.stream.sources.recorded import open_bag  # videos need none of its libraries

    return open_bag(path, options)
