"""What a classifier says about one target, or about every patch of a scene."""

from dataclasses import dataclass, field
from itertools import groupby

from kinopsis.core.arrays import Box, Image
from kinopsis.core.errors import InputError

UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class Label:
    target: str = "frame"  # or region1, row1_column2, track7, person0
    label: str  # a class, or UNKNOWN
    confidence: float  # the chance that `label` is right; 0 while too little has been seen
    probabilities: dict[str, float] = field(default_factory=dict)  # UNKNOWN included
    box: Box | None = None
    cadence: float | None = None  # of a gait: steps a minute
    periodicity: float | None = None  # of a gait: from 0 (none) to 1 (it repeats exactly)


@dataclass(frozen=True, kw_only=True)
class Segmentation:
    names: tuple[str, ...]  # the last is UNKNOWN
    patches: Image  # (rows, columns): indices into `names`, spread evenly over the frame
    size: tuple[int, int]  # of the frame: width, height

    def __post_init__(self) -> None:
        if self.patches.ndim != 2 or not self.patches.size or self.patches.max() >= len(self.names):
            raise InputError("a segmentation must be a grid of indices into its names")

    def runs(self) -> list[tuple[str, float, float, float, float]]:
        """The name and box of each stretch of equal patches along a row."""
        width, height = self.size[0] / self.patches.shape[1], self.size[1] / len(self.patches)
        found = []
        for row, indices in enumerate(self.patches.tolist()):
            column = 0
            for index, run in groupby(indices):
                count = len(list(run))
                found.append(
                    (self.names[index], column * width, row * height, count * width, height)
                )
                column += count
        return found
