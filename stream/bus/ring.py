"""Frames in shared memory.

The ring is a page of sequence numbers and then equal slots. A reader leases a slot with a shared
lock on one byte, and checks that the slot still holds the frame that it was told of. The writer
reuses only slots that it can lock without waiting. The kernel frees a dead reader's leases.
"""

import math
import mmap
import os
import socket
import struct
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np

from kinopsis.core.arrays import MAX_PIXELS, Image
from kinopsis.core.errors import InputError
from kinopsis.stream import linux

MAX_LEASES = 2

_PAGE = mmap.PAGESIZE
_KEEP_SECONDS = 0.25  # how late a reader may come for a frame
_KEEP_BYTES = 192 << 20
_SPARE_SLOTS = 32  # for leases; a slot takes no memory until it is first needed
_SENDER = struct.Struct("<q")


def _stride(shape: tuple[int, ...]) -> int:
    if len(shape) < 2 or shape[2:] not in ((), (3,)) or min(shape) < 1:
        raise InputError(f"a frame must be (height, width) or (height, width, 3), not {shape}")
    if shape[0] * shape[1] > MAX_PIXELS:
        raise InputError(f"a {shape[1]}x{shape[0]} frame is past the limit of 8K")
    return -(-math.prod(shape) // _PAGE) * _PAGE


class RingWriter:
    """Owns the memory, and hands its descriptor to whoever connects to `path`."""

    def __init__(self, path: Path, sender: int, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._stride = _stride(shape)
        self.depth = min(max(_KEEP_BYTES // self._stride, 6), 64)  # frames kept, at most
        self._slots = self.depth + _SPARE_SLOTS
        size = _PAGE + self._slots * self._stride
        self._descriptor = linux.anonymous_memory(size)
        self._memory = mmap.mmap(self._descriptor, size)
        self._sequences = memoryview(self._memory)[:_PAGE].cast("q")
        self._filled: dict[int, float] = {}  # when each slot was last taken, oldest first
        self._lines: list[socket.socket] = []  # to the readers that have not hung up
        self._announced = b""
        self._announcing = threading.Lock()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(path))
        self._listener.listen()
        self._server = threading.Thread(target=self._serve, args=(sender,), daemon=True)
        self._server.start()

    def reserve(self, needed_from: int) -> tuple[int, Image] | None:
        """A slot to fill, sparing frames from a sequence number on. None if all are leased."""
        now = time.monotonic()
        stale = now - _KEEP_SECONDS if len(self._filled) < self.depth else now
        for slot, filled in self._filled.items():
            wanted = self._sequences[slot] >= needed_from
            if filled <= stale and not wanted and self._invalidate(slot):
                del self._filled[slot]
                break
        else:
            slot = len(self._filled)
            if slot == self._slots:
                return None
        self._filled[slot] = now
        return slot, np.ndarray(self.shape, np.uint8, self._memory, _PAGE + slot * self._stride)

    def commit(self, slot: int, sequence: int) -> None:
        self._sequences[slot] = sequence

    def announce(self, envelope: bytes) -> None:
        with self._announcing:
            self._announced = envelope
            self._lines = [line for line in self._lines if _tell(line, envelope)]

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._server.join()
        self._listener.close()
        for line in self._lines:
            _hang_up(line)
        os.close(self._descriptor)

    def _invalidate(self, slot: int) -> bool:
        if not linux.lock_byte(self._descriptor, slot, linux.EXCLUSIVE):
            return False
        self._sequences[slot] = 0
        return linux.lock_byte(self._descriptor, slot, linux.UNLOCKED)

    def _serve(self, sender: int) -> None:
        while True:
            try:
                line = self._listener.accept()[0]
                with self._announcing:  # so that the reader misses nothing as it changes over
                    self._lines.append(line)
                    line.setblocking(False)
                    socket.send_fds(line, [_SENDER.pack(sender)], [self._descriptor])
                    if self._announced:
                        _tell(line, self._announced)
            except ConnectionError:
                continue
            except OSError:
                return


def _tell(line: socket.socket, envelope: bytes) -> bool:
    """False, and hang up, if the reader has gone or is hundreds of frames behind."""
    try:
        line.send(envelope, socket.MSG_NOSIGNAL)
    except OSError:
        _hang_up(line)
        return False
    return True


def _hang_up(line: socket.socket) -> None:
    with line, suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)  # closing alone would leave it to forked children


def _dial(path: Path, timeout: float) -> tuple[socket.socket, int, int]:
    """A line to the writer, its sender's number, and the descriptor of its memory."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        line.settimeout(timeout)
        line.connect(str(path))
        greeting, descriptors, _, _ = socket.recv_fds(line, _SENDER.size, 1)
        if not descriptors:
            raise ConnectionResetError
        line.settimeout(None)
        return line.dup(), _SENDER.unpack(greeting)[0], descriptors[0]


class RingReader:
    """Raises `OSError` if the writer has gone. Lives for as long as any of its views."""

    def __init__(self, path: Path, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self.line, self.sender, shared = _dial(path, timeout)
        self._descriptor = linux.reopen(shared)
        os.close(shared)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._memory = mmap.mmap(self._descriptor, 0, prot=mmap.PROT_READ)
        self._sequences = memoryview(self._memory)[:_PAGE].cast("q")
        self._leases: set[int] = set()
        self._shape: tuple[int, ...] = ()
        self._stride = 0
        self._pid = os.getpid()

    def redial(self) -> None:
        """Get a new line, which first repeats the newest announcement."""
        self.line.close()
        self.line, sender, shared = _dial(self._path, self._timeout)
        os.close(shared)
        if sender != self.sender:
            self.line.close()
            raise ConnectionResetError

    def take(self, slot: int, sequence: int, shape: tuple[int, ...]) -> Image | None:
        """Read-only pixels that never change: a view, or a copy. None if they are gone."""
        if shape != self._shape or not self._stride:
            self._shape, self._stride = shape, _stride(shape)
        slots = min(len(self._sequences), (len(self._memory) - _PAGE) // self._stride)
        if not 0 <= slot < slots:
            raise InputError(f"malformed message: the ring has no slot {slot}")
        if slot in self._leases or not linux.lock_byte(self._descriptor, slot, linux.SHARED):
            return None
        self._leases.add(slot)
        view: Image = np.ndarray(shape, np.uint8, self._memory, _PAGE + slot * self._stride)
        weakref.finalize(view, self._release, slot).atexit = False  # crops keep `view` alive
        if self._sequences[slot] != sequence:
            return None
        if len(self._leases) > MAX_LEASES:
            view = view.copy()
            view.flags.writeable = False
        return view

    def _release(self, slot: int) -> None:
        if os.getpid() == self._pid:  # a forked child shares the lock
            linux.lock_byte(self._descriptor, slot, linux.UNLOCKED)
        self._leases.discard(slot)
