"""Real RTSP and HTTP cameras on loopback, whose frames show their own number."""

import base64
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import pytest

from support.clips import numbered

RATE = 50


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


class Served:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()


class RtspCamera(Served):
    """mediamtx, and a thread that feeds it H.264."""

    PASSWORD = "p@ss#w!d&$*+"  # mediamtx allows no other punctuation in its settings

    def __init__(self, folder):
        if not shutil.which("mediamtx"):
            pytest.skip("needs mediamtx on the PATH; .ci/run installs it")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"rtsp://admin:{self.PASSWORD}@127.0.0.1:{self.port}/cam"
        self.sent = 0
        self._settings = folder / "mediamtx.yml"
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": self.PASSWORD, "permissions": [{"action": "read"}]},
        ]
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": users,
            "paths": {"cam": {}},
        }
        self._settings.write_text(json.dumps(settings))

    def start(self):
        self.server = subprocess.Popen(["mediamtx", self._settings], stdout=subprocess.DEVNULL)
        self._stopped = threading.Event()
        self._feeder = threading.Thread(target=self._feed)
        self._feeder.start()
        before = self.sent
        wait_until(lambda: self.sent > before + 2)

    def _feed(self):
        url, options = f"rtsp://127.0.0.1:{self.port}/cam", {"rtsp_transport": "tcp"}
        while not self._stopped.wait(0.05):
            with suppress(av.FFmpegError), av.open(url, "w", "rtsp", options) as container:
                tuning = {"tune": "zerolatency", "g": "10"}
                stream = container.add_stream("libx264", RATE, tuning, width=96, height=64)
                began = time.monotonic()
                while not self._stopped.wait(1 / RATE):
                    frame = av.VideoFrame.from_ndarray(numbered(self.sent % 256), "bgr24")
                    frame.pts, frame.time_base = (
                        int((time.monotonic() - began) * RATE),
                        Fraction(1, RATE),
                    )
                    container.mux(stream.encode(frame))
                    self.sent += 1

    def stop(self):
        self._stopped.set()
        self.server.kill()
        self.server.wait()
        self._feeder.join()


class HttpCamera(Served):
    """Motion JPEG at /cam, behind a password, and the files of a folder."""

    PASSWORD = "a/b?c#d@e:f %41é\\"

    def __init__(self, folder):
        self.folder, self.port, self.sent = folder, 0, 0
        self.flowing = threading.Event()

    def start(self):
        self._stopped = threading.Event()
        self.flowing.set()
        handler = type(
            "Handler",
            (BaseHTTPRequestHandler,),
            {"do_GET": lambda request: self._serve(request), "log_message": lambda *_: None},
        )
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), handler)
        self.port = self._server.server_port
        self.url = f"http://admin:{self.PASSWORD}@127.0.0.1:{self.port}/cam"
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()

    def _serve(self, request):
        login = base64.b64encode(f"admin:{self.PASSWORD}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {login}":
            return self._answer(request, 401, {"WWW-Authenticate": 'Basic realm="cam"'})
        with suppress(ConnectionError):
            if request.path != "/cam":
                data = (self.folder / request.path[1:]).read_bytes()
                self._answer(request, 200, {"Content-Length": len(data)})
                return request.wfile.write(data)
            self._answer(request, 200, {"Content-Type": "multipart/x-mixed-replace; boundary=f"})
            stopped = self._stopped
            while not stopped.wait(1 / RATE):
                if self.flowing.is_set():
                    jpeg = cv2.imencode(".jpg", numbered(self.sent % 256))[1].tobytes()
                    part = b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                    request.wfile.write(part % (len(jpeg), jpeg))
                    self.sent += 1

    @staticmethod
    def _answer(request, status, headers):
        request.send_response(status)
        for name, value in headers.items():
            request.send_header(name, value)
        request.end_headers()

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()
