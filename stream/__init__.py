"""Moving and storing data: the bus, message types, sources and file formats."""

from typing import TYPE_CHECKING

from kinopsis.core.lazy import lazy_names

if TYPE_CHECKING:
    from kinopsis.stream.bus.commands import send_command
    from kinopsis.stream.bus.publisher import Publisher
    from kinopsis.stream.bus.subscription import subscribe
    from kinopsis.stream.calibration import load_camera
    from kinopsis.stream.camera_file import save_camera
    from kinopsis.stream.maps import load_map, save_map
    from kinopsis.stream.messages.tracks import Detections
    from kinopsis.stream.recording.reader import Recording
    from kinopsis.stream.sources.opening import open_source
    from kinopsis.stream.video_writer import VideoWriter

__all__ = [
    "Detections",
    "Publisher",
    "Recording",
    "VideoWriter",
    "load_camera",
    "load_map",
    "open_source",
    "save_camera",
    "save_map",
    "send_command",
    "subscribe",
]

__getattr__ = lazy_names(
    Detections="kinopsis.stream.messages.tracks",
    Publisher="kinopsis.stream.bus.publisher",
    send_command="kinopsis.stream.bus.commands",
    subscribe="kinopsis.stream.bus.subscription",
    VideoWriter="kinopsis.stream.video_writer",
    load_camera="kinopsis.stream.calibration",
    load_map="kinopsis.stream.maps",
    save_camera="kinopsis.stream.camera_file",
    save_map="kinopsis.stream.maps",
    Recording="kinopsis.stream.recording.reader",
    open_source="kinopsis.stream.sources.opening",
)
