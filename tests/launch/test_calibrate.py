import signal
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import cycle

import cv2
import pytest

from kinopsis.core import Camera
from kinopsis.core.synthetic.board import board_views
from kinopsis.stream import load_camera
from support.clips import write_clip
from support.processes import kinopsis, refusal, started

CAMERA = Camera(400, 300, 330, 332, 203, 147, "radtan", (-0.2, 0.05, 0, 0, 0))
CHARUCO = "--charuco", "7x5"


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    picture = tmp_path_factory.mktemp("board") / "board.png"
    kinopsis("board", picture, *CHARUCO)
    return list(board_views(cv2.imread(str(picture), cv2.IMREAD_GRAYSCALE), CAMERA, 26))


@contextmanager
def live_camera(images):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=f")
            self.end_headers()
            with suppress(ConnectionError):
                for image in cycle(images):
                    jpeg = cv2.imencode(".jpg", image)[1].tobytes()
                    part = b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                    self.wfile.write(part % (len(jpeg), jpeg))
                    time.sleep(0.02)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"


def test_a_video_gives_a_camera_file_that_is_never_replaced_unasked(tmp_path, views):
    write_clip(tmp_path / "board.mp4", images=[cv2.merge([view] * 3) for view in views])
    assert "pinhole lens" in kinopsis("calibrate", "board.mp4", *CHARUCO, cwd=tmp_path).stdout
    camera = load_camera(tmp_path / "camera.yaml")
    assert camera.matrix == pytest.approx(CAMERA.matrix, abs=2.5)
    assert camera.distortion[0] == pytest.approx(-0.2, abs=0.02)
    assert "exists already" in refusal("calibrate", "board.mp4", cwd=tmp_path)
    brief = "--end", "0.2", "--overwrite"
    assert "too few views" in refusal("calibrate", "board.mp4", *CHARUCO, *brief, cwd=tmp_path)
    assert load_camera(tmp_path / "camera.yaml") == camera


def test_a_live_camera_is_guided_until_there_are_views_enough(tmp_path, views):
    with live_camera(views) as url:
        done = kinopsis("calibrate", url, *CHARUCO, "--lens", "fisheye", cwd=tmp_path)
    assert "View 1: next, hold it tilted at the" in done.stderr
    camera = load_camera(tmp_path / "camera.yaml")
    assert camera.model == "equidistant" and camera.matrix == pytest.approx(CAMERA.matrix, abs=2.5)


def test_an_interrupt_keeps_the_views_so_far(tmp_path, views):
    with live_camera(views[:14]) as url, started("calibrate", url, *CHARUCO, cwd=tmp_path) as run:
        next(line for line in run.stderr if line.startswith("View 11"))
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 0
    assert load_camera(tmp_path / "camera.yaml").fx == pytest.approx(CAMERA.fx, abs=3)
