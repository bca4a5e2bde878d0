"""Output files, which never replace what is there unasked."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kinopsis.core.errors import InputError


def expanded(name: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` would raise for a file called `~copy.mp4`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse now what `write_whole` would refuse after the work is done."""
    if path.is_dir():
        raise InputError(f"{path}: it is a folder; give the name of a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: it exists already; use --overwrite or another name")
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{path}: no file can be made in {folder}")


def check_not_input(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Even `--overwrite` must not destroy what the run reads."""
    read = set(map(os.path.realpath, inputs))
    for path in outputs:
        if os.path.realpath(path) in read:
            raise InputError(f"{path}: this run reads it, so it cannot replace it")


def write_whole(path: Path, data: bytes, overwrite: bool) -> None:
    with replacing(path, overwrite) as partial:
        partial.write_bytes(data)


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a name to write under. A failure leaves the earlier file, if any, as it was."""
    check_writable(path, overwrite)
    partial = path.with_name(f".{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def create_new(path: Path) -> BinaryIO:
    """A file that is written bit by bit."""
    try:
        return path.open("xb")
    except FileExistsError:
        raise InputError(f"{path}: it exists already; remove it or choose another name") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
