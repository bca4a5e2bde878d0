"""Labelled clips from files and folders, and training on them."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kinopsis.core.arrays import Image
from kinopsis.core.errors import InputError, blamed
from kinopsis.core.recognition.clips import Clip
from kinopsis.core.recognition.model import check_names
from kinopsis.core.recognition.recipe import Kind
from kinopsis.core.recognition.training import Score, train
from kinopsis.stream.folders import entries
from kinopsis.stream.joints import read_joints
from kinopsis.stream.models import save_model

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_NOTES = (".md", ".txt", ".json", ".xml", ".srt", ".yaml", ".yml", ".pdf", ".jpg", ".jpeg", ".png")


def open_clip(path: Path, kind: Kind, label: str = "") -> Clip:
    """A video, an image folder, a recording or a table of joints, as `<group>_<clip>.<ext>`."""
    group = (path.name if path.is_dir() else path.stem).partition("_")[0]
    tabular = path.suffix.lower() in TABLE_SUFFIXES
    if kind == "joints":
        if not tabular and path.exists():
            raise InputError(f"{path}: the model is for tables of joints (.csv), and this is none")
        table = read_joints(path)
        return Clip.of_joints(table.times, table.positions, table.names, label, group, str(path))
    if tabular and path.exists():
        raise InputError(f"{path}: it is a table, and a {kind} model of video needs video")
    from kinopsis.stream.sources.opening import open_source  # tables need no decoder

    def read() -> Iterator[tuple[float, Image]]:
        with open_source(path) as source:
            yield from ((frame.time, frame.image) for frame in source)

    if not path.exists():  # or it would be taken for a camera
        raise InputError(f"{path}: there is no such file")
    with open_source(path) as source:
        if source.live:
            raise InputError(f"{path}: it is a camera; use `kinopsis run --classify`")
        seconds = source.duration or (source.count or sum(1 for _ in source)) / source.rate
    return Clip(
        name=str(path),
        read=read,
        rate=source.rate,
        seconds=seconds,
        size=source.size,
        label=label,
        group=group,
    )


def open_folder(folder: Path, kind: Kind) -> tuple[list[Clip], Kind]:
    """The clips of `folder/<label>/`. The kind "gait" becomes "joints" if they are tables."""
    files = {each.name: entries(each) for each in entries(folder) if each.is_dir()}
    suffixes = [path.suffix.lower() for paths in files.values() for path in paths]
    if kind == "gait" and 2 * sum(each in TABLE_SUFFIXES for each in suffixes) > len(suffixes):
        kind = "joints"
    if len(files) < 2:
        found = f"only the class {next(iter(files))!r}" if files else "no class"
        raise InputError(f"{folder}: it has {found}; two or more are needed, as <label>/<clip>")
    clips = []
    for label, paths in files.items():
        with blamed(str(folder / label)):
            check_names((label,))
        notes = [path for path in paths if _is_note(path, kind, suffixes)]
        if len(notes) == len(paths):
            raise InputError(f"{folder / label}: the class has no clip")
        for path in notes:
            log.warning("%s: it is no clip, and is left out", path)
        clips += [open_clip(path, kind, label) for path in paths if path not in notes]
    return clips, kind


def train_clips(
    clips: Mapping[str, Sequence[Sequence[Image]]],
    rate: float,
    out: str | os.PathLike[str],
    seconds: float | None = None,
) -> Score:
    """Train a texture model on some lists of frames for each label, and save it as a new file."""
    opened = [
        Clip.of_images(images, rate, label, str(number))
        for label, several in clips.items()
        for number, images in enumerate(several)
    ]
    model, score = train(opened, "texture", seconds=seconds)
    save_model(model, out)
    return score


def _is_note(path: Path, kind: Kind, suffixes: list[str]) -> bool:
    suffix = path.suffix.lower()
    if kind == "joints" and suffix == ".txt":
        return ".csv" in suffixes or ".tsv" in suffixes
    return suffix in _NOTES
