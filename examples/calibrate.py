"""Measure a fisheye lens from rendered views of a ChArUco board, and write camera.yaml."""

from kinopsis.core import Camera
from kinopsis.core.calibration.boards import Charuco
from kinopsis.core.calibration.calibrator import Calibrator
from kinopsis.core.synthetic.board import board_views
from kinopsis.stream import save_camera

true = Camera(400, 300, 160, 161, 197, 152, "equidistant", (-0.02, 0.01, 0, 0))
board = Charuco(7, 5)

calibrator = Calibrator(board)
for image in board_views(board.picture(), true, count=14):
    calibrator.add(image)
result = calibrator.calibration()  # raises InputError if the views are too few or too alike

save_camera("camera.yaml", result.camera, overwrite=True)
for name, camera in ("true", true), ("found", result.camera):
    print(f"{name:5} {camera.model} f {camera.fx:.1f} centre {camera.cx:.1f}, {camera.cy:.1f}")
print(f"{result.views} views, median error {result.error:.2f} pixels")
