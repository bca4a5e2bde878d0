import os
import subprocess
import sys

PROGRAM = """
from typing import NamedTuple
import numpy as np
from kinopsis.core.arrays import Bytes2, Doubles1, Mutable
from kinopsis.core.compiled import kernel, subroutine

class Totals(NamedTuple):
    rows: Mutable[Doubles1]
    gain: float

@subroutine
def total(row):
    return row.sum()

@kernel
def add_rows(image: Bytes2, out: Totals) -> None:
    for y in range(len(image)):
        out.rows[y] += out.gain * total(image[y])

image, out = np.ones((2, 3), np.uint8), Totals(np.zeros(2), 0.5)
add_rows(image, out)
image.flags.writeable = False
add_rows(image, out)
print(out.rows, len(add_rows.signatures))
"""


def test_a_kernel_compiles_once_for_writable_and_read_only_arrays(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-c", "import program"]
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    first, second = (
        subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "[3. 3.] 1\n", first.stderr
    assert "Compiling" in first.stderr
    assert second.stderr == ""
