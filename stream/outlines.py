"""Reads back the outlines.csv of a run."""

import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError
from kinopsis.core.tracking.outline import NORMALS
from kinopsis.stream.text import read_text

LEAST_FRAMES, MOST_FRAMES = 30, 2000


@dataclass(frozen=True)
class OutlineTrack:
    outlines: Doubles  # (frames, NORMALS, 2)
    interval: float  # seconds


def read_outlines(path: Path) -> OutlineTrack:
    """The start of the longest track, at even times."""
    lines = read_text(path).splitlines()
    try:
        rows = list(csv.DictReader(lines, restval=""))
        ((longest, _),) = Counter(row["id"] for row in rows).most_common(1)
        rows = [row for row in rows if row["id"] == longest][:MOST_FRAMES]
        track = np.array([[row["time"], *row["points"].split()] for row in rows], float)
        times, points = track[:, 0], track[:, 1:].reshape(len(track), NORMALS * 2)
    except (csv.Error, KeyError, ValueError):
        raise InputError(
            f"{path}: it is not an outlines.csv as `--tracker outline` writes"
        ) from None
    if len(track) < LEAST_FRAMES or not np.isfinite(track).all() or np.diff(times).min() <= 0:
        raise InputError(f"{path}: it needs a track of {LEAST_FRAMES} frames, in order of time")
    even, interval = np.linspace(times[0], times[-1], len(times), retstep=True)
    outlines = np.column_stack([np.interp(even, times, column) for column in points.T])
    return OutlineTrack(outlines.reshape(-1, NORMALS, 2), float(interval))
