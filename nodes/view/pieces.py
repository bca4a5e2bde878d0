"""Messages as the page takes them: two lengths, some JSON, and a JPEG or an array of points."""

import struct
from typing import Any

import cv2

from kinopsis.stream.bus.wire import to_json
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.labels import Labels, Taught
from kinopsis.stream.messages.odometry import Features, Map, Pose
from kinopsis.stream.messages.status import Status
from kinopsis.stream.messages.tracks import Tracks

_LONGEST_SIDE = 960
_JPEG = cv2.IMWRITE_JPEG_QUALITY, 80
_MOST_POINTS = 20_000


def frame(camera: str, shown: Frame, results: list[Message]) -> bytes:
    height, width = shown.image.shape[:2]
    facts: dict[str, Any] = {"index": shown.index, "time": shown.time, "size": (width, height)}
    for message in results:
        if isinstance(message, Features):
            facts["corners"] = message.pixels.astype(float).round(1).ravel()
        elif isinstance(message, Tracks):
            facts["tracks"] = message.tracks
        elif isinstance(message, Labels | Pose):
            facts[message.topic] = message
    image: Any = shown.image
    if (shrink := _LONGEST_SIDE / max(width, height)) < 1:
        image = cv2.resize(image, (max(round(width * shrink), 1), max(round(height * shrink), 1)))
    return _packed("frame", camera, facts, cv2.imencode(".jpg", image, _JPEG)[1].tobytes())


def cloud(camera: str, message: Map) -> bytes:
    points = message.points[:: len(message.points) // _MOST_POINTS + 1]
    facts = {"map": message.map, "index": message.index, "keyframes": message.keyframes[:, :3]}
    return _packed("map", camera, facts, points.astype("<f4").tobytes())


def status(message: Status) -> bytes:
    return _packed("status", "", {"nodes": message.nodes})


def lesson(camera: str, message: Taught) -> bytes:
    return _packed("taught", camera, {"label": message.label, "problem": message.problem})


def _packed(kind: str, camera: str, facts: dict[str, Any], blob: bytes = b"") -> bytes:
    text = to_json({"kind": kind, "camera": camera, **facts})
    return struct.pack("<II", len(text), len(blob)) + text + blob
