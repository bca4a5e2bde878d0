"""Reads a camera from the files of ROS, OpenCV, Kalibr, EuRoC, ORB-SLAM, KITTI and COLMAP."""

import logging
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import yaml

from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.stream.files import expanded
from kinopsis.stream.text import read_text

log = logging.getLogger(__name__)

_MAX_BYTES = 2**20
_MIN_FOCAL = 10  # less is millimetres, or a fraction of the width
_MAX_NUMBER = 1e9
_FORMATS = "ROS, OpenCV, Kalibr, EuRoC, ORB-SLAM, KITTI or COLMAP"
_RADTAN = (
    "",
    "none",
    "plumbbob",
    "radtan",
    "radialtangential",
    "rationalpolynomial",
    "pinhole",
    "rectified",
)
_EQUIDISTANT = ("equidistant", "equi", "fisheye", "kannalabrandt", "kannalabrandt8")
# How many focal lengths each of COLMAP's models has, and its lens.
_COLMAP_MODELS = {
    "SIMPLE_PINHOLE": (1, "radtan"),
    "SIMPLE_RADIAL": (1, "radtan"),
    "RADIAL": (1, "radtan"),
    "PINHOLE": (2, "radtan"),
    "OPENCV": (2, "radtan"),
    "FULL_OPENCV": (2, "radtan"),
    "SIMPLE_RADIAL_FISHEYE": (1, "equidistant"),
    "RADIAL_FISHEYE": (1, "equidistant"),
    "OPENCV_FISHEYE": (2, "equidistant"),
}


@dataclass(frozen=True)
class Stated:
    """A calibration as its file states it."""

    intrinsics: Sequence[float]  # fx, fy, cx, cy
    size: Sequence[float] = ()
    model: str = ""
    distortion: Sequence[float] = ()


def load_camera(
    path: str | os.PathLike[str], size: tuple[int, int] | None = None, name: str | None = None
) -> Camera:
    """Read a calibration, for frames of `size` (width, height) if that is given.

    `name` picks one camera of several, such as `cam1` or `P2`; the default is the first.
    """
    text = read_text(expanded(path), _MAX_BYTES)
    try:
        return fitted(checked(_parse(text, name), size), size, str(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def checked(stated: Stated, size: tuple[int, int] | None) -> Camera:
    """The camera at the size of its calibration, which is taken to be `size` if none is stated."""
    if len(stated.intrinsics) != 4:
        raise InputError(f"expected fx, fy, cx and cy, not {len(stated.intrinsics)} numbers")
    fx, fy, cx, cy = stated.intrinsics
    if min(fx, fy) <= 0:
        sign = "negative" if min(fx, fy) < 0 else "zero"
        raise InputError(f"the focal length is {sign}, so this camera was never calibrated")
    if min(fx, fy) < _MIN_FOCAL:
        raise InputError(f"a focal length of {min(fx, fy):g} cannot be in pixels")
    if max(map(abs, [*stated.intrinsics, *stated.size, *stated.distortion])) > _MAX_NUMBER:
        raise InputError(f"no camera has a number past {_MAX_NUMBER:g}")
    # With no size at all, the principal point is the best clue to it.
    extent = stated.size or size or (math.ceil(2 * cx + 1), math.ceil(2 * cy + 1))
    if len(extent) != 2 or min(extent) < 1:
        raise InputError("the image size must be a width and a height in pixels")
    width, height = map(round, extent)
    if not stated.size and not (0.3 < cx / width < 0.7 and 0.3 < cy / height < 0.7):
        raise InputError(
            f"it states no size, and its centre ({cx:g}, {cy:g}) "
            f"does not suit {width}x{height} frames"
        )
    model = re.sub(r"[^a-z0-9]", "", stated.model.lower())
    if model not in _RADTAN + _EQUIDISTANT:
        raise InputError(
            f"the {stated.model!r} lens model is not supported; use radtan or equidistant"
        )
    length = 5 if model in _RADTAN else 4
    if any(stated.distortion[length:]):
        raise InputError(f"a lens model with more than {length} coefficients is not supported")
    distortion = (*stated.distortion, *[0.0] * length)[:length]
    return Camera(
        width, height, fx, fy, cx, cy, "radtan" if model in _RADTAN else "equidistant", distortion
    )


def fitted(camera: Camera, size: tuple[int, int] | None, origin: str) -> Camera:
    """Scale a camera to frames of the same shape."""
    if size is None or tuple(size) == camera.size:
        return camera
    width, height = size
    was, now = f"{camera.width}x{camera.height}", f"{width}x{height}"
    x, y = width / camera.width, height / camera.height
    if abs(x - y) > 1 / camera.width + 1 / camera.height:  # more than rounding explains
        raise InputError(f"calibrated at {was}, but the frames are {now}, which is another shape")
    log.warning("%s: calibrated at %s, scaled to %s", origin, was, now)
    return camera.resized(width, height)


def pinhole(matrix: Sequence[float]) -> tuple[float, ...]:
    """fx, fy, cx and cy of a 3x3 camera matrix or a 3x4 projection."""
    if len(matrix) not in (9, 12):
        raise InputError(f"a camera matrix has 9 numbers, not {len(matrix)}")
    row = len(matrix) // 3
    if matrix[2 * row] or matrix[2 * row + 1]:  # as MATLAB once stored it
        raise InputError("the camera matrix is transposed: its last row must be 0 0 1")
    return matrix[0], matrix[row + 1], matrix[2], matrix[row + 2]


def _parse(text: str, name: str | None) -> Stated:
    rows = [row for line in text.splitlines() if (row := line.partition("#")[0].split())]
    if not rows:
        raise InputError("the file is empty")
    if rows[0][0].isdigit() and re.fullmatch(r"[A-Z_]+", "".join(rows[0][1:2])):
        return _colmap(rows, name)
    fields = _fields(_xml(text) if rows[0][0].startswith("<") else _yaml(text))
    if name and name.lower() not in fields:
        raise InputError(f"there is no camera {name!r} in it")
    chosen = (
        name.lower() if name else next((k for k in ("cam0", "p0", "p_rect_00") if k in fields), "")
    )
    if re.fullmatch(r"p\d|p_rect_\d+", chosen):
        return Stated(pinhole(_numbers(fields, chosen)), _numbers(fields, f"s{chosen[1:]}"))
    if chosen:
        fields = _fields(fields[chosen])
    if "intrinsics" in fields:
        return _kalibr(fields)
    if "camera.fx" in fields or "camera1.fx" in fields:
        return _orbslam(fields)
    return _ros_or_opencv(fields)


def _ros_or_opencv(fields: Mapping[str, Any]) -> Stated:
    matrix = _numbers(fields, "camera_matrix", "cameramatrix", "k", "mtx")
    if not matrix:
        raise InputError(f"there is no camera matrix in it; expected a file of {_FORMATS}")
    size = _numbers(fields, "image_width", "width") + _numbers(fields, "image_height", "height")
    names = "distortion_coefficients", "dist_coeffs", "distcoeffs", "dist_coeff", "dist", "d"
    unread = [
        key for key in fields if key.startswith("dist") and key not in (*names, "distortion_model")
    ]
    if unread and not any(key in fields for key in names):
        raise InputError(f"{unread[0]!r} is not a known field; name it distortion_coefficients")
    fisheye = any(_numbers(fields, "fisheye_model"))
    return Stated(
        pinhole(matrix),
        size or _numbers(fields, "cameraresolution", "image_size", "resolution"),
        "fisheye" if fisheye else _word(fields, "distortion_model"),
        _numbers(fields, *names),
    )


def _kalibr(fields: Mapping[str, Any]) -> Stated:
    projection = _word(fields, "camera_model")
    if projection.lower() not in ("", "pinhole"):
        raise InputError(f"the {projection!r} camera model is not supported; use pinhole")
    return Stated(
        _numbers(fields, "intrinsics"),
        _numbers(fields, "resolution"),
        _word(fields, "distortion_model"),
        _numbers(fields, "distortion_coeffs", "distortion_coefficients"),
    )


def _orbslam(fields: Mapping[str, Any]) -> Stated:
    def values(names: str) -> list[list[float]]:
        return [_numbers(fields, f"camera1.{name}", f"camera.{name}") for name in names.split()]

    model = _word(fields, "camera.type")
    lens = "k1 k2 k3 k4" if model.lower() in _EQUIDISTANT else "k1 k2 p1 p2 k3"
    return Stated(
        [number for value in values("fx fy cx cy") for number in value],
        [number for value in values("width height") for number in value],
        model,
        [value[0] if value else 0.0 for value in values(lens)],
    )


def _colmap(rows: list[list[str]], name: str | None) -> Stated:
    row = next((row for row in rows if name in (None, row[0]) and len(row) > 1), None)
    if row is None:
        raise InputError(f"there is no camera {name!r} in it")
    if row[1] not in _COLMAP_MODELS:
        raise InputError(f"COLMAP's {row[1]} model is not supported; use OPENCV or OPENCV_FISHEYE")
    focals, model = _COLMAP_MODELS[row[1]]
    numbers = _numbers({"camera": row[2:]}, "camera")
    size, focal, rest = numbers[:2], numbers[2 : 2 + focals], numbers[2 + focals :]
    centre = [value - 0.5 for value in rest[:2]]  # COLMAP's first pixel centre is (0.5, 0.5)
    return Stated([*focal[:1], *focal[-1:], *centre], size, model, rest[2:])


def _yaml(text: str) -> Any:
    """Read everything as text, which also passes over OpenCV's tags. JSON is YAML too."""
    text = re.sub(r"(?m)^\s*%YAML.*$", "", text).replace("\N{NO-BREAK SPACE}", " ").expandtabs(2)
    text = re.sub(r"(?m)^([ ]*[\w.]+):(?=\S)", r"\1: ", text)  # OpenCV needs no space there
    try:
        return next(filter(None, yaml.load_all(text, yaml.BaseLoader)), None)
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            "it is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")
        ) from None


def _xml(text: str) -> Any:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"it is not valid XML: {error}") from None
    return {node.tag: node.findtext("data", node.text or "") for node in root}


def _fields(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InputError(f"it is not a calibration file of {_FORMATS}")
    return {key.lower(): value for key, value in document.items()}


def _word(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name, "")
    if not isinstance(value, str):
        raise InputError(f"{name} must be a name")
    return value.strip('" \n')


def _numbers(fields: Mapping[str, Any], *names: str) -> list[float]:
    """The numbers of the first of these fields: one, a list, rows, or a matrix with `data`."""
    name = next((name for name in names if name in fields), None)
    if name is None:
        return []
    value = fields[name]
    value = value.get("data", [None]) if isinstance(value, dict) else value
    rows = value.split() if isinstance(value, str) else value
    try:
        if len(rows) > 32 or any(len(row) > 32 for row in rows if isinstance(row, list)):
            raise InputError(f"{name} has too many numbers")
        numbers = [
            float(cell) for row in rows for cell in (row if isinstance(row, list) else [row])
        ]
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, with a point for decimals") from None
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"{name} must hold finite numbers")
    return numbers
