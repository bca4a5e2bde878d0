"""Bags that other programs wrote."""

import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.stream import open_source
from support.clips import number_of, numbered
from support.processes import kinopsis
from support.recordings import EPOCH, write_bag


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        ("ros1", None),
        ("ros1", "BZ2"),
        ("ros1", "LZ4"),
        ("SQLITE3", None),
        ("SQLITE3", "FILE"),
        ("SQLITE3", "MESSAGE"),
        ("MCAP", None),
        ("MCAP", "FILE"),
        ("MCAP", "MESSAGE"),
        ("MCAP", "STORAGE"),
    ],
)
def test_every_storage_gives_pixels_stamps_and_calibration(tmp_path, caplog, storage, compression):
    path = tmp_path / ("a.bag" if storage == "ros1" else "bag")
    write_bag(path, storage, {"/cam/image_raw": "rgb8"}, 30, compression=compression)
    for name in [path, *path.glob("*.db3"), *path.glob("*.mcap")]:
        source = open_source(name)
        frames = list(source)
        assert np.array_equal([frame.image for frame in frames], list(map(numbered, range(30))))
        assert [f.time - EPOCH for f in frames] == pytest.approx(np.arange(30) / 10, abs=1e-6)
        assert (source.count, round(source.rate, 3)) == (30, 10)
        assert (source.calibration.fy, source.calibration.distortion[0]) == (81, -0.1)
        assert [number_of(f.image) for f in open_source(name, start=2.1, end=2.4)] == [21, 22, 23]
    assert not caplog.records


@pytest.mark.parametrize(
    "encoding",
    ["bgr8", "rgba8", "mono8", "mono16", "yuv422", "jpeg"]
    + [f"bayer_{order}8" for order in ("rggb", "bggr", "gbrg", "grbg")],
)
def test_encodings(tmp_path, encoding):
    write_bag(tmp_path / "a.bag", "ros1", {"/cam/image": encoding}, 6)
    image = list(open_source(tmp_path / "a.bag"))[5].image
    assert number_of(image) == 5
    blue = 70 if encoding.startswith("mono") else (220, 60, 30)
    assert image[-8, 12] == pytest.approx(np.array(blue), abs=6)


def test_a_rectified_topic_takes_the_projection_and_zero_stamps_the_bags_times(tmp_path):
    write_bag(tmp_path / "bag", "MCAP", {"/cam/image_rect": "bgr8"}, stamped=False)
    source = open_source(tmp_path / "bag")
    assert (source.calibration.fx, any(source.calibration.distortion)) == (70, False)
    assert next(iter(source)).time == pytest.approx(EPOCH + 0.03, abs=1e-6)


def test_one_of_several_cameras_must_be_chosen_and_all_are_described(tmp_path):
    cameras = {"/left/image": "bgr8", "/right/image/compressed": "jpeg", "/depth/image": "mono16"}
    bag = write_bag(tmp_path / "a.bag", "ros1", cameras)
    with pytest.raises(InputError, match="--topic: /depth/image, /left/image, /right/image/comp"):
        open_source(bag)
    assert open_source(bag, topic="right/image/compressed").calibration.fx == 80
    said = kinopsis("info", bag).stdout
    assert (said.count("96x64, colour"), said.count("96x64, grey")) == (2, 1)
    assert "12 sensor_msgs/msg/CameraInfo" in said


def test_an_unfinished_mcap_bag_is_read_up_to_its_end(tmp_path, caplog):
    (file,) = write_bag(tmp_path / "bag", "MCAP", {"/cam/image": "bgr8"}, 150).glob("*.mcap")
    (tmp_path / "bag/metadata.yaml").unlink()
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 5 // 6])
    numbers = [number_of(frame.image) for frame in open_source(tmp_path / "bag")]
    assert numbers == list(range(max(len(numbers), 50)))
    assert "cut off" in caplog.text


@pytest.mark.parametrize("storage", ["ros1", "SQLITE3", "MCAP"])
def test_random_damage_gives_frames_or_one_line(tmp_path, storage):
    path = write_bag(tmp_path / "a.bag", storage, {"/cam/image/compressed": "jpeg"}, 3)
    file = path if storage == "ros1" else next(path.glob("a*"))
    whole, random, outcomes = np.fromfile(file, np.uint8), np.random.default_rng(0), set()
    for _ in range(100):
        data = whole.copy()
        data[random.choice(np.flatnonzero(whole > 32 * (storage == "ros1")), 6)] = random.choice(
            256, 6
        )
        data.tofile(file)
        try:
            outcomes.add(bool(list(open_source(file))))
        except InputError as error:
            assert "\n" not in str(error)
            outcomes.add(False)
    assert outcomes == {True, False}
