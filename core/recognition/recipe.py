"""How a model turns what it sees into descriptors."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError

Kind = Literal["texture", "gait", "joints"]
Method = Literal["statistics", "martin", "chordal", "binet-cauchy", "binet-cauchy-state"]
Fit = Literal["autoregression", "subspace", "factor", "periodic", "non-gaussian"]

STRIDES = (1, 2, 3)  # a model serves its rate, a half of it and a third
LEAST_FRAMES = 10  # of a clip or window: at a third of the rate, four are left
MOST_FRAMES = 1200  # of a window
MOST_JOINTS = 256


def usual_seconds(kind: Kind, rate: float) -> float:
    """The length of a window, unless the clips are shorter."""
    seconds = {"texture": max(2.0, 60 / rate), "gait": 2.5, "joints": 6.0}[kind]
    return min(max(seconds, LEAST_FRAMES / rate), MOST_FRAMES / rate)


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    kind: Kind
    rate: float  # frames a second
    seconds: float  # the length of the sliding window
    method: Method = "statistics"
    fit: Fit = "autoregression"  # of the linear system that the other methods compare

    # A texture is looked at in two ways: shrunk to the area at which whole clips were seen
    # (0 if it was taught on part of a scene), and shrunk by the same factor as they were.
    pixels: int = 0
    shrink: float = 1.0

    joints: tuple[str, ...] = ()
    # Every skeleton is turned to face as this one does.
    stance: Doubles = field(default_factory=lambda: np.zeros((0, 3)))

    def __post_init__(self) -> None:
        if not 0.01 <= self.rate <= 1000:
            raise InputError(f"{self.rate:g} frames a second is not between 0.01 and 1000")
        if not LEAST_FRAMES - 0.5 <= self.seconds * self.rate <= MOST_FRAMES + 0.5:
            raise InputError(
                f"a window of {self.seconds:g} s is not between {LEAST_FRAMES} and {MOST_FRAMES}"
                f" frames long, at {self.rate:g} a second"
            )
        if not (0 <= self.pixels <= 1 << 20 and 1 <= self.shrink <= 1000):
            raise InputError("the working size is out of range")
        shaped = self.stance.shape in ((len(self.joints), 2), (len(self.joints), 3))
        counted = 2 <= len(self.joints) <= MOST_JOINTS or self.kind != "joints"
        if not (shaped and counted and np.isfinite(self.stance).all()):
            raise InputError(f"a skeleton needs 2 to {MOST_JOINTS} joints, of 2 or 3 coordinates")

    @property
    def rates(self) -> list[float]:
        return [self.rate / stride for stride in STRIDES]

    @property
    def has_patches(self) -> bool:
        return self.kind == "texture" and self.method == "statistics"
