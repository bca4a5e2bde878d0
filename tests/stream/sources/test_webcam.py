"""A made-up driver answers the ioctls, and a stream of raw frames stands in for the picture."""

import errno
import io
import os
import struct
import time
from itertools import islice
from pathlib import Path

import av
import pytest
from typer.testing import CliRunner

from kinopsis.core import InputError
from kinopsis.launch.commands.sources import app
from kinopsis.stream import open_source
from kinopsis.stream.sources import v4l2
from support.cameras import wait_until

OFFERS = {
    b"YUYV": {(640, 480): [30, 15], (1280, 720): [10]},
    b"MJPG": {(640, 480): [30], (1280, 720): [30], (320, 240): [120]},
    b"XXXX": {(640, 480): [30]},
}


def driver(descriptor, request, question):
    """A device's file holds its name and capabilities. Offsets are those of videodev2.h."""
    name, capabilities = os.read(descriptor, 99).split(b",")
    index, code, *size = struct.unpack_from("I4s2I", question)
    answer = bytearray(question)
    try:
        if request == 0x80685600:
            struct.pack_into(
                "32s32s3I", answer, 16, name, name[::-1], 0, 0x84A00001, int(capabilities)
            )
        elif request == 0xC0405602:
            answer[44:48] = list(OFFERS)[index]
        elif request == 0xC02C564A:
            struct.pack_into("3I", answer, 8, 1, *list(OFFERS[code])[index])
        elif request == 0xC034564B:
            struct.pack_into("3I", answer, 16, 1, 1, OFFERS[code][tuple(size)][index])
    except IndexError:
        raise OSError(errno.EINVAL, "no more") from None
    return bytes(answer)


class Sensor(io.BytesIO):
    """Gives its frames in about half a second, and then hangs up."""

    def read(self, size):
        time.sleep(0.5 * size / len(self.getbuffer()))
        return super().read(size)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The device and options of each opening."""
    calls, real_open = [], av.open

    def open_pattern(path, format, container_options):
        calls.append((Path(path).name, container_options))
        width, height = map(int, container_options["video_size"].split("x"))
        header = f"YUV4MPEG2 W{width} H{height} F{container_options['framerate']}:1 C422\n"
        frames = header.encode() + (b"FRAME\n" + bytes(2 * width * height)) * 10
        return real_open(Sensor(frames), format="yuv4mpegpipe", buffer_size=1 << 18)

    (tmp_path / "video0").write_text("Desk Cam,1")
    (tmp_path / "video1").write_text(f"Desk Cam,{0x00800000}")
    (tmp_path / "video2").write_text("Door Cam,1")
    monkeypatch.setattr(v4l2, "DEVICES", tmp_path)
    monkeypatch.setattr(v4l2.fcntl, "ioctl", driver)
    monkeypatch.setattr(av, "open", open_pattern)
    return calls


@pytest.mark.parametrize(
    ("asked", "granted", "warns"),
    [
        ({}, ("640x480", "yuyv422", "30"), False),
        ({"size": (1280, 720)}, ("1280x720", "mjpeg", "30"), False),
        ({"size": (1280, 720), "rate": 10}, ("1280x720", "yuyv422", "10"), False),
        ({"rate": 120}, ("320x240", "mjpeg", "120"), False),
        ({"size": (1920, 1080), "rate": 60}, ("1280x720", "mjpeg", "30"), True),
    ],
)
def test_the_format_that_gives_the_size_and_rate_is_chosen(opened, caplog, asked, granted, warns):
    with open_source(0, **asked) as source:
        assert [frame.index for frame in islice(source, 2)] == [0, 1]
    assert tuple(opened[0][1].values()) == granted
    assert "{}x{}".format(*source.size) == granted[0]
    assert ("nearest that it gives is 1280x720 at 30" in caplog.text) == warns
    assert ("nearest" in caplog.text) == warns


def test_a_camera_is_found_by_name_and_again_under_a_new_number(opened, tmp_path):
    with open_source("door") as source:
        (tmp_path / "video2").rename(tmp_path / "away")
        wait_until(lambda: source.problem == "it is unplugged")
        (tmp_path / "away").rename(tmp_path / "video7")
        wait_until(lambda: not source.problem)
    assert [name for name, _ in opened[:2]] == ["video2", "video7"]


@pytest.mark.parametrize(
    ("name", "says"), [("cam", "several cameras"), ("1", "gives no video"), ("5", "no such camera")]
)
def test_refusals(opened, name, says):
    with pytest.raises(InputError, match=says):
        open_source(name)


def test_the_command_lists_cameras_and_modes(opened):
    output = CliRunner().invoke(app, ["cameras"]).output
    assert (output.count("Desk Cam"), output.count("Door Cam")) == (1, 1)
    assert "yuyv422 640x480 at 30, 15 frames/s" in " ".join(output.split())
