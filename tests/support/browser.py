"""The view, in a real Chromium."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = "gpu", "quic", "background-networking", "component-update", "sync"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = [f"--disable-{flag}" for flag in _FLAGS]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def link_of(process):
    said = []
    for line in process.stderr:
        if found := re.search(r"http://\S+", line):
            return found.group()
        said.append(line)
    raise AssertionError(f"no link was printed: {said}")


def drag(page, canvas, box, size):
    """Drag over a box given in the pixels of a frame of this size."""
    (x, y, w, h), area = box, canvas.bounding_box()
    zoom = min(area["width"] / size[0], area["height"] / size[1])
    left = area["x"] + (area["width"] - zoom * size[0]) / 2
    top = area["y"] + (area["height"] - zoom * size[1]) / 2
    page.mouse.move(left + zoom * x, top + zoom * y)
    page.mouse.down()
    page.mouse.move(left + zoom * (x + w), top + zoom * (y + h), steps=3)
    page.mouse.up()
