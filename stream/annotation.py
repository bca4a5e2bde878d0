"""Draws a frame's results on a copy of it."""

from collections.abc import Iterable
from typing import Any, cast

import cv2
import numpy as np

from kinopsis.core.arrays import Box, Image
from kinopsis.stream.messages.base import Message
from kinopsis.stream.messages.labels import Labels
from kinopsis.stream.messages.odometry import Features, Pose
from kinopsis.stream.messages.tracks import Tracks
from kinopsis.stream.palette import colour

DRAWN: tuple[type[Message], ...] = (Features, Labels, Tracks, Pose)  # lowest layer first

Colour = tuple[int, ...]

_WHITE, _GREY, _CORNER = (255, 255, 255), (160, 160, 160), (140, 235, 120)


def annotated(image: Image, results: Iterable[Message]) -> Image:
    canvas = _Canvas(image)
    for message in sorted(results, key=lambda message: DRAWN.index(type(message))):
        if isinstance(message, Features):
            canvas.dots(message.pixels, _CORNER)
        elif isinstance(message, Labels):
            _draw_labels(canvas, message)
        elif isinstance(message, Tracks):
            _draw_tracks(canvas, message)
        elif isinstance(message, Pose):
            state = f"map {message.map}: {message.reason or message.state}"
            canvas.text(state, (0, len(image)), _WHITE)
    return canvas.image


def _draw_tracks(canvas: "_Canvas", message: Tracks) -> None:
    for track in message.tracks:
        ink = _ink(track.id) if track.state == "tracking" else _GREY
        canvas.dots(track.particles, ink)
        if track.outline is not None:
            outline = track.outline.round().astype(np.int32)
            cv2.polylines(canvas.image, [outline], True, ink, canvas.pen, cv2.LINE_AA)
        canvas.box(track.box, ink)
        name = max(track.identities, key=track.identities.__getitem__) if track.identities else ""
        sureness = f"{track.confidence:.0%}" if track.state == "tracking" else "lost"
        canvas.text(f"#{track.id} {name} {sureness}".replace("  ", " "), track.box[:2], ink)


def _draw_labels(canvas: "_Canvas", message: Labels) -> None:
    if segmentation := message.segmentation:
        inks = np.array([*map(_ink, range(len(segmentation.names) - 1)), _GREY], np.uint8)
        size = canvas.image.shape[1::-1]
        tint = cv2.resize(inks[segmentation.patches], size, interpolation=cv2.INTER_NEAREST)
        cv2.addWeighted(canvas.image, 0.7, tint, 0.3, 0, canvas.image)
    for label in message.labels:
        x, y, w, h = label.box or (0, 0, 0, 0)
        if label.box and "track" not in label.target:
            canvas.box((x, y, w, h), _WHITE)
        sureness = f" {label.confidence:.0%}" if label.confidence else ""
        canvas.text(label.label + sureness, (x, y + h), _WHITE)


def _ink(number: int) -> Colour:
    return tuple(bytes.fromhex(colour(number)[1:])[::-1])


class _Canvas:
    def __init__(self, image: Image) -> None:
        grey = image.ndim == 2
        self.image = cast(Image, cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)) if grey else image.copy()
        self._scale = max(max(image.shape) / 1400, 0.35)
        self.pen = max(round(3.5 * self._scale), 1)
        square = np.indices((self.pen + 2,) * 2).reshape(2, -1).T - (self.pen + 1) / 2
        self._disc = np.ceil(square[np.hypot(*square.T) <= self.pen / 2 + 1]).astype(np.int64)

    def dots(self, points: Any, ink: Colour) -> None:
        """All in one assignment: OpenCV would fill a polygon for each."""
        x, y = (points.round().astype(np.int64)[:, None] + self._disc).reshape(-1, 2).T
        inside = (x >= 0) & (x < self.image.shape[1]) & (y >= 0) & (y < len(self.image))
        self.image[y[inside], x[inside]] = ink

    def box(self, box: Box, ink: Colour) -> None:
        cv2.rectangle(self.image, [round(side) for side in box], ink, self.pen)

    def text(self, text: str, corner: tuple[float, float], ink: Colour) -> None:
        """On a dark plate whose lower left is `corner`, moved into the image if need be."""
        font, pad = cv2.FONT_HERSHEY_SIMPLEX, 2 * self.pen + 1
        (width, height), _ = cv2.getTextSize(text, font, self._scale, 1)
        x = max(min(round(corner[0]), self.image.shape[1] - width - 2 * pad), 0)
        y = min(max(round(corner[1]), height + 2 * pad), len(self.image))
        plate = x, y - height - 2 * pad, width + 2 * pad, height + 2 * pad
        cv2.rectangle(self.image, plate, (24, 20, 16), cv2.FILLED)
        cv2.putText(self.image, text, (x + pad, y - pad), font, self._scale, ink, 1, cv2.LINE_AA)
