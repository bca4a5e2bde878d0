"""Writes one file of a recording."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import msgspec
from mcap.writer import CompressionType, Writer

from kinopsis.core.geometry.camera import Camera
from kinopsis.stream import linux
from kinopsis.stream.bus import wire
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.packets import Packets
from kinopsis.stream.messages.status import Status
from kinopsis.stream.messages.topics import camera_of
from kinopsis.stream.recording import layout, schema, standard
from kinopsis.stream.recording.cdr import Cdr
from kinopsis.stream.recording.layout import Header, RecordedCommand, RecordedStep, Role

_CHUNK_BYTES = 1 << 20


class RecordingWriter:
    """Messages are safe from the death of this process once `flush` has returned.

    `calibrations` are by camera, whose name is "" unless there are several. `files` are attached.
    Raw frames must not be `packed`: at 1080p that takes twice a frame's time.
    """

    def __init__(
        self,
        path: Path,
        header: Header,
        calibrations: Mapping[str, Camera] | None = None,
        files: Mapping[str, Path] | None = None,
        packed: bool = True,
    ) -> None:
        self.path = path
        self._calibrations = calibrations or {}
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}
        self._file = path.open("xb")
        packing = CompressionType.ZSTD if packed else CompressionType.NONE
        self._writer = Writer(self._file, _CHUNK_BYTES, packing)
        try:
            self._begin(header, files or {})
        except OSError:
            self.abandon()
            path.unlink()
            raise

    def _begin(self, header: Header, files: Mapping[str, Path]) -> None:
        self._writer.start("ros2", "kinopsis")
        described = {"version": str(layout.VERSION), "header": msgspec.json.encode(header).decode()}
        self._writer.add_metadata(layout.METADATA, described)
        for name, file in files.items():
            if file.is_file():
                self._writer.add_attachment(
                    0, 0, name, "application/octet-stream", file.read_bytes()
                )
        self.flush()

    @property
    def size(self) -> int:
        return self._file.tell()

    def write(
        self, topic: str, message: Message, sequence: int = 0, time: float | None = None
    ) -> None:
        """Store a state, and what it is in a standard type. `time` is on the frames' clock."""
        time = message.time if time is None else time
        role: Role = "packets" if isinstance(message, Packets) else "messages"
        if role == "packets":
            self._calibrate(topic, time, again=False)
        self._add(topic, "", None if isinstance(message, Status) else role, message, time, sequence)
        for suffix, kind, view in standard.views(message, camera_of(topic)):
            self._add(topic, suffix, None, view, time, kind=kind)

    def write_image(self, topic: str, frame: Frame, jpeg: bool) -> None:
        """Store a frame as ROS does, with its calibration beside it."""
        self._calibrate(topic, frame.time, again=True)
        suffix, kind, image = standard.image_message(frame, camera_of(topic), jpeg)
        self._add(camera_of(topic), suffix, "images", image, frame.time, frame.index, kind)

    def write_step(self, topic: str, index: int, time: float, step: wire.Step) -> None:
        commands = [(command.name, command.arguments) for command in step.commands]
        stored = RecordedStep(index, step.life, step.resumed, step.inputs, step.repeats, commands)
        self._add(topic, "steps", "steps", stored, time)
        for name, arguments in commands:
            text = msgspec.json.encode(arguments, enc_hook=wire.plain).decode()
            self._add(
                "commands", "", "commands", RecordedCommand(index, time, topic, name, text), time
            )

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        linux.write_back(self._file.fileno())  # or `close` would stall for gigabytes

    def close(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()

    def abandon(self) -> None:
        """Leave the file as it is, after the disk has failed."""
        with suppress(OSError):
            self._file.close()

    def _calibrate(self, topic: str, time: float, again: bool) -> None:
        camera = camera_of(topic)
        if camera in self._calibrations and (
            again or _ros_topic(camera, "camera_info") not in self._channels
        ):
            suffix, kind, info = standard.camera_message(self._calibrations[camera], camera, time)
            self._add(camera, suffix, "calibration", info, time, kind=kind)

    def _add(
        self,
        topic: str,
        suffix: str,
        role: Role | None,
        value: Any,
        time: float,
        sequence: int = 0,
        kind: str | None = None,
    ) -> None:
        source: Any = kind or type(value)
        name, definition, cdr = _type(source)
        data, ros_topic = cdr.encode(value), _ros_topic(topic, suffix)
        key = ros_topic if suffix else topic
        if key not in self._channels:
            if name not in self._schemas:
                self._schemas[name] = self._writer.register_schema(
                    name, "ros2msg", definition.encode()
                )
            about = {"offered_qos_profiles": "", "role": role or "", "topic": topic}
            about["version"] = str(getattr(value, "version", 1))
            self._channels[key] = self._writer.register_channel(
                ros_topic, "cdr", self._schemas[name], about
            )
        stamp = layout.nanoseconds(time)
        self._writer.add_message(
            self._channels[key], stamp, cast(bytes, data), stamp, sequence % 2**32
        )


@cache
def _type(kind: str | type) -> tuple[str, str, Cdr]:
    name, text = (
        (kind, standard.definition(kind)) if isinstance(kind, str) else schema.definition(kind)
    )
    return name, text, Cdr(text)


def _ros_topic(topic: str, suffix: str) -> str:
    """ROS allows letters, digits and underscores, with no digit first."""
    words = (
        re.sub(r"\W|^(?=\d)", "_", word, flags=re.ASCII) for word in f"{topic}/{suffix}".split("/")
    )
    return "".join(f"/{word}" for word in words if word)
