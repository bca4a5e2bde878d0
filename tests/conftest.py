import gc
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell's background jobs ignore Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of research footage and sample inputs, which the project does not ship."""
    folder = Path(os.environ.get("KINOPSIS_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("needs the research footage; set KINOPSIS_SHARED")
    return folder


@pytest.fixture(autouse=True)
def bus(monkeypatch):
    """A bus root of the test's own, which it must leave empty."""
    root = Path(tempfile.mkdtemp(dir="/tmp"))
    monkeypatch.setenv("KINOPSIS_BUS", str(root))
    yield root
    if any(root.glob("*/*/*")):
        gc.collect()  # subscriptions close when they are dropped
    left = [path.name for path in root.glob("*/*/*")]
    shutil.rmtree(root)
    assert not left
