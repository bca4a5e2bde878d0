"""Tells what kind of source a user has named, and opens it."""

import os
from pathlib import Path
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.stream.sources.base import Source
from kinopsis.stream.sources.folder import IMAGE_SUFFIXES, ImageFolder
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.video import VideoFile


def open_source(
    source: str | int | os.PathLike[str],
    start: float | None = None,
    end: float | None = None,
    **options: Any,
) -> Source:
    """Open a camera (number, name or device), a URL, a video, an image folder or a recording.

    `start` and `end` are seconds after its first frame; for the rest see `SourceOptions`.
    """
    name = str(source) if isinstance(source, int) else os.fspath(source)
    try:
        opened = _open(name, SourceOptions(start=start, end=end, **options))
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    opened.check_start()
    return opened


def _open(name: str, options: SourceOptions) -> Source:
    path = Path(name).expanduser()
    if not (name and path.exists()):
        raise InputError(f"{name}: there is no such file, folder or camera")
    if path.is_dir():
        return ImageFolder(path, options)
    if not path.is_file():
        raise InputError(f"{name}: it is not a file, a folder or a camera")
    if not path.stat().st_size:
        raise InputError(f"{name}: the file is empty")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFolder(path, options)
    return VideoFile(f"file:{path.absolute()}", name, options)
