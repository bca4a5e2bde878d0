"""A run's output folder. Earlier results are never overwritten unasked, nor mixed with new ones."""

import json
import os
import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.stream import results
from kinopsis.stream.bus.folder import check_name
from kinopsis.stream.files import check_not_input
from kinopsis.stream.messages.topics import camera_of
from kinopsis.stream.results.base import ResultWriter

SUMMARY, REPORT = "summary.json", "report.html"
RESTART_FOLDER = "after-restart-{}"

for _module in pkgutil.iter_modules(results.__path__, f"{results.__name__}."):
    import_module(_module.name)
WRITERS = ResultWriter.__subclasses__()


def check_folder(
    folder: Path, cameras: list[str], overwrite: bool, inputs: Iterable[Path] = ()
) -> None:
    """Raise `InputError` unless a run may write here. Touches nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest}: it is not a folder, so results cannot go in it")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest}: results cannot be written there")
    if not overwrite and (found := next(_results(folder, cameras), None)):
        raise InputError(
            f"{folder} already holds results ({found.relative_to(folder)}): "
            "choose another --out, or pass --overwrite"
        )
    check_not_input(_results(folder, cameras), inputs)


def clear_folder(folder: Path, cameras: list[str]) -> None:
    """Make the folder, and remove the files of an earlier run and nothing else."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in list(_results(folder, cameras)):
            path.unlink()
            if path.parent != folder:
                with suppress(OSError):
                    path.parent.rmdir()
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _results(folder: Path, cameras: list[str]) -> Iterator[Path]:
    names = [name for writer in WRITERS for name in writer.files]
    paths = [
        root / camera / name
        for root in (folder, *sorted(folder.glob(RESTART_FOLDER.format("*"))))
        for camera in sorted({"", *cameras, *_earlier_cameras(folder)})
        for name in names
    ]
    return filter(os.path.lexists, [*paths, folder / REPORT, folder / SUMMARY])


def _earlier_cameras(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        nodes = json.loads((folder / SUMMARY).read_bytes())["nodes"]
        return [camera_of(check_name(node, "node")) for node in nodes]
    return []
