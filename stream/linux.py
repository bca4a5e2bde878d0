"""The calls that only Linux has. A port to another system replaces this module."""

import ctypes
import fcntl
import os
import struct
from pathlib import Path

SHARED, EXCLUSIVE, UNLOCKED = fcntl.F_RDLCK, fcntl.F_WRLCK, fcntl.F_UNLCK

_FLOCK = struct.Struct("hhqqi4x")
_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def anonymous_memory(size: int) -> int:
    """A file with no name to leak, outside /dev/shm's quota. Pages count once they are written."""
    descriptor = os.memfd_create("kinopsis")
    os.ftruncate(descriptor, size)
    return descriptor


def reopen(descriptor: int) -> int:
    """Open the same file read-only, with locks of its own."""
    return os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)


def lock_byte(descriptor: int, position: int, kind: int) -> bool:
    """Try to set a lock that belongs to this open file, and that ends when its holder dies."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(kind, os.SEEK_SET, position, 1, 0))
    except (BlockingIOError, PermissionError):
        return False
    return True


def reuse_large_blocks() -> None:
    """Have malloc keep some freed frames: fresh pages cost 4 ms for each 1080p one."""
    library = ctypes.CDLL(None)
    library.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    library.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def write_back(descriptor: int) -> None:
    """Begin writing a file's pages to its disk, without waiting, and free those that are there."""
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def signal_on_parents_death(number: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


def name_process(name: str) -> None:
    """Set the name that `top` and `ps -e` show."""
    ctypes.CDLL(None).prctl(_PR_SET_NAME, name.encode())


def scheduler_state(pid: int) -> str:
    """R running, D on a disk, S asleep, T stopped by a signal."""
    return chr(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][0])
