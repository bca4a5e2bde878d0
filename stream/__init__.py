"""Moving and storing data: the bus, message types, sources and file formats."""

from typing import TYPE_CHECKING

from kinopsis.core.lazy import lazy_names

if TYPE_CHECKING:
    from kinopsis.stream.calibration import load_camera
    from kinopsis.stream.sources.opening import open_source
    from kinopsis.stream.video_writer import VideoWriter

__all__ = ["VideoWriter", "load_camera", "open_source"]

__getattr__ = lazy_names(
    VideoWriter="kinopsis.stream.video_writer",
    load_camera="kinopsis.stream.calibration",
    open_source="kinopsis.stream.sources.opening",
)
