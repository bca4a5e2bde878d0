"""Record a run, then read its frames and states back from any time."""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from kinopsis.stream import Recording, open_source

with tempfile.TemporaryDirectory(dir=".") as name:
    folder, ground = Path(name), np.random.default_rng(0).integers(60, 120, (120, 160), np.uint8)
    for index in range(30):
        image = cv2.circle(ground.copy(), (30 + 3 * index, 60), 12, 255, cv2.FILLED)
        cv2.imwrite(str(folder / f"{index}.png"), image)

    command = Path(sys.executable).with_name("kinopsis")
    flags = "--track", "15,45,30,30", "--name", "example", "--record", folder / "run.mcap"
    subprocess.run([command, "run", folder, *flags], check=True)

    recording = Recording(folder / "run.mcap")
    frames = open_source(folder / "run.mcap", start=0.8)
    for frame, tracks in zip(frames, recording.messages("tracks", start=0.8), strict=True):
        x, y, w, h = map(round, tracks.tracks[0].box)
        grey = frame.image[y + h // 2, x + w // 2]
        print(f"{frame.time:.2f} s: the box is at x = {x}, and its centre's grey is {grey}")
