import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of research footage and sample inputs, which the project does not ship."""
    folder = Path(os.environ.get("KINOPSIS_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("needs the research footage; set KINOPSIS_SHARED")
    return folder
