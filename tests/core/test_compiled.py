import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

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


def run_from(folder, **environment):
    folder.mkdir()
    (folder / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-c", "import program"]
    env = os.environ | environment
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.stdout == "[3. 3.] 1\n", done.stderr
    return done.stderr


def test_a_kernel_compiles_once_wherever_it_is_installed(tmp_path):
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run_from, tmp_path / n, XDG_CACHE_HOME=str(tmp_path)) for n in "ab"]
    assert sorted("Compiling" in run.result() for run in runs) == [False, True]


def test_a_kernel_is_kept_even_without_a_writable_home(tmp_path):
    environment = {"XDG_CACHE_HOME": os.devnull, "TMPDIR": str(tmp_path)}
    assert "Compiling" in run_from(tmp_path / "a", **environment)
    assert run_from(tmp_path / "b", **environment) == ""
    assert not list(tmp_path.glob("?/**/*.nb?"))
