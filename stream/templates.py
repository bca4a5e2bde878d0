"""A folder of named templates: `ann.jpg`, or `ann/` with several pictures."""

import logging
import os
from pathlib import Path

from kinopsis.core.arrays import Image
from kinopsis.core.errors import InputError
from kinopsis.core.tracking.gallery import MAX_TEMPLATES, Gallery
from kinopsis.stream.files import expanded
from kinopsis.stream.folders import entries
from kinopsis.stream.sources.folder import IMAGE_SUFFIXES
from kinopsis.stream.sources.opening import open_source

log = logging.getLogger(__name__)


def load_gallery(folder: str | os.PathLike[str]) -> Gallery:
    files: dict[str, list[Path]] = {}
    for entry in entries(expanded(folder)):
        name, held = (entry.name, entries(entry)) if entry.is_dir() else (entry.stem, [entry])
        for path in held:
            if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
                files.setdefault(name, []).append(path)
            else:
                log.warning("%s: it is no JPEG, PNG or other known picture, and is left out", path)
    if not 0 < (count := sum(map(len, files.values()))) <= MAX_TEMPLATES:
        raise InputError(
            f"{folder}: it has {count} pictures; give 1 to {MAX_TEMPLATES}, as NAME.jpg"
        )
    return Gallery({name: map(_picture, paths) for name, paths in files.items()})


def _picture(path: Path) -> Image:
    with open_source(path) as source:
        return next(iter(source)).image
