"""The standard ROS types that other tools draw: how ours map to them, and images back."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import quaternion
from kinopsis.stream.calibration import Stated, checked, pinhole
from kinopsis.stream.camera_file import ROS_MODELS
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.odometry import Map, Pose
from kinopsis.stream.messages.topics import with_camera
from kinopsis.stream.messages.tracks import Tracks
from kinopsis.stream.recording.layout import nanoseconds

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
JPEG_QUALITY = 90

_FLOAT32 = 7  # in sensor_msgs/PointField
_VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\n"
    "geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\n"
    "BoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}
# For each of ROS's encodings: the type of a value, the channels, and the way to BGR.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **dict.fromkeys(["mono8", "8uc1"], ("u1", 1, None)),
    **dict.fromkeys(["mono16", "16uc1"], ("u2", 1, None)),
    **dict.fromkeys(["bgr8", "8uc3"], ("u1", 3, None)),
    **dict.fromkeys(["yuv422", "uyvy"], ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    "32fc1": ("f4", 1, None),
    "bgr16": ("u2", 3, None),
    **{
        f"{name}{bits}": (f"u{bits // 8}", channels, conversion)
        for bits in (8, 16)
        for name, channels, conversion in [
            ("rgb", 3, cv2.COLOR_RGB2BGR),
            ("rgba", 4, cv2.COLOR_RGBA2BGR),
            ("bgra", 4, cv2.COLOR_BGRA2BGR),
            ("bayer_rggb", 1, cv2.COLOR_BayerRGGB2BGR),
            ("bayer_bggr", 1, cv2.COLOR_BayerBGGR2BGR),
            ("bayer_gbrg", 1, cv2.COLOR_BayerGBRG2BGR),
            ("bayer_grbg", 1, cv2.COLOR_BayerGRBG2BGR),
        ]
    },
}

Standard = tuple[str, str, dict[str, Any]]  # the end of a topic's name, a type, and a message


@cache
def typestore(ros: int = 2) -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE if ros == 2 else Stores.ROS1_NOETIC)
    for name, text in _VISION_MSGS.items():
        store.register(get_types_from_msg(text, f"vision_msgs/msg/{name}"))
    return store


def definition(name: str) -> str:
    return typestore().generate_msgdef(name, ros_version=2)[0]


def views(message: Message, camera: str) -> Iterator[Standard]:
    """A state in the standard type that holds the most of it, if there is one."""
    if isinstance(message, Pose) and (matrix := message.world_from_camera) is not None:
        pose = {
            "position": dict(zip("xyz", matrix[:3, 3], strict=True)),
            "orientation": dict(zip("xyzw", quaternion(matrix[:3, :3]), strict=True)),
        }
        header = _header(message.time, camera, f"map_{message.map}")
        yield "stamped", "geometry_msgs/msg/PoseStamped", {"header": header, "pose": pose}
    elif isinstance(message, Map):
        cloud = {
            "header": _header(message.time, camera, f"map_{message.map}"),
            "height": 1,
            "width": len(message.points),
            "fields": [
                {"name": name, "offset": 4 * place, "datatype": _FLOAT32, "count": 1}
                for place, name in enumerate("xyz")
            ],
            "point_step": 12,
            "row_step": 12 * len(message.points),
            "data": message.points.astype("<f4").tobytes(),
            "is_dense": True,
        }
        yield "points", "sensor_msgs/msg/PointCloud2", cloud
    elif isinstance(message, Tracks):
        header, found = _header(message.time, camera), []
        for track in (track for track in message.tracks if track.state == "tracking"):
            x, y, w, h = track.box
            box = {
                "center": {"position": {"x": x + w / 2, "y": y + h / 2}},
                "size_x": w,
                "size_y": h,
            }
            result = {"hypothesis": {"score": track.confidence}}
            found.append({"header": header, "results": [result], "bbox": box, "id": str(track.id)})
        yield "boxes", "vision_msgs/msg/Detection2DArray", {"header": header, "detections": found}


def image_message(frame: Frame, camera: str, jpeg: bool) -> Standard:
    image, header = frame.image, _header(frame.time, camera)
    encoding = "mono8" if image.ndim == 2 else "bgr8"
    if jpeg:
        data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].data
        return (
            "image/compressed",
            COMPRESSED_IMAGE,
            {"header": header, "format": "jpeg", "data": data},
        )
    height, width = image.shape[:2]
    layout = {"height": height, "width": width, "encoding": encoding, "step": image[0].size}
    return "image", IMAGE, {"header": header, **layout, "data": image.ravel().data}


def camera_message(calibration: Camera, camera: str, time: float) -> Standard:
    info = {
        "header": _header(time, camera),
        "height": calibration.height,
        "width": calibration.width,
        "distortion_model": ROS_MODELS[calibration.model],
        "d": calibration.distortion,
        "k": calibration.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": (calibration.matrix @ np.eye(3, 4)).ravel(),
    }
    return "camera_info", CAMERA_INFO, info


def _header(time: float, camera: str, axes: str = "camera_optical") -> dict[str, Any]:
    seconds, rest = divmod(nanoseconds(time), 10**9)
    return {"stamp": {"sec": seconds, "nanosec": rest}, "frame_id": with_camera(camera, axes)}


def calibration_of(info: Any, rectified: bool, size: tuple[int, int]) -> Camera:
    """The camera of a CameraInfo of ROS 1 or 2, for raw or for rectified images."""
    fields = {name.lower(): value for name, value in vars(info).items()}
    if info.roi.width not in (0, info.width) or info.roi.height not in (0, info.height):
        raise InputError("it describes a cropped image")
    if not all(np.isfinite(fields[name]).all() for name in "kdp"):
        raise InputError("its numbers are not finite")
    stated_size = (info.width, info.height) if info.width else ()
    if rectified:
        return checked(Stated(pinhole(fields["p"].tolist()), stated_size), size)
    lens = info.distortion_model, fields["d"].tolist()
    return checked(Stated(pinhole(fields["k"].tolist()), stated_size, *lens), size)


def pixels_of(image: Any) -> NDArray[Any]:
    """The grey or BGR pixels of an Image message, at their own depth."""
    if image.encoding.lower() not in _ENCODINGS:
        raise InputError(f"images encoded as {image.encoding!r:.40} are not supported")
    code, channels, conversion = _ENCODINGS[image.encoding.lower()]
    stored = np.dtype((">" if image.is_bigendian else "<") + code)
    row = image.width * channels * stored.itemsize
    try:
        rows = image.data[: image.height * image.step].reshape(image.height, image.step)[:, :row]
        pixels = rows.view(stored).astype(code, copy=False).reshape(image.height, image.width, -1)
        if pixels.shape[2] != channels:
            raise ValueError
        if conversion is not None:
            return np.asarray(cv2.cvtColor(pixels, conversion))
    except (ValueError, cv2.error):
        raise InputError("an image's data does not fit its size") from None
    return np.asarray(pixels[..., 0] if channels == 1 else pixels)


def demosaiced(mosaic: NDArray[Any], encoding: str) -> NDArray[Any]:
    _, _, conversion = _ENCODINGS.get(encoding.lower(), ("", 0, None))
    return mosaic if conversion is None else cv2.cvtColor(mosaic, conversion)
