"""Asks Linux which cameras there are and what they offer. Layouts are from linux/videodev2.h."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

DEVICES = Path("/dev")

# Each request: its number, and the layout of its structure.
QUERYCAP = 0x80685600, struct.Struct("16s32s32s6I")
ENUM_FMT = 0xC0405602, struct.Struct("3I32s5I")
ENUM_FRAMESIZES = 0xC02C564A, struct.Struct("11I")
ENUM_FRAMEINTERVALS = 0xC034564B, struct.Struct("13I")

_VIDEO_CAPTURE = 1  # both the capability and the buffer type
_DEVICE_CAPS = 0x80000000
_DISCRETE = 1

# FFmpeg's names for the formats that we take, the cheapest to decode first.
FORMATS = {
    b"YUYV": "yuyv422",
    b"UYVY": "uyvy422",
    b"NV12": "nv12",
    b"YU12": "yuv420p",
    b"BGR3": "bgr24",
    b"RGB3": "rgb24",
    b"MJPG": "mjpeg",
    b"JPEG": "mjpeg",
    b"H264": "h264",
    b"GREY": "gray",
    b"Y16 ": "gray16le",
}


@dataclass(frozen=True)
class Mode:
    format: str
    size: tuple[int, int]
    rate: float  # 0 if the driver does not say


@dataclass(frozen=True)
class Device:
    path: Path
    name: str
    port: str  # stays the same when the camera is plugged in again


def devices() -> list[Device]:
    """The cameras that this user may open. A camera's second node, for metadata, is left out."""
    found = []
    for path in sorted(DEVICES.glob("video[0-9]*"), key=lambda path: (len(path.name), path.name)):
        try:
            found.append(device(path))
        except OSError:
            continue
    return found


def device(path: Path) -> Device:
    _, name, port, _, of_camera, of_node, *_ = _ask(path, QUERYCAP)
    if not (of_node if of_camera & _DEVICE_CAPS else of_camera) & _VIDEO_CAPTURE:
        raise OSError(errno.ENODEV, "this device gives no video; see `kinopsis cameras`")
    name, port = (text.partition(b"\0")[0].decode(errors="replace") for text in (name, port))
    return Device(path, name.strip(), port)


def modes(path: Path, size: tuple[int, int], rate: float) -> list[Mode]:
    """What a camera offers. Where that is a range, the nearest to this size and rate."""
    found = []
    for _, _, _, _, code, *_ in _listed(path, ENUM_FMT, _VIDEO_CAPTURE):
        if name := FORMATS.get(code.to_bytes(4, "little")):
            for offered in _sizes(path, code, size):
                found += [Mode(name, offered, r) for r in _rates(path, code, offered, rate) or [0]]
    return found


def _sizes(path: Path, code: int, wanted: tuple[int, int]) -> Iterator[tuple[int, int]]:
    for _, _, kind, *values in _listed(path, ENUM_FRAMESIZES, code):
        if kind == _DISCRETE:
            yield values[0], values[1]
        else:
            yield _nearest(wanted[0], *values[:3]), _nearest(wanted[1], *values[3:6])


def _nearest(wanted: int, low: int, high: int, step: int) -> int:
    return low + (min(max(wanted, low), high) - low) // max(step, 1) * max(step, 1)


def _rates(path: Path, code: int, size: tuple[int, int], wanted: float) -> list[float]:
    rates = []
    for _, _, _, _, kind, *periods in _listed(path, ENUM_FRAMEINTERVALS, code, *size):
        fastest, slowest = periods[1] / max(periods[0], 1), periods[3] / max(periods[2], 1)
        rates.append(fastest if kind == _DISCRETE else min(max(wanted, slowest), fastest))
    return rates


def _listed(path: Path, request: tuple[int, struct.Struct], *fields: int) -> Iterator[Any]:
    """The answers for index 0, 1, 2... until the driver has no more."""
    for index in count():
        try:
            yield _ask(path, request, index, *fields)
        except OSError as error:
            if error.errno in (errno.EINVAL, errno.ENOTTY):
                return
            raise


def _ask(path: Path, request: tuple[int, struct.Struct], *fields: int) -> tuple[Any, ...]:
    number, layout = request
    question = struct.pack(f"{len(fields)}I", *fields).ljust(layout.size, b"\0")
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    try:
        return layout.unpack(fcntl.ioctl(descriptor, number, question))
    finally:
        os.close(descriptor)
