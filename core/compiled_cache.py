"""Where compiled kernels are kept: in a folder named for their source, wherever it is installed."""

import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba

from kinopsis.core.errors import InputError

_CORE = Path(__file__).parent


@contextmanager
def caching(function: Callable[..., Any]) -> Iterator[None]:
    """Point numba at our cache. Of two processes, one compiles and the other waits to load."""
    lock = os.open(_folder(function.__code__.co_filename), os.O_RDONLY)
    users_choice = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{Locator.__name__}"
    try:
        with suppress(OSError):  # some network disks cannot lock a folder
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = users_choice
        os.close(lock)


class Locator:
    """What numba asks of a cache locator."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._py_file, self._line = file, function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_folder(self._py_file))

    def ensure_cache_path(self) -> None:
        """`_folder` has."""

    def get_source_stamp(self) -> None:
        """The folder's name is the stamp."""

    def get_disambiguator(self) -> str:
        return str(self._line)


@cache
def _folder(module: str) -> Path:
    name = f"{numba.__version__}-{_source_hash(Path(module))}"
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kinopsis"
    with suppress(OSError):
        (home / name).mkdir(parents=True, exist_ok=True)
        return home / name
    # A container may have no home. numba unpickles its cache, so nobody else may write there.
    spare = Path(tempfile.gettempdir(), f"kinopsis-cache-{os.getuid()}")
    spare.mkdir(mode=0o700, exist_ok=True)
    if spare.lstat().st_uid != os.getuid() or spare.lstat().st_mode & 0o077:
        raise InputError(f"{home} is read-only and {spare} is not private: set XDG_CACHE_HOME")
    (spare / name).mkdir(exist_ok=True)
    return spare / name


def _source_hash(module: Path) -> str:
    """Hash a module with all of `core` that it imports: numba misses edits to other files."""
    sources: dict[Path, str] = {}
    pending = [module]
    while pending:
        path = pending.pop()
        if path not in sources:
            sources[path] = path.read_text(encoding="utf-8")
            for name in re.findall(r"^(?:from|import) kinopsis\.core\b(\S*)", sources[path], re.M):
                target = _CORE.joinpath(*name.split("."))
                pending += target.glob("*.py") if target.is_dir() else [target.with_suffix(".py")]
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:16]
