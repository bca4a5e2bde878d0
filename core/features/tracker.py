"""Follows corners through a video.

corners = FeatureTracker().update(image, time)  # .ids, .pixels
"""

import numpy as np

from kinopsis.core.arrays import Bools, Doubles, Image, Ints, checked_image
from kinopsis.core.clock import FrameClock
from kinopsis.core.features.anchors import align_anchors, cut_anchors, empty_anchors
from kinopsis.core.features.corners import MAX_CORNERS, Corners
from kinopsis.core.features.descriptors import describe
from kinopsis.core.features.detection import detect_corners
from kinopsis.core.features.flow import borrow_motion, global_shift, refine_flow
from kinopsis.core.features.pyramid import LEVELS, Pyramid
from kinopsis.core.threads import one_thread

_IDENTITY = np.array([1.0, 0.0, 0.0, 1.0])
_SURE = 0.9  # a correlation under which a corner tries a newer patch
_LIKELY = 0.85  # and one under which it is dropped
_MAX_STRETCH = 0.35  # of a warp, beyond which its patch is renewed
_MAX_SIGMA = 0.5  # working pixels
_FLOOR = 0.15  # working pixels of error that the fit of a patch cannot show
_INFLATION = 9.0  # neighbouring pixels' errors are not independent
_REFILL = 0.88  # the share of corners left at which new ones are sought


class FeatureTracker:
    def __init__(self, first_id: int = 0) -> None:
        self._next_id = first_id
        self._pyramid: Pyramid | None = None
        self._clock = FrameClock()
        self._anchors = empty_anchors(2 * MAX_CORNERS)  # slot s has a spare at s ^ 1
        self._refill_below, self._since_refill = 0.0, 0
        self._ids, self._slots = np.empty(0, np.int64), np.empty(0, np.int64)
        self._warps = np.empty((0, 6))  # the position, then the patch's 2x2 warp
        self._motion = np.empty((0, 6))  # over the last frame: the shift, then the 2x2 warp - I
        self._fits = np.empty((0, 4))

    @one_thread
    def update(self, image: Image, time: float) -> Corners:
        before, pyramid = self._pyramid, Pyramid(checked_image(image))
        self._clock.tick(time)
        if before is None or before.source_size != pyramid.source_size:
            self._keep(np.zeros(len(self._ids), bool))
        elif len(self._ids):
            self._motion *= self._clock.stretch
            self._follow(before, pyramid)
        self._pyramid = pyramid
        self._since_refill += 1
        sparse = self._since_refill >= 8 and len(self._ids) < _REFILL * MAX_CORNERS
        if sparse or len(self._ids) <= self._refill_below:
            self._refill(pyramid)
        return self._corners(pyramid)

    def _follow(self, before: Pyramid, after: Pyramid) -> None:
        """Try each corner's own motion, then the image's, then that of its neighbours."""
        points, old_warps = self._warps[:, :2].copy(), self._warps.copy()
        found = np.zeros(len(points), bool)
        old_slots = self._slots.copy()
        self._search(before, after, found, LEVELS - 1)
        if found.mean() < 0.4:
            early = found.copy()
            self._motion[~found] = *global_shift(before, after), 0, 0, 0, 0
            self._search(before, after, found, LEVELS - 1)
            if found.sum() > 3 * early.sum():  # the first few were look-alikes
                self._warps[early], self._slots[early] = old_warps[early], old_slots[early]
                found[early] = False
        for _ in range(4):
            count = found.sum()
            borrow_motion(points, found, self._motion)
            self._search(before, after, found, 1)
            if found.sum() - count <= 0.1 * count:
                break
        self._motion[:, :2] = self._warps[:, :2] - old_warps[:, :2]
        self._keep(found)
        self._renew_stretched(after)

    def _search(self, before: Pyramid, after: Pyramid, found: Bools, top: int) -> None:
        """Look for the corners not yet `found`, starting from their `_motion`."""
        rows = np.flatnonzero(~found)
        old, slots = self._warps[rows], self._slots[rows]
        points, flow = old[:, :2].copy(), self._motion[rows, :2]
        refine_flow(before, after, points, flow, top)
        change, old_shapes = self._motion[rows, 2:] + _IDENTITY, old[:, 2:]
        warps = np.hstack([points + flow, _product(change, old_shapes)])
        fits = self._align(after, slots, warps)

        # Where the kept patch no longer fits, one from the last frame may.
        stale = np.flatnonzero(fits[:, 0] < _SURE)
        spares = slots[stale] ^ 1
        cut_anchors(before.levels[0], points[stale], spares, self._anchors)
        fresh_warps = np.hstack([points[stale] + flow[stale], change[stale]])
        fresh_fits = self._align(after, spares, fresh_warps)
        better = fresh_fits[:, 0] > fits[stale, 0]
        renewed = stale[better]
        slots[renewed], old_shapes[renewed] = spares[better], _IDENTITY
        warps[renewed], fits[renewed] = fresh_warps[better], fresh_fits[better]

        change = _product(warps[:, 2:], _inverse(old_shapes)) - _IDENTITY
        good = (fits[:, 0] > _LIKELY) & (fits[:, 1] + fits[:, 3] < _MAX_SIGMA**2)
        good &= np.square(warps[:, :2] - points - flow).sum(1) < 9
        good &= np.square(change).sum(1) < 0.5
        good &= ((warps[:, :2] > 3) & (warps[:, :2] < np.subtract(after.size, 4))).all(1)
        rows = rows[good]
        found[rows] = True
        self._warps[rows], self._slots[rows], self._fits[rows] = (
            warps[good],
            slots[good],
            fits[good],
        )
        self._motion[rows] = np.hstack([warps[:, :2] - points, 0.5 * change])[good]

    def _align(self, pyramid: Pyramid, slots: Ints, warps: Doubles) -> Doubles:
        fits = np.empty((len(slots), 4))
        align_anchors(pyramid.levels[0], slots, self._anchors, warps, fits)
        return fits

    def _renew_stretched(self, pyramid: Pyramid) -> None:
        a, b, c, d = self._warps[:, 2:].T
        stretch = np.abs(np.hypot(a + d, b - c) / 2 - 1) + np.hypot(a - d, b + c) / 2
        rows = np.flatnonzero(stretch > _MAX_STRETCH)
        cut_anchors(pyramid.levels[0], self._warps[rows, :2], self._slots[rows], self._anchors)
        self._warps[rows, 2:] = _IDENTITY

    def _keep(self, kept: Bools) -> None:
        self._ids, self._slots, self._fits = self._ids[kept], self._slots[kept], self._fits[kept]
        self._warps, self._motion = self._warps[kept], self._motion[kept]

    def _refill(self, pyramid: Pyramid) -> None:
        old = len(self._ids)
        points = detect_corners(pyramid, self._warps[:, :2], MAX_CORNERS)
        new = len(points)
        free = np.ones(MAX_CORNERS, bool)
        free[self._slots // 2] = False
        slots = 2 * np.flatnonzero(free)[:new]
        cut_anchors(pyramid.levels[0], points, slots, self._anchors)
        self._ids = np.concatenate([self._ids, self._next_id + np.arange(new)])
        self._slots = np.concatenate([self._slots, slots])
        self._warps = np.vstack([self._warps, np.hstack([points, np.tile(_IDENTITY, (new, 1))])])
        self._fits = np.vstack([self._fits, np.zeros((new, 4))])
        self._motion = np.vstack([self._motion, np.zeros((new, 6))])
        borrow_motion(self._warps[:, :2].copy(), np.arange(old + new) < old, self._motion)
        self._next_id += new
        self._refill_below, self._since_refill = _REFILL * (old + new), 0

    def _corners(self, pyramid: Pyramid) -> Corners:
        points, step = self._warps[:, :2].copy(), pyramid.step
        covariances = _INFLATION * self._fits[:, 1:] + (_FLOOR**2, 0, _FLOOR**2)
        return Corners(
            size=pyramid.source_size,
            ids=self._ids.copy(),
            pixels=(points * step + (step - 1) / 2).astype(np.float32),
            velocities=(self._motion[:, :2] * (step / self._clock.period)).astype(np.float32),
            covariances=(covariances * step**2).astype(np.float32),
            descriptors=describe(pyramid, points),
        )


def _product(left: Doubles, right: Doubles) -> Doubles:
    """Of 2x2 matrices stored as rows."""
    return np.asarray(
        left[:, [0, 0, 2, 2]] * right[:, [0, 1, 0, 1]]
        + left[:, [1, 1, 3, 3]] * right[:, [2, 3, 2, 3]]
    )


def _inverse(matrices: Doubles) -> Doubles:
    a, b, c, d = matrices.T
    return np.asarray(np.column_stack([d, -b, -c, a]) / (a * d - b * c)[:, None])
