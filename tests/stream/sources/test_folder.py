import cv2
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.stream import open_source
from support.clips import number_of, numbered


def write_images(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        suffix = "." + name.rpartition(".")[2].lower()
        (folder / name).write_bytes(cv2.imencode(suffix, numbered(number))[1])


def shown(source):
    return [(number_of(frame.image), frame.time) for frame in source]


def projection(name, focal):
    return f"{name}: {focal} 0 47.5 0 0 {focal} 31.5 0 0 0 1 0\n"


def test_images_come_as_a_person_counts_them(tmp_path):
    write_images(tmp_path, ["é 2.png", "É 9.JPG", "é 10.bmp", "é 100.png"])
    (tmp_path / "._é 2.png").write_text("left by macOS")
    (tmp_path / "Thumbs.db").write_text("left by Windows")
    assert shown(open_source(tmp_path, rate=10)) == [(0, 0), (1, 0.1), (2, 0.2), (3, 0.3)]
    part = open_source(tmp_path, 0.1, 0.3, rate=10)
    assert (part.count, shown(part)) == (2, [(1, 0.1), (2, 0.2)])


def test_odd_images_are_fitted_or_left_out_with_a_warning(tmp_path, caplog):
    write_images(tmp_path, ["0.png", "1.png"])
    (tmp_path / "1.png").write_bytes(b"\x89PNG cut")
    cv2.imwrite(tmp_path / "2.png", numbered(2, (192, 128))[..., 1])
    cv2.imwrite(tmp_path / "3.png", cv2.cvtColor(numbered(3), cv2.COLOR_BGR2BGRA))
    cv2.imwrite(tmp_path / "4.png", numbered(4).astype(np.uint16) * 257)
    frames = list(open_source(tmp_path))
    assert [number_of(frame.image) for frame in frames] == [0, 2, 3, 4]
    assert {frame.image.shape for frame in frames} == {(64, 96, 3)}
    assert np.array_equal(frames[-1].image, numbered(4))
    assert "1.png is left out" in caplog.text
    assert "size changed" in caplog.text


@pytest.mark.parametrize("entry", ["", "rgb"])
def test_tum(tmp_path, entry):
    write_images(tmp_path / "rgb", ["a.png", "b c.png", "unlisted.png"])
    text = "# colour\r\n1300000000.5 rgb/a.png\r\n\r\n1300000000.75\trgb\\b c.png \r\n"
    (tmp_path / "rgb.txt").write_text(text, encoding="utf-8-sig")
    assert shown(open_source(tmp_path / entry)) == [(0, 1300000000.5), (1, 1300000000.75)]


@pytest.mark.parametrize("entry", ["", "mav0", "mav0/cam0", "mav0/cam0/data"])
def test_euroc(tmp_path, entry):
    camera = tmp_path / "mav0/cam0"
    write_images(camera / "data", ["a.png", "b.png"])
    rows = "#timestamp [ns],filename\n1400000000500000000,a.png\n1400000000750000000,b.png\n"
    (camera / "data.csv").write_text(rows)
    (camera / "sensor.yaml").write_text("resolution: [96, 64]\nintrinsics: [80, 81, 47, 31]")
    source = open_source(tmp_path / entry)
    assert shown(source) == [(0, 1400000000.5), (1, 1400000000.75)]
    assert (source.rate, source.calibration.fy) == (4, 81)


def test_kitti_odometry_takes_the_projection_of_its_camera(tmp_path):
    for camera in "image_0", "image_2":
        write_images(tmp_path / camera, ["000000.png", "000001.png"])
    (tmp_path / "times.txt").write_text("0.000000e+00\n1.036000e-01\n")
    (tmp_path / "calib.txt").write_text(projection("P0", 70) + projection("P2", 72))
    assert shown(open_source(tmp_path)) == [(0, 0), (1, 0.1036)]
    assert open_source(tmp_path).calibration.fx == 70
    assert open_source(tmp_path, topic="image_2").calibration.fx == 72
    assert open_source(tmp_path / "image_2").calibration.fx == 72
    (tmp_path / "times.txt").write_text("0\n")
    with pytest.raises(InputError, match="1 times for 2 images"):
        open_source(tmp_path)


def test_kitti_raw(tmp_path):
    write_images(tmp_path / "drive/image_00/data", ["0.png", "1.png"])
    stamps = "2011-09-26 13:02:25.500000000\n2011-09-26 13:02:25.750000000\n"
    (tmp_path / "drive/image_00/timestamps.txt").write_text(stamps)
    header = "calib_time: 09-Jan-2012 13:57:47\nS_rect_00: 96 64\n"
    (tmp_path / "calib_cam_to_cam.txt").write_text(header + projection("P_rect_00", 75))
    source = open_source(tmp_path / "drive")
    assert shown(source) == [(0, 1317042145.5), (1, 1317042145.75)]
    assert source.calibration.fx == 75


def test_a_tum_folder_gets_the_published_calibration_of_its_camera(tmp_path):
    folder = tmp_path / "rgbd_dataset_freiburg2_desk"
    (folder / "rgb").mkdir(parents=True)
    cv2.imwrite(str(folder / "rgb/1.png"), np.zeros((480, 640), np.uint8))
    (folder / "rgb.txt").write_text("1.0 rgb/1.png\n")
    assert open_source(folder).calibration.fx == 520.9


def test_a_stack_of_pages_is_not_taken_for_one_image_in_silence(tmp_path, caplog):
    cv2.imwritemulti(str(tmp_path / "stack.tif"), [np.zeros((8, 8), np.uint8)] * 3)
    assert len(list(open_source(tmp_path / "stack.tif"))) == 1
    assert "first of its 3 pictures" in caplog.text


def test_names_that_are_unix_times_are_the_times(tmp_path):
    write_images(tmp_path, ["1400000000.25.png", "1400000000.5.png"])
    assert shown(open_source(tmp_path)) == [(0, 1400000000.25), (1, 1400000000.5)]


def test_refusals_name_the_cause(tmp_path):
    with pytest.raises(InputError, match="no images"):
        open_source(tmp_path)
    write_images(tmp_path / "rgb", ["a.png"])
    (tmp_path / "rgb.txt").write_text("# colour\nnan rgb/a.png\n")
    with pytest.raises(InputError, match=r"rgb\.txt, line 2"):
        open_source(tmp_path)
