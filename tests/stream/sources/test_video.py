import subprocess
import sys

import av
import cv2
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.stream import open_source
from support.clips import number_of, numbered, write_clip

B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
KINDS = {
    "a.mp4": {"options": B_FRAMES},
    "open_gop.mkv": {"options": {"x264-params": B_FRAMES["x264-params"] + ":open-gop=1"}},
    "fragments.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "reordered.avi": {"options": B_FRAMES},
    "xvid.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "a.ts": {"options": B_FRAMES},
    "a.h264": {"options": B_FRAMES},
    "a.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "a.flv": {},
    "a.wmv": {"codec": "wmv2"},
    "jpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "a.gif": {"codec": "gif", "pix_fmt": "rgb8"},
    "a.y4m": {"codec": "rawvideo"},
    "12:30 at 50%d.mp4": {},
}


@pytest.mark.parametrize("name", KINDS)
def test_frames_come_in_order_with_their_times_from_any_start(tmp_path, caplog, name):
    path = write_clip(tmp_path / name, **KINDS[name])
    source = open_source(path)
    frames = list(source)
    assert [(f.index, number_of(f.image)) for f in frames] == [(n, n) for n in range(30)]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(30) / 25)
    assert (source.size, source.rate, source.live) == ((96, 64), 25, False)
    assert source.count in (None, 30)
    for first in 1, 9, 10, 19, 27:
        part = list(open_source(path, first / 25, (first + 2) / 25))
        assert [(f.index, f.time) for f in part] == [(n, frames[first + n].time) for n in (0, 1)]
        assert np.array_equal(part[0].image, frames[first].image)
    assert not caplog.records


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_display_matrix_is_obeyed(tmp_path, turns, mirrored):
    upright = numbered(5)
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -turns).copy()
    path = write_clip(
        tmp_path / "a.mp4",
        images=[stored],
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    (frame,) = open_source(path)
    assert cv2.absdiff(frame.image, upright).mean() < 6


@pytest.mark.parametrize("width", [96, 98, 104, 112, 119])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le", "gray"])
def test_frames_fill_the_given_array_and_nothing_beyond(tmp_path, width, pix_fmt):
    image = np.full((32, width, 3), (200, 90, 30), np.uint8)
    path = write_clip(tmp_path / "a.mkv", codec="ffv1", images=[image], pix_fmt=pix_fmt)
    memory = np.full(image.size + 200, 7, np.uint8)
    (frame,) = open_source(path).frames(lambda shape: np.ndarray(shape, np.uint8, memory, 99))
    expected = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if pix_fmt == "gray" else image
    assert np.shares_memory(frame.image, memory)
    assert cv2.absdiff(frame.image, expected).max() <= 4
    assert set(memory[:99]) | set(memory[99 + expected.size :]) == {7}


@pytest.mark.parametrize(("matrix", "tag"), [("ITU601", 6), ("ITU709", 1)])
@pytest.mark.parametrize("full", [False, True])
def test_colour_tags_are_obeyed(tmp_path, matrix, tag, full):
    image = np.full((32, 64, 3), (20, 200, 60), np.uint8)
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=64, height=32)
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, 1 + full
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=1 + full)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    (frame,) = open_source(tmp_path / "a.mkv")
    assert cv2.absdiff(frame.image, image).max() <= 4


def test_deep_grey_keeps_its_contrast_and_a_steady_brightness(tmp_path):
    ramp = np.tile(np.arange(96, dtype=np.uint16), (64, 1)) + 7000
    hot_pixel, warmer = ramp.copy(), ramp + 300
    hot_pixel[0, 0] = 65535
    images = [0 * ramp, ramp, ramp + 2, warmer]
    path = write_clip(tmp_path / "a.mkv", codec="ffv1", images=images, pix_fmt="gray16le")
    _, first, second, last = (frame.image for frame in open_source(path))
    assert len(np.unique(first)) == 96
    assert np.array_equal(first[:, 2:], second[:, :-2])
    assert len(np.unique(last)) > 40


@pytest.mark.parametrize(
    ("name", "opening"),
    [("a.mp4", {"container_options": {"movflags": "faststart"}}), ("a.avi", {}), ("a.mkv", {})],
)
def test_a_file_cut_short_gives_what_is_there_and_warns(tmp_path, caplog, name, opening):
    path = write_clip(tmp_path / name, 100, **opening)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    numbers = [number_of(frame.image) for frame in open_source(path)]
    assert numbers[:20] == list(range(20))
    assert len(numbers) < 100
    assert "ends early" in caplog.text


def test_joined_clips_keep_time_moving_and_one_size(tmp_path, caplog):
    large = [numbered(n, (192, 128)) for n in range(30, 40)]
    parts = write_clip(tmp_path / "a.ts"), write_clip(tmp_path / "b.ts", images=large)
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(open_source(tmp_path / "both.ts"))
    assert [number_of(frame.image) for frame in frames] == list(range(40))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(40) / 25)
    assert {frame.image.shape for frame in frames} == {(64, 96, 3)}
    assert caplog.text.count("the size changed to 192x128") == 1


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_random_damage_gives_frames_or_one_line(tmp_path, name):
    whole = np.frombuffer(write_clip(tmp_path / name, 12).read_bytes(), np.uint8)
    random, delivered = np.random.default_rng(0), 0
    for _ in range(25):
        data = whole.copy()
        data[random.integers(len(data), size=8)] = random.integers(256, size=8)
        (tmp_path / name).write_bytes(data.tobytes())
        try:
            times = [frame.time for frame in open_source(tmp_path / name)]
        except InputError as error:
            assert name in str(error)
        else:
            assert np.all(np.diff(times) > 0)
            delivered += len(times)
    assert delivered > 100


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"<html>Not found</html>", "damaged"),
        ("notes.txt", b"some words\n" * 500, "no video"),
        ("huge.y4m", b"YUV4MPEG2 W12000 H6000 F25:1 Cmono\nFRAME\n", "8K"),
        ("missing.mp4", None, "no such file"),
    ],
)
def test_what_is_no_video_is_refused_by_name(tmp_path, name, content, says):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{says}"):
        open_source(tmp_path / name)


@pytest.mark.parametrize(
    "options", [{"start": 9}, {"start": 1e30}, {"start": -1}, {"start": 1, "end": 1}, {"rate": 0}]
)
def test_options_that_leave_nothing_are_refused(tmp_path, options):
    with pytest.raises(InputError):
        open_source(write_clip(tmp_path / "a.mp4"), **options)


def test_a_calibration_loads_without_pyav():
    code = "import sys; from kinopsis.stream import load_camera; sys.exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
