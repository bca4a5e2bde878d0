import json

import cv2
import numpy as np
import pytest

from kinopsis.core import Camera, InputError
from kinopsis.stream import load_camera

CAMERA = Camera(320, 240, 260.0, 261.0, 158.0, 121.0, "radtan", (-0.1, 0.03, 8e-4, -5e-4, 0.0))
LENS = "[-0.1, 0.03, 8e-4, -5e-4]"
FILES = {
    "ros": "# caméra avant\nimage_width: 320\nimage_height: 240\ndistortion_model: plumb_bob\n"
    "camera_matrix:\n  data: [260, 0, 158, 0, 261, 121, 0, 0, 1]\n"
    f"distortion_coefficients:\n  data: {LENS}\n",
    "echo": f"width: 320\nheight: 240\nd: {LENS}\nk: [260, 0, 158, 0, 261, 121, 0, 0, 1]\n---\n",
    "kalibr": "cam0:\n  camera_model: pinhole\n  intrinsics: [260, 261, 158, 121]\n"
    f"  distortion_model: radtan\n  distortion_coeffs: {LENS}\n  resolution: [320, 240]\n",
    "orbslam": '%YAML:1.0\nCamera.type: "PinHole"\nCamera1.fx: 260\nCamera1.fy:261\n'
    "Camera1.cx: 158\nCamera1.cy: 121\nCamera1.k1: -0.1\nCamera1.k2: 0.03\nCamera1.p1: 8e-4\n"
    "Camera1.p2: -5e-4\nCamera.width: 320\nCamera.height: 240\n",
    "colmap": "# cameras\n1 OPENCV 320 240 260 261 158.5 121.5 -0.1 0.03 8e-4 -5e-4\n",
    "json": json.dumps({"mtx": CAMERA.matrix.tolist(), "dist": [CAMERA.distortion]}, indent="\t"),
}


def load(tmp_path, text, size=(320, 240), **saving):
    (tmp_path / "camera").write_text(text, **saving)
    return load_camera(tmp_path / "camera", size)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("name", FILES)
def test_every_format_as_windows_saves_it(tmp_path, name, encoding):
    assert load(tmp_path, FILES[name], encoding=encoding, newline="\r\n") == CAMERA


@pytest.mark.parametrize("name", ["a.yaml", "a.xml", "a.json"])
def test_what_opencv_writes(tmp_path, name):
    storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 320)
    storage.write("image_height", 240)
    storage.write("camera_matrix", CAMERA.matrix)
    storage.write("distortion_coefficients", np.array(CAMERA.distortion))
    storage.release()
    assert load_camera(tmp_path / name) == CAMERA


def test_another_size_is_scaled_about_pixel_edges_and_another_shape_refused(tmp_path, caplog):
    camera = load(tmp_path, FILES["ros"], (160, 120))
    assert (camera.fx, camera.cx) == (130, 78.75)
    assert "calibrated at 320x240, scaled to 160x120" in caplog.text
    with pytest.raises(InputError, match=r"320x240.*320x180"):
        load(tmp_path, FILES["ros"], (320, 180))
    with pytest.raises(InputError, match="states no size"):
        load(tmp_path, FILES["json"], (1280, 960))


def test_a_fisheye_is_never_read_as_radtan(tmp_path):
    for name, word, fisheye in [
        ("ros", "plumb_bob", "equidistant"),
        ("kalibr", "radtan", "equidistant"),
        ("orbslam", "PinHole", "KannalaBrandt8"),
        ("colmap", "OPENCV", "OPENCV_FISHEYE"),
    ]:
        camera = load(tmp_path, FILES[name].replace(word, fisheye))
        assert (camera.model, len(camera.distortion)) == ("equidistant", 4)


@pytest.mark.parametrize(
    ("name", "old", "new", "says"),
    [
        ("ros", "260", "0", "focal length is zero"),
        ("ros", "260", "0.8", "cannot be in pixels"),
        ("ros", "158", "1e308", "no camera has"),
        ("ros", "260", '"\\U99999999"', "not valid YAML"),
        ("ros", "260", ".nan", "numbers"),
        ("ros", "260", "260,5", "9 numbers"),
        ("ros", "-5e-4", "0, 0, 0.2, 0, 0", "more than 5"),
        ("ros", "158, 0, 261, 121, 0, 0", "0, 0, 261, 0, 158, 121", "transposed"),
        ("ros", "distortion_coefficients", "distortion_params", "distortion_params"),
        ("ros", "1]", "1", "line"),
        ("kalibr", "pinhole", "omni", "omni"),
        ("kalibr", "radtan", "fov", "fov"),
        ("colmap", "OPENCV", "THIN_PRISM_FISHEYE", "THIN_PRISM"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, name, old, new, says):
    with pytest.raises(InputError, match=f"camera: .*{says}"):
        load(tmp_path, FILES[name].replace(old, new))


def test_deep_nesting_is_refused(tmp_path):
    with pytest.raises(InputError, match="not valid YAML"):
        load(tmp_path, "- " * 5000)


def test_random_edits_give_a_camera_or_one_line(tmp_path):
    random = np.random.default_rng(0)
    pieces = [*"[]{}:,-#&*!<>\"'\n 0.e?", "1e999", "1e300", "cam0: ", "P0: ", "²"]
    for text in FILES.values():
        for _ in range(80):
            at = random.integers(len(text))
            edited = text[:at] + random.choice(pieces) + text[at + random.integers(6) :]
            try:
                camera = load(tmp_path, edited)
            except InputError as error:
                assert "\n" not in str(error)
            else:
                assert camera.size == (320, 240)
                assert np.isfinite(camera.matrix).all()
