"""A stick figure that walks, limps or marches, as joints or as video.

In metres: x is forward, y left and z up.
"""

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Image

_LIMBS = ("hip", "knee", "ankle", "elbow", "wrist")
JOINTS = ("head", "neck", *(f"{side}_{joint}" for side in ("left", "right") for joint in _LIMBS))
# In radians: the swing of the left thigh and of the right, the bend of a knee, the lift of a thigh.
GAITS = {
    "walk": (0.45, 0.45, 0.5, 0.0),
    "limp": (0.4, 0.08, 0.15, 0.0),
    "march": (0.15, 0.15, 1.4, 1.2),
}


class Walker:
    """The seed sets the build, the pace and the scene."""

    def __init__(self, gait: str = "walk", seed: int = 0, speed: float = 1.0) -> None:
        self._random = np.random.default_rng(seed)
        self._angles = np.array(GAITS[gait]) * self._random.uniform(0.9, 1.1, 4)
        self._bone = self._random.uniform(0.4, 0.46)
        self._speed = speed  # negative for the other way, and 0 on a treadmill
        self.cadence = self._random.uniform(100, 120)  # steps a minute
        wall = self._random.uniform(130, 200, (12, 24, 3)).astype(np.uint8)
        self._wall = cv2.resize(wall, (240, 120))

    def joints(self, times: Doubles, noise: float = 0.003) -> Doubles:
        """(times, JOINTS, 3)"""
        *swings, bend, lift = self._angles
        ahead = -1 if self._speed < 0 else 1

        def bone(angle: Doubles, share: float = 1.0) -> Doubles:
            down = np.column_stack([np.sin(angle), 0 * angle, -np.cos(angle)])
            return np.asarray(share * self._bone * down)

        neck = bone(0 * times - 0.08, -1.3)
        points = [1.35 * neck, neck]
        for side, swing in zip((1, -1), swings, strict=True):
            phase = np.pi * (times * self.cadence / 60 + (side < 0))
            raised = np.maximum(np.cos(phase), 0)
            thigh, arm = swing * np.sin(phase) + lift * raised, -0.4 * np.sin(phase)
            hip = 0 * neck + (0, 0.12 * side, 0)
            knee, elbow = hip + bone(thigh), neck + 2 * hip + bone(arm, 0.7)
            points += [hip, knee, knee + bone(thigh - bend * raised)]
            points += [elbow, elbow + bone(arm + 0.4, 0.6)]
        body = np.stack(points, axis=1) * (ahead, ahead, 1) + (0, 0, 2 * self._bone)
        body[..., 0] += self._speed * times[:, None]
        return np.asarray(body + self._random.normal(0, noise, body.shape))

    def video(self, times: Doubles) -> list[Image]:
        """Seen from the side, passing the middle of the picture halfway through."""
        poses = self.joints(times, noise=0) - (self._speed * times.mean(), 0, 0)
        images = []
        for pose in (poses[..., ::2] * (45, -45) + (120, 105)).round().astype(np.int32):
            image = self._wall.copy()
            for chains, colour, width in (
                ([[2, 3, 4], [7, 8, 9]], (90, 50, 30), 6),
                ([[1, 5, 6], [1, 10, 11]], (40, 40, 150), 4),
                ([[0, 1, 2]], (40, 40, 150), 10),
            ):
                cv2.polylines(image, [pose[c] for c in chains], False, colour, width, cv2.LINE_AA)
            images.append(np.asarray(image, np.uint8))
        return images
