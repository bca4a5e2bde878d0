import cv2
import numpy as np
import pytest


def _greys(folder, count):
    for index in range(count):
        cv2.imwrite(str(folder / f"{index:05}.png"), np.full((24, 32), index % 251, np.uint8))
    return folder


@pytest.fixture(scope="session")
def short_clip(tmp_path_factory):
    """Frames whose every pixel is their number."""
    return _greys(tmp_path_factory.mktemp("short"), 200)


@pytest.fixture(scope="session")
def long_clip(tmp_path_factory):
    return _greys(tmp_path_factory.mktemp("long"), 5000)
