"""labels.csv; and, if there are any, gait rhythms, segmentations and what was taught."""

import re
from pathlib import Path

from kinopsis.stream.files import write_whole
from kinopsis.stream.messages.labels import Labels, Taught
from kinopsis.stream.results.base import ResultWriter
from kinopsis.stream.results.tables import Tables

_HEADERS = {
    "labels.csv": "frame,time,target,label,confidence",
    "gait.csv": "frame,time,target,cadence,periodicity",
    "segments.csv": "frame,time,label,x,y,w,h",
}


def as_text(value: str) -> str:
    """Keeps a spreadsheet from taking a user's text for a formula."""
    return f"'{value}" if re.match(r"\s*[=+\-@]|[\t\r]", value) else value


class LabelsWriter(ResultWriter):
    reads = (Labels,)
    files = tuple(_HEADERS)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tables = Tables(folder, _HEADERS)
        self._segments: list[tuple[str, float, float, float, float]] = []
        self._labels = self._tables["labels.csv"]

    def write(self, message: Labels) -> None:
        stamp = message.index, f"{message.time:.6f}"
        for label in message.labels:
            start = *stamp, as_text(label.target)
            verdict = as_text(label.label), f"{label.confidence:.3f}"
            self._labels.writerow((*start, *verdict))
            if label.periodicity is not None:
                cadence = "" if label.cadence is None else f"{label.cadence:.1f}"
                self._tables["gait.csv"].writerow((*start, cadence, f"{label.periodicity:.3f}"))
        if message.segmentation and (segments := message.segmentation.runs()) != self._segments:
            self._segments = segments
            for name, *box in segments:
                sides = (f"{number:.1f}" for number in box)
                self._tables["segments.csv"].writerow((*stamp, as_text(name), *sides))

    def close(self) -> None:
        self._tables.close()


class TaughtWriter(ResultWriter):
    """Keeps the model as it is after the latest lesson."""

    reads = (Taught,)
    files = ("taught_texture.model", "taught_gait.model", "taught_joints.model")

    def write(self, message: Taught) -> None:
        if message.model:
            write_whole(self.folder / f"taught_{message.kind}.model", message.model, overwrite=True)

    def close(self) -> None:
        pass
