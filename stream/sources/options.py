"""The choices that a source takes. This module is light: settings import it."""

import math
from dataclasses import dataclass

from kinopsis.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    start: float | None = None  # seconds after the first frame
    end: float | None = None  # likewise; a frame at this time is left out
    size: tuple[int, int] | None = None  # width and height to ask of a webcam
    rate: float | None = None  # to ask of a webcam; or of images that have no times
    topic: str | None = None  # the images of a bag; or the camera folder of a data set
    timeout: float = 5.0  # seconds of silence after which a camera counts as down

    def __post_init__(self) -> None:
        if not 0 <= (self.start or 0) < math.inf:
            raise InputError(f"start must be 0 or more seconds, not {self.start}")
        if self.end is not None and not self.end > (self.start or 0):
            raise InputError(f"end ({self.end}) must come after start ({self.start or 0})")
        for name, value in ("rate", self.rate), ("timeout", self.timeout):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be more than 0, not {value}")
        if self.size is not None and min(self.size) < 1:
            raise InputError(f"size must be a width and a height in pixels, not {self.size}")
