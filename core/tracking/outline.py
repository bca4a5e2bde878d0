"""Closed B-spline outlines in a linear shape space, and their dynamics (Blake and Isard).

An outline's control points are Q = Q0 + W x, for a short vector x. The first two entries of x are
the centre, and every entry is in pixels: a unit moves the curve by about one pixel.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Box, Doubles
from kinopsis.core.errors import InputError

CONTROL_POINTS, NORMALS = 16, 32
AFFINE = 6  # entries of x: x, y, growth, turn, stretch, shear


class ShapeSpace:
    """The affine images of a template, plus whatever else it takes to reach some key outlines.

    An outline is a closed (n, 2) polygon, in pixels. Key outlines start at the matching point.
    """

    def __init__(self, template: ArrayLike, keys: Sequence[ArrayLike] = ()) -> None:
        controls = _controls(template)
        centre = controls.mean(axis=0)
        self.template = controls - centre  # Q0
        self.radius = math.sqrt((self.template**2).sum(axis=1).mean())
        x, y = self.template.T / self.radius
        one, zero = np.ones(len(x)), np.zeros(len(x))
        affine = np.array([(one, zero), (zero, one), (x, y), (-y, x), (x, -y), (y, x)])
        modes = affine.swapaxes(1, 2).reshape(AFFINE, -1)
        for key in keys:
            offset = (_controls(key) - self.template).ravel()
            rest = offset - offset @ np.linalg.pinv(modes) @ modes
            if (size := math.sqrt(rest @ rest / CONTROL_POINTS)) > 0.01 * self.radius:
                modes = np.vstack([modes, rest / size])
        self.modes = modes.reshape(-1, CONTROL_POINTS, 2)  # W
        self.start = np.append(centre, np.zeros(len(modes) - 2))  # the x of the template as given
        basis = _basis(NORMALS)
        self.curve_template = basis @ self.template
        self.curve_modes = basis @ self.modes

    def curve(self, shapes: Doubles) -> Doubles:
        """(..., NORMALS, 2) points, clockwise on the screen, for (..., entries) shapes."""
        return np.asarray(self.curve_template + np.tensordot(shapes, self.curve_modes, axes=1))

    def fit(self, outlines: Iterable[ArrayLike]) -> Doubles:
        """The shape nearest to each outline, which starts at the template's first point."""
        offsets = [(_controls(outline) - self.template).ravel() for outline in outlines]
        return np.asarray(offsets @ np.linalg.pinv(self.modes.reshape(len(self.modes), -1)))


@dataclass(frozen=True)
class Dynamics:
    """A second-order autoregression: each `interval` seconds a shape's step v and then x change by

    v' = v + offset + [x v] gains + w noise,    x' = x + v',    w standard normal.
    """

    offset: Doubles  # (entries,)
    gains: Doubles  # (2 entries, entries)
    noise: Doubles  # (entries, entries)
    interval: float

    @classmethod
    def smooth(cls, space: ShapeSpace) -> "Dynamics":
        """For any target: it drifts and grows freely, and keeps roughly to its form."""
        extra = len(space.start) - AFFINE
        spring = np.array([0, 0, 0.003, 0.002, 0.02, 0.03] + [0.02] * extra)
        friction = np.array([0.3, 0.3, 0.7, 0.6, 0.7, 0.7] + [0.6] * extra)
        noise = np.array([0.14, 0.14, 0.018, 0.02, 0.012, 0.008] + [0.03] * extra) * space.radius
        gains = -np.vstack([np.diag(spring), np.diag(friction)])
        return cls(np.zeros(len(noise)), gains, np.diag(noise), 1 / 30)

    def transition(self, elapsed: float) -> tuple[Doubles, Doubles, Doubles]:
        """F, d and Q of [x v]' = F [x v] + d + N(0, Q), for any time."""
        steps = max(1, math.ceil(elapsed / self.interval - 0.25))
        part, entries = elapsed / self.interval / steps, len(self.offset)
        spread = np.vstack([part * np.eye(entries), np.eye(entries)])  # a change of v, on [x v]
        once = np.eye(2 * entries) + part * (np.eye(2 * entries, k=entries) + spread @ self.gains.T)
        shock = part * spread @ self.noise.T @ self.noise @ spread.T
        matrix, shift, covariance = np.eye(2 * entries), np.zeros(2 * entries), 0 * shock
        for _ in range(steps):
            matrix, shift = once @ matrix, once @ shift + part * spread @ self.offset
            covariance = once @ covariance @ once.T + shock
        return matrix, shift, covariance


def learn_dynamics(shapes: ArrayLike, interval: float) -> Dynamics:
    """The maximum-likelihood dynamics of a track: (frames, entries) shapes, `interval` s apart."""
    track = np.asarray(shapes, float)
    if track.ndim != 2 or not np.isfinite(track).all() or not interval > 0:
        raise InputError("a track must be finite (frames, entries) shapes, a positive time apart")
    if len(track) < (least := 4 * track.shape[1] + 4):
        raise InputError(f"learning these dynamics takes {least} frames, not {len(track)}")
    steps = np.diff(track, axis=0)
    causes, effects = np.hstack([track[1:-1], steps[:-1]]), np.diff(steps, axis=0)
    centred = causes - causes.mean(axis=0)
    gains = np.linalg.lstsq(centred, effects, rcond=1e-6)[0]
    offset = (effects - causes @ gains).mean(axis=0)
    residuals = effects - offset - causes @ gains
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    return Dynamics(offset, gains, (axes * np.sqrt(variances.clip(min=0))).T, interval)


def in_box(box: Box, outline: ArrayLike | None = None) -> Doubles:
    """An outline, by default an ellipse, stretched to fill a box."""
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    points = points if outline is None else _polygon(outline)
    return np.asarray((points - points.min(axis=0)) / np.ptp(points, axis=0) * box[2:] + box[:2])


def _basis(count: int) -> Doubles:
    """(count, CONTROL_POINTS): the periodic cubic B-splines at evenly spaced places."""
    places = np.arange(count)[:, None] * CONTROL_POINTS / count - np.arange(CONTROL_POINTS)
    apart = np.abs((places + CONTROL_POINTS / 2) % CONTROL_POINTS - CONTROL_POINTS / 2)
    return np.asarray(((2 - apart).clip(min=0) ** 3 - 4 * (1 - apart).clip(min=0) ** 3) / 6)


_CONTROLS_FROM_POINTS = np.linalg.pinv(_basis(8 * CONTROL_POINTS))


def _controls(outline: ArrayLike) -> Doubles:
    """The control points of the spline nearest to a polygon, clockwise on the screen."""
    points = _polygon(outline)
    closed = np.vstack([points, points[0]])[:: 1 if _signed_area(points) > 0 else -1]
    lengths = np.append(0, np.hypot(*np.diff(closed, axis=0).T).cumsum())
    places = np.linspace(0, lengths[-1], _CONTROLS_FROM_POINTS.shape[1], endpoint=False)
    even = np.column_stack([np.interp(places, lengths, axis) for axis in closed.T])
    return np.asarray(_CONTROLS_FROM_POINTS @ even)


def _polygon(outline: ArrayLike) -> Doubles:
    points = np.asarray(outline, float)
    if points.ndim != 2 or points.shape[1] != 2 or not 1e-3 < abs(_signed_area(points)) < np.inf:
        raise InputError("an outline must be finite (n, 2) points that enclose some area")
    return points


def _signed_area(points: Doubles) -> float:
    following = np.roll(points, -1, axis=0)
    return float((points[:, 0] * following[:, 1] - points[:, 1] * following[:, 0]).sum() / 2)
