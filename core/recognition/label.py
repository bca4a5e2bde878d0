"""What a classifier says about one target, or about every patch of a scene."""

from dataclasses import dataclass, field

from kinopsis.core.arrays import Box, Image

UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class Label:
    target: str = "frame"  # or region1, row1_column2, track7, joints0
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
