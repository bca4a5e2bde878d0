"""Every posed frame, relative to a keyframe, so that it follows the map's corrections."""

import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.geometry.rigid import inverse, pose_row, rigid
from kinopsis.core.sfm.atlas import Atlas

MAX_FRAMES = 2**17  # when full, every second frame is dropped

_FRAME = np.dtype([("time_ns", np.int64), ("keyframe", np.int16), ("pose", np.float32, (3, 4))])


class Trail:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._store = np.zeros(MAX_FRAMES, _FRAME)
        self._frames = self._store[:0]

    def add(self, time: float, pose: Doubles, keyframe: int) -> None:
        if len(self._frames) == len(self._store):
            self._keep(np.arange(0, len(self._frames), 2))
        self._frames = self._store[: len(self._frames) + 1]
        self._frames[-1] = round(time * 1e9), keyframe, self._relative(pose, keyframe)

    def hand_over(self, keyframe: int, heir: int | None) -> None:
        """Before a keyframe is removed. Without an heir its frames go too."""
        orphans = self._frames["keyframe"] == keyframe
        if heir is None:
            self._keep(np.flatnonzero(~orphans))
        else:
            self._frames["pose"][orphans] = self._relative(
                self._poses(np.flatnonzero(orphans)), heir
            )
            self._frames["keyframe"][orphans] = heir

    def longest_map(self) -> int | None:
        numbers, counts = np.unique(self._atlas.maps[self._frames["keyframe"]], return_counts=True)
        return int(numbers[counts.argmax()]) if len(counts) else None

    def trajectory(self, number: int) -> tuple[Ints, Doubles]:
        rows = np.flatnonzero(self._atlas.maps[self._frames["keyframe"]] == number)
        return self._frames["time_ns"][rows], pose_row(self._poses(rows))

    def _relative(self, poses: Doubles, keyframe: int) -> Doubles:
        relative = (inverse(self._atlas.poses[keyframe]) @ poses)[..., :3, :]
        relative[..., 3] *= self._atlas.nearness[keyframe]  # so that it follows a change of scale
        return relative

    def _poses(self, rows: Ints) -> Doubles:
        keyframes, relative = self._frames["keyframe"][rows], self._frames["pose"][rows]
        shifts = relative[..., 3] / self._atlas.nearness[keyframes, None]
        return np.asarray(self._atlas.poses[keyframes] @ rigid(relative[..., :3], shifts))

    def _keep(self, rows: Ints) -> None:
        self._store[: len(rows)] = self._frames[rows]
        self._frames = self._store[: len(rows)]
