"""The camera model. The first pixel's centre is (0, 0); x is right, y down, z forward."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. `distortion` is k1 k2 p1 p2 k3 (radtan) or k1..k4 (equidistant)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: Literal["radtan", "equidistant"] = "radtan"
    distortion: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)
