"""Tables of joint positions: a time column, and x, y and perhaps z for each joint."""

import csv
import math
import re
from array import array
from collections import defaultdict
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.skeletons import words_of
from kinopsis.stream.text import read_text, unix_time

_HEADER_LINES = 50  # titles and comments may come first
_LONGEST_LINE = 100_000
_TIME_WORDS = {"t", "time", "timestamp", "stamp", "elapsed"}
_UNITS = {  # in seconds
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-9),
}
_MISSING = re.compile(r"(?i)-{0,2}|\?|na|#?n/a|null|none|#[a-z/0]+[!?]")  # last: as #DIV/0!
_PLAIN = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}", "--", " '\N{RIGHT SINGLE QUOTATION MARK}\xa0\u202f"
)
_NEXT_ROW = "\n\0\n"  # no text file holds it
_RESTART = 1.0  # seconds by which a clock may run back before the file is refused


@dataclass(frozen=True)
class JointTable:
    names: tuple[str, ...]
    times: Doubles  # seconds, in order
    positions: Doubles  # (times, joints, 2 or 3), NaN where a joint was not seen


def read_joints(path: Path) -> JointTable:
    lines = read_text(path).split("\n")
    try:
        return _parse(lines)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _parse(lines: list[str]) -> JointTable:
    if max(map(len, lines)) > _LONGEST_LINE:
        raise InputError(f"a line is longer than the limit of {_LONGEST_LINE:,} characters")
    start, separator, header = _find_header(lines)
    joints, clock = _joint_columns(header), _time_column(header)
    columns = [clock, *(column for axes in joints.values() for column in axes)]
    needed, used = max(columns) + 1, itemgetter(*columns)

    numbers: list[int] = []
    rows: list[str] = []  # each with a line for every cell
    for number, line in enumerate(lines[start + 1 :], start + 2):
        row = _cells(line, separator)
        filled = list(filter(None, row))
        if len(filled) < 2 or _is_note(filled[0]) or row == header:
            continue  # a gap, a note, or the header once more
        if len(row) < needed or any(row[len(header) :]):
            raise InputError(f"line {number} has {len(row)} values, and the header {len(header)}")
        if not rows and row[clock].strip("()[]").lower() in _UNITS:  # a row of units
            header[clock] += f" {row[clock]}"
            continue
        numbers.append(number)
        row[clock] = _plain_time(row[clock])
        rows.append("\n".join(used(row)))
    if not rows:
        raise InputError("it is too short: no row follows the header")

    values = _numbers(rows, numbers, [header[column] for column in columns])
    if (untimed := np.flatnonzero(~np.isfinite(values[:, 0]))).size:
        raise InputError(f"line {numbers[untimed[0]]} has no time")
    if values[-1, 0] < values[0, 0] and (np.diff(values[:, 0]) <= 0).all():
        values, numbers = values[::-1], numbers[::-1]
    times = _seconds(values[:, 0], header[clock])
    if (back := np.flatnonzero(np.diff(times) < -_RESTART)).size:
        raise InputError(
            f"the time runs back at line {numbers[back[0] + 1]}: sort or split the file"
        )
    order = np.argsort(times, kind="stable")
    positions = values[order, 1:].reshape(len(order), len(joints), -1)
    # Some pose estimators write zeros for what they did not see. A root joint is always zero.
    zero = (positions == 0).all(axis=2)
    positions[zero & ~zero.all(axis=0)] = math.nan
    seen = np.flatnonzero(np.isfinite(positions).all(axis=2).any(axis=0))
    if len(seen) < 2:
        raise InputError("fewer than two joints have a position in any row")
    names = list(joints)
    return JointTable(tuple(names[n] for n in seen), times[order] - times.min(), positions[:, seen])


def _is_note(cell: str) -> bool:
    return cell.startswith("#") and not _MISSING.fullmatch(cell)


def _plain_time(cell: str) -> str:
    """Seconds for `1:02.5`, `0:01:02.5` or an ISO date and time; anything else as it is."""
    if ":" not in cell:
        return cell
    try:
        if "-" in cell:
            return f"{unix_time(cell):.6f}"
        parts = cell.replace(",", ".").split(":")[:-4:-1]
        return f"{sum(float(part) * 60**place for place, part in enumerate(parts)):.6f}"
    except ValueError:
        return cell


def _cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    return list(map(str.strip, row))


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for place, line in enumerate(lines[:_HEADER_LINES]):
        for separator in ",;\t| ":
            header = _cells(line.lstrip("#"), separator)
            if sum(_coordinate(name) is not None for name in header) >= 4:
                return place, separator, header
    raise InputError(
        "no header names a time and two joints or more, as t_ms,hip_x,hip_y,knee_x,..."
    )


def _coordinate(name: str) -> tuple[str, str] | None:
    """The joint and axis of `l_knee_x`, `LeftKnee.X`, `x12` or `Left knee X (mm)`."""
    words = words_of(re.sub(r"[(\[].*|[ _](mm|cm|m|px)$", "", name))
    for end in (-1, 0):
        if len(words) > 1 and words[end] in ("x", "y", "z"):
            axis = words.pop(end)
            return "_".join(words), axis
    return None


def _joint_columns(header: list[str]) -> dict[str, list[int]]:
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(header):
        if coordinate := _coordinate(name):
            joint, axis = coordinate
            if found[joint].setdefault(axis, column) != column:
                raise InputError(f"the column {name!r} comes twice")
    axes = sorted({axis for each in found.values() for axis in each})
    for joint, each in found.items():
        if missing := [axis for axis in (axes if len(axes) > 1 else "xy") if axis not in each]:
            raise InputError(f"the joint {joint} has no {missing[0]} column")
    return {joint: [each[axis] for axis in axes] for joint, each in found.items()}


def _time_column(header: list[str]) -> int:
    for column, name in enumerate(header):
        words = set(words_of(name))
        if words and not _coordinate(name) and (words & _TIME_WORDS or words <= set(_UNITS)):
            return column
    raise InputError("there is no time column: add one called t_ms or time_s")


def _seconds(times: Doubles, name: str) -> Doubles:
    """Only one unit gives a rate that a camera could have, so that it need not be named."""
    steps = np.diff(np.unique(times))
    step = float(np.median(steps)) if len(steps) else 0.1
    named = [_UNITS[word] for word in words_of(name) if word in _UNITS]
    for unit in named or (1.0, 1e-3, 1e-6, 1e-9):
        if (0.001 if named else 0.002) <= step * unit <= 0.5:
            return np.asarray((times - times[0]) * unit)
    raise InputError(
        f"the times in {name!r} are {step:g} apart, which is not 2 to 1000 rows a second:"
        " name their unit, as in t_ms or time_s"
    )


def _numbers(rows: list[str], line_numbers: list[int], names: list[str]) -> Doubles:
    text = _NEXT_ROW.join(rows).translate(_PLAIN)
    text = re.sub(r"(?m)^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", text)  # as accountants write
    for mark, other in (",.", ".,"):
        if _groups_thousands(text, mark, other):
            text = text.replace(mark, "")
    values = array("d")
    for row, cells in enumerate(text.replace(",", ".").split(_NEXT_ROW)):
        for column, cell in enumerate(cells.split("\n")):
            try:
                values.append(float(cell))
            except ValueError:
                if not _MISSING.fullmatch(cell):
                    where = f"line {line_numbers[row]}, column {names[column]}"
                    typed = rows[row].split("\n")[column]
                    raise InputError(f"{where}: {typed[:40]!r} is not a number") from None
                values.append(math.nan)
    return np.array(values).reshape(len(rows), -1)


def _groups_thousands(text: str, mark: str, other: str) -> bool:
    """Whether 1,493 is 1493: it is if all such cells fit, and stand among the likes of 874."""
    if mark not in text:
        return False
    decimals = rf"(?:[{other}]\d*)?$"
    grouped = re.sub(rf"(?m)^[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+{decimals}", "", text)
    if mark in grouped or re.search(r"(?m)^[-+]?\d{4}", text):
        return False
    return other in text or bool(re.search(r"(?m)^[-+]?\d{3}$", text))
