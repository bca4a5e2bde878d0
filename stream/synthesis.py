"""Writes synthesised pictures, films and walks."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Image
from kinopsis.core.errors import InputError
from kinopsis.stream.files import replacing, write_whole
from kinopsis.stream.video_writer import VideoWriter

_WEBP_SIDE = 16383


def write_picture(path: Path, picture: Image, overwrite: bool) -> None:
    if path.suffix.lower() == ".webp" and max(picture.shape) > _WEBP_SIDE:
        raise InputError(f"{path}: WebP holds at most {_WEBP_SIDE} pixels a side; use .png")
    write_whole(path, cv2.imencode(path.suffix, picture)[1].tobytes(), overwrite)


def write_walk(
    path: Path, joints: tuple[str, ...], poses: Doubles, rate: float, overwrite: bool
) -> None:
    """Write (frames, coordinates) as a table that `read_joints` reads."""
    axes = "xyz"[: poses.shape[1] // len(joints)]
    header = ",".join(["time_s", *(f"{joint}_{axis}" for joint in joints for axis in axes)])
    rows = np.column_stack([np.arange(len(poses)) / rate, poses])
    with replacing(path, overwrite) as partial:
        formats = ["%.6f"] + ["%.6g"] * poses.shape[1]
        np.savetxt(partial, rows, formats, ",", header=header, comments="", encoding="utf-8")


def write_film(
    path: Path, frames: Iterator[Image], rate: float, seconds: float, overwrite: bool
) -> tuple[int, bool]:
    """Return the number of frames, and whether Ctrl-C ended them. The file is finished even so."""
    written, interrupted = 0, False
    try:
        with replacing(path, overwrite) as partial, VideoWriter(partial, rate) as writer:
            try:
                for frame in frames:
                    writer.write(frame)
                    written += 1
                    if written + 0.5 > seconds * rate:
                        break
            except KeyboardInterrupt:
                if not written:
                    raise
                interrupted = True
    except av.FFmpegError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return written, interrupted
