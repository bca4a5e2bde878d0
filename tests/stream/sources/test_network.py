import signal
import time
import traceback
from itertools import islice

import cv2
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.stream import open_source
from kinopsis.stream.sources.live import CaptureClock
from kinopsis.stream.sources.urls import redacted, spellings
from support.cameras import HttpCamera, RtspCamera, wait_until
from support.clips import number_of, numbered, write_clip


@pytest.fixture(params=[RtspCamera, HttpCamera])
def camera(request, tmp_path):
    with request.param(tmp_path) as camera:
        yield camera


http_only = pytest.mark.parametrize("camera", [HttpCamera], indirect=True)


def next_frame(frames):
    return next(frame for frame in frames if frame is not None)


def test_a_slow_reader_gets_the_newest_frame(camera):
    with open_source(camera.url) as source:
        assert (source.live, source.size, source.count) == (True, (96, 64), None)
        frames = source.frames()
        first, sent = next_frame(frames), camera.sent
        wait_until(lambda: camera.sent > sent + 60)
        second = next_frame(frames)
    assert number_of(second.image) - number_of(first.image) > 30
    assert (first.index, second.index) == (0, 1)
    assert second.time - first.time > 0.6
    assert second.time == pytest.approx(time.time(), abs=10)


def test_a_camera_that_dies_is_reported_and_found_again(camera, caplog):
    with open_source(camera.url) as source:
        frames = source.frames()
        before = next_frame(frames)
        camera.stop()
        wait_until(lambda: next(frames) is None and "refused" in source.problem)
        camera.start()
        after = next_frame(frames)
        assert (source.problem, after.time > before.time) == ("", True)
    assert "is down" in caplog.text
    assert "is back" in caplog.text
    assert camera.PASSWORD[:4] not in caplog.text + source.description


def test_a_frozen_camera_times_out(camera):
    is_rtsp = isinstance(camera, RtspCamera)
    with open_source(camera.url, timeout=1.5) as source:
        frames = source.frames()
        camera.server.send_signal(signal.SIGSTOP) if is_rtsp else camera.flowing.clear()
        wait_until(lambda: next(frames) is None and source.problem)
        assert source.problem == "nothing came for 1.5 s"
        camera.server.send_signal(signal.SIGCONT) if is_rtsp else camera.flowing.set()
        assert next_frame(frames).image.shape == (64, 96, 3)


def test_a_wrong_password_is_named_and_not_shown(camera):
    secret = "hunter#2"
    url = camera.url.replace(camera.PASSWORD, secret)
    with pytest.raises(InputError, match="password was refused") as refusal:
        open_source(url)
    assert "hunter" not in "".join(traceback.format_exception(refusal.value))


@http_only
def test_a_video_on_a_server_is_read_as_a_file(camera, tmp_path):
    write_clip(tmp_path / "a.mkv")
    source = open_source(camera.url.replace("/cam", "/a.mkv"))
    assert not source.live
    assert [number_of(frame.image) for frame in source] == list(range(30))


@http_only
def test_a_snapshot_address_is_asked_again_and_again(camera, tmp_path, caplog):
    cv2.imwrite(tmp_path / "now.jpg", numbered(7))
    with open_source(camera.url.replace("/cam", "/now.jpg")) as source:
        assert [number_of(frame.image) for frame in islice(source, 3)] == [7, 7, 7]
    assert not caplog.records


@pytest.mark.parametrize(
    ("url", "escaped", "shown"),
    [
        ("rtsp://cam/live", "rtsp://cam/live", "rtsp://cam/live"),
        ("RTSP://u:p@s/s@10.0.0.2/a", "rtsp://u:p%40s%2Fs@10.0.0.2/a", "rtsp://***@10.0.0.2/a"),
        ("rtsp://u:12/3@cam.lan:554", "rtsp://u:12%2F3@cam.lan:554", "rtsp://***@cam.lan:554"),
        ("rtsp://u:p%40s@[::1]/a", "rtsp://u:p%40s@[::1]/a", "rtsp://***@[::1]/a"),
        ("http://10.0.0.2/a?u=me@a.org&p=1", None, "http://10.0.0.2/a?***"),
        ("rtsp://cam/user=a_password=b_c=1", None, "rtsp://cam/user=a_password=***"),
    ],
)
def test_logins_are_escaped_and_hidden(url, escaped, shown):
    assert (spellings(url)[0], redacted(url)) == (escaped or url, shown)


def test_a_password_is_not_sent_to_a_guessed_host():
    with pytest.raises(InputError, match=r"^rtsp://\*\*\*: cannot tell"):
        spellings("rtsp://u:p@ss/word@cam/live")


def test_the_clock_keeps_the_cameras_spacing_and_survives_its_jumps():
    clock = CaptureClock()
    stamps, arrivals = (
        [5.0, 5.1, 5.2, 900.0, 900.1, 0.0],
        [100, 100.15, 100.2, 100.3, 100.41, 100.5],
    )
    times = [clock.time(*pair) for pair in zip(stamps, arrivals, strict=True)]
    assert times == pytest.approx(100 + np.arange(6) / 10)
