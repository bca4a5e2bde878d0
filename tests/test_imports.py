"""Imports point one way, and the light entry points stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = "core", "stream", "nodes", "launch"


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_no_layer_imports_a_higher_one(layer):
    barred = [f"kinopsis.{higher}." for higher in LAYERS[LAYERS.index(layer) + 1 :]]
    barred += ["av.", "socket.", "time.", "zmq."] if layer == "core" else []
    paths = list((ROOT / layer).rglob("*.py"))
    found = [
        (p, name) for p in paths for name in imported(p) if f"{name}.".startswith(tuple(barred))
    ]
    assert paths
    assert not found


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from kinopsis.launch.cli import build_app; build_app()", "numpy cv2 numba av pydantic"),
        ("from kinopsis.stream import Publisher, subscribe; subscribe('pose').close()", "av numba"),
        ("from kinopsis.core import Odometry, Tracker", "av zmq"),
    ],
)
def test_entry_points_load_only_what_they_need(code, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    )
    assert not set(absent.split()) & set(loaded.decode().split())
