"""The private folder where a pipeline's sockets live, and the locks that guard their names."""

import fcntl
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinopsis.core.errors import InputError

_MAX_SOCKET_PATH = 107
_WORD = r"[\w][\w-]*"


def check_name(name: str, what: str) -> str:
    """Topics, nodes and readers are a word, or `camera/word`."""
    if not re.fullmatch(rf"({_WORD}/)?{_WORD}(@{_WORD})?", name):
        raise InputError(f"{name!r} cannot name a {what}: use letters, digits, - and _")
    return name


class BusFolder:
    """Files are `<stem>.sock`, `<stem>.pixels` and `<stem>.lock`, whose holder owns the others."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w. -]*", name):
            raise InputError(f"{name!r} cannot name a pipeline: use letters, digits, - and _")
        self.name = name
        self.path = _private_root() / name

    def file(self, stem: str, suffix: str) -> Path:
        path = self.path / f"{stem.replace('/', '+')}.{suffix}"
        if suffix != "lock" and len(os.fsencode(path)) > _MAX_SOCKET_PATH:
            raise InputError(f"{path} is too long for a socket: shorten the name or KINOPSIS_BUS")
        return path

    def address(self, stem: str) -> str:
        return f"ipc://{self.file(stem, 'sock')}"

    def claim(self, stem: str, refusal: str) -> "Claim":
        """Own a stem until `release` or death. A second bind would silently steal the socket."""
        with self._guard():
            self.path.mkdir(mode=0o700, exist_ok=True)
            descriptor = _try_lock(self.file(stem, "lock"))
            if descriptor is None:
                raise InputError(refusal)
            self.file(stem, "pixels").unlink(missing_ok=True)
        return Claim(self, descriptor)

    def claimed(self) -> list[str]:
        """Clear away what has no living owner, and list the stems that have one."""
        stems = []
        with self._guard():
            for lock in sorted(self.path.glob("*.lock")):
                if (descriptor := _try_lock(lock)) is None:
                    stems.append(lock.stem.replace("+", "/"))
                    continue
                for suffix in (".sock", ".pixels", ".lock"):
                    lock.with_suffix(suffix).unlink(missing_ok=True)
                os.close(descriptor)
            with suppress(OSError):
                self.path.rmdir()
        return stems

    @contextmanager
    def _guard(self) -> Iterator[None]:
        descriptor = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


class Claim:
    def __init__(self, folder: BusFolder, descriptor: int) -> None:
        self._folder = folder
        self.descriptor = descriptor

    def release(self) -> None:
        """Give up the stem and remove its files."""
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)  # closing would leave it to forked children
        os.close(self.descriptor)
        self._folder.claimed()


def _try_lock(path: Path) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _private_root() -> Path:
    # Not TMPDIR or XDG_RUNTIME_DIR: they differ between a service and a shell of one user.
    root = Path(os.environ.get("KINOPSIS_BUS") or "/tmp").absolute() / f"kinopsis-{os.getuid()}"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {root}: {error.strerror}; set KINOPSIS_BUS") from error
    found = root.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise InputError(f"{root} must be a folder that only you can open; or set KINOPSIS_BUS")
    return root
