from contextlib import suppress

import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.stream.joints import read_joints
from support.recognition import TIMES, joint_rows, write_rows

HEADER, *ROWS = joint_rows()
TRUTH = np.array(ROWS, float)[:, 1:].reshape(len(ROWS), -1, 3)


def cells(change):
    return [HEADER, *([change(int(cell)) for cell in row] for row in ROWS)]


def names(change, clock="t_ms"):
    return [[clock, *(change(*name.rsplit("_", 1)) for name in HEADER[1:])], *ROWS]


def clocked(form):
    return [["time", *HEADER[1:]], *([form.format(int(t) / 1000), *r] for t, *r in ROWS)]


VARIANTS = {
    "plain": ([HEADER, *ROWS], ","),
    "tabs": ([HEADER, *ROWS], "\t"),
    "spaces": ([HEADER, *ROWS], "  "),
    "titles and gaps": ([["\ufeffsep=;"], ["Walk 1", ""], [], HEADER, *ROWS, ["", ""]], ";"),
    "decimal commas": (cells(lambda n: f"{n},000"), ";"),
    "thousands": (cells(lambda n: f'"{n:,}"'), ","),
    "German thousands": (cells(lambda n: f"{n:,}".replace(",", ".") + ",0"), ";"),
    "minus signs": (cells(lambda n: str(n).replace("-", "\N{MINUS SIGN}")), ", "),
    "words": (names(lambda j, a: f"{j.replace('_', ' ').title()} {a.upper()} (mm)", "Time"), ","),
    "axis first": (names(lambda joint, axis: f"{axis}.{joint}", "Timestamp [ms]"), ","),
    "seconds": ([["time", *HEADER[1:]], *([str(int(t) / 1000), *r] for t, *r in ROWS)], ","),
    "other columns": ([["frame", *HEADER, "note"], *(["1", *row, "ok"] for row in ROWS)], ","),
    "a row of units": ([["time", *HEADER[1:]], ["[ms]", *["mm"] * 36], *ROWS], ","),
    "brackets": (cells(lambda n: f"({-n})" if n < 0 else str(n)), ","),
    "stopwatch": (clocked("59:{:06.3f}"), ","),
    "dates": (clocked("2027-01-04 23:59:{:06.3f}"), ","),
    "newest first": ([HEADER, *ROWS[::-1]], ","),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_tables_as_people_save_them(variant, tmp_path):
    table = read_joints(write_rows(tmp_path / "a.csv", *VARIANTS[variant]))
    assert table.names[:3] == ("head", "neck", "left_hip")
    np.testing.assert_allclose(table.times, TIMES, atol=1e-6)
    np.testing.assert_array_equal(table.positions, TRUTH)


def test_empty_cells_are_unseen_joints(tmp_path):
    rows = [HEADER, ["0", "", "#DIV/0!", "#N/A", "0", "0", "0", *ROWS[0][7:]], *ROWS[1:]]
    assert np.isnan(read_joints(write_rows(tmp_path / "a.csv", rows)).positions).sum() == 6


def test_a_joint_that_is_never_seen_is_left_out(tmp_path):
    rows = [HEADER, *([row[0], "", *row[2:]] for row in ROWS)]
    assert read_joints(write_rows(tmp_path / "a.csv", rows)).names[0] == "neck"


def test_a_damaged_table_is_read_or_refused(tmp_path):
    path, random = tmp_path / "a.csv", np.random.default_rng(0)
    litter = [",", ";", "\n", '"', "#", ":", "-", "e99", "e999", "nan", "(", ".", "x", "9" * 30]
    text = write_rows(path, [row[:7] for row in (HEADER, *ROWS[:12])]).read_text()
    for _ in range(400):
        start = random.integers(len(text))
        path.write_text(text[:start] + random.choice(litter) + text[start + random.integers(9) :])
        with suppress(InputError):
            table = read_joints(path)
            assert table.positions.shape[:2] == (len(table.times), len(table.names))
            assert (np.diff(table.times) >= 0).all()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS, "no header"),
        ([HEADER], "too short"),
        ([row[1:] for row in (HEADER, *ROWS)], "no time column"),
        ([row[:-1] for row in (HEADER, *ROWS)], "right_wrist has no z"),
        ([HEADER, ROWS[0], ROWS[1][:9]], "line 3 has 9 values"),
        ([HEADER, ["0", "left", *ROWS[0][2:]]], "line 2, column head_x: 'left'"),
        ([HEADER, ["#VALUE!", *ROWS[0][1:]]], "line 2 has no time"),
        ([HEADER * 999], "longer than the limit"),
        ([HEADER, *ROWS, *ROWS], "runs back at line 77"),
        ([["time", *HEADER[1:]], *([str(n), *r[1:]] for n, r in enumerate(ROWS))], "their unit"),
    ],
)
def test_bad_tables_name_the_cause(rows, cause, tmp_path):
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read_joints(write_rows(tmp_path / "a.csv", rows))
