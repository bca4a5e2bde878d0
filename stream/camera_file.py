"""Writes a camera as a ROS camera_info file, which `load_camera` and most other programs read."""

import os
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike

from kinopsis.core.geometry.camera import Camera
from kinopsis.stream.files import expanded, write_whole

ROS_MODELS = {"radtan": "plumb_bob", "equidistant": "equidistant"}


def save_camera(path: str | os.PathLike[str], camera: Camera, overwrite: bool = False) -> None:
    fields = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_name": "camera",
        "camera_matrix": _matrix(camera.matrix),
        "distortion_model": ROS_MODELS[camera.model],
        "distortion_coefficients": _matrix([camera.distortion]),
        "rectification_matrix": _matrix(np.eye(3)),
        "projection_matrix": _matrix(camera.matrix @ np.eye(3, 4)),
    }
    text = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, width=200)
    write_whole(expanded(path), text.encode(), overwrite)


def _matrix(values: ArrayLike) -> dict[str, Any]:
    rows, columns = np.shape(values)
    return {"rows": rows, "cols": columns, "data": np.ravel(values).round(8).tolist()}
