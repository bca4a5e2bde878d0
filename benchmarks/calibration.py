"""Calibration from rendered boards with known lenses, and from folders of real photographs.

python benchmarks/calibration.py [FOLDER]...
"""

import sys
import time

import cv2
import numpy as np
from runs import table

from kinopsis.core import Camera
from kinopsis.core.calibration.boards import Charuco, Chessboard
from kinopsis.core.calibration.calibrator import Calibrator
from kinopsis.core.synthetic.board import board_views
from kinopsis.stream import open_source

LENSES = {
    "24 degrees": Camera(640, 480, 1500, 1500, 316, 243),
    "70 degrees": Camera(640, 480, 520, 523, 324, 236, "radtan", (-0.28, 0.09, 1e-3, -1e-3, 0)),
    "160 degrees": Camera(640, 480, 230, 231, 316, 243, "equidistant", (-0.02, 0.01, -3e-3, 0)),
}


def calibrated(board, images):
    began, calibrator = time.process_time(), Calibrator(board)
    for image in images:
        calibrator.add(image)
    return calibrator.calibration(), time.process_time() - began


def rendered():
    for name, true in LENSES.items():
        for kind, make in ("chessboard", Chessboard), ("ChArUco", lambda: Charuco(8, 6)):
            runs = []
            for seed in range(3):
                result, seconds = calibrated(
                    make(), list(board_views(make().picture(), true, 20, seed))
                )
                found = result.camera
                centre = np.hypot(found.cx - true.cx, found.cy - true.cy)
                runs.append(
                    (abs(found.fx / true.fx - 1), centre, found.model == true.model, seconds)
                )
            focal, centre, right, seconds = np.mean(runs, axis=0)
            yield name, kind, f"{focal:.2%}", f"{centre:.1f}", f"{right:.0%}", f"{seconds:.1f}"


def photographed(folders):
    for folder in folders:
        result, _ = calibrated(Chessboard(), [frame.image for frame in open_source(folder)])
        found = result.camera
        numbers = (f"{x:.1f}" for x in (found.fx, found.fy, found.cx, found.cy))
        yield folder, result.views, *numbers, f"{result.error:.2f}"


if __name__ == "__main__":
    cv2.setNumThreads(1)
    table(["field", "board", "focal error", "centre error, px", "right model", "CPU s"], rendered())
    if sys.argv[1:]:
        table(
            ["photographs", "views", "fx", "fy", "cx", "cy", "error, px"],
            photographed(sys.argv[1:]),
        )
