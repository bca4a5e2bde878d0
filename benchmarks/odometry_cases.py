"""Sequences with ground truth, altered copies of them, and the scores of live poses."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinopsis.core.geometry.camera import Camera
from kinopsis.core.geometry.rigid import inverse, pose_matrix, rotation_vector
from kinopsis.stream import load_camera, open_source


@dataclass(frozen=True)
class Case:
    frames: list  # grey
    rate: float
    camera: Camera
    truth: np.ndarray  # (frames, 4, 4), NaN where there is none


def load(folder):
    frames = list(open_source(folder / "video.mp4"))
    rate = round((len(frames) - 1) / frames[-1].time, 3)
    rows, truth = np.loadtxt(folder / "groundtruth.txt"), np.full((len(frames), 4, 4), np.nan)
    truth[np.rint(rows[:, 0] * rate).astype(int)] = pose_matrix(rows[:, 1:])
    greys = [cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY) for frame in frames]
    return Case(greys, rate, load_camera(folder / "camera.yaml"), truth)


def picked(case, rows):
    frames = [case.frames[row] for row in rows]
    return replace(case, frames=frames, truth=case.truth[list(rows)])


def mirrored(case):
    camera, flip = case.camera, np.diag([-1.0, 1, 1, 1])
    k1, k2, p1, p2, k3 = camera.distortion
    camera = replace(camera, cx=camera.width - 1 - camera.cx, distortion=(k1, k2, p1, -p2, k3))
    return Case(
        [cv2.flip(each, 1) for each in case.frames], case.rate, camera, flip @ case.truth @ flip
    )


def rescaled(case, factor):
    size = round(case.camera.width * factor), round(case.camera.height * factor)
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    frames = [cv2.resize(each, size, interpolation=how) for each in case.frames]
    return replace(case, frames=frames, camera=case.camera.resized(*size))


def uneven(case):
    """Frames dropped in waves and the rest stamped evenly, so that no speed is constant."""
    rows = np.arange(len(case.frames))
    chance = 0.7 + 0.3 * np.cos(rows * 12 / len(rows))
    return picked(case, np.unique(np.floor(np.cumsum(chance)), return_index=True)[1])


def covered(case):
    """Black for half a second, two thirds of the way in."""
    first, frames = 2 * len(case.frames) // 3, list(case.frames)
    for index in range(first, first + round(case.rate / 2)):
        frames[index] = np.zeros_like(frames[index])
    return replace(case, frames=frames)


def intruded(case):
    """A textured board, a fifth of the image, crosses it to and fro every eight seconds."""
    width, height = case.camera.size
    across, down = width // 3, 3 * height // 5
    speckles = np.random.default_rng(0).integers(0, 256, (down // 9, across // 9), np.uint8)
    board, frames = cv2.resize(speckles, (across, down), interpolation=cv2.INTER_CUBIC), []
    for index, frame in enumerate(case.frames):
        phase = index / case.rate * np.pi / 4
        left, top = int(across * (1 + np.sin(phase))), int(down / 3 * (1 + np.sin(2.3 * phase) / 2))
        frames.append(frame.copy())
        frames[-1][top : top + down, left : left + across] = board
    return replace(case, frames=frames)


def dim(case):
    """A quarter of the light, and sensor noise."""
    noise = np.random.default_rng(0).normal(10, 2, (7, *case.frames[0].shape)).astype(np.uint8)
    return replace(case, frames=[each // 4 + noise[i % 7] for i, each in enumerate(case.frames)])


VARIANTS = {
    "plain": lambda case: case,
    "mirrored": mirrored,
    "reversed": lambda case: picked(case, range(len(case.frames))[::-1]),
    "smaller": lambda case: rescaled(case, 0.75),
    "late": lambda case: picked(case, range(len(case.frames) // 8, len(case.frames))),
    "uneven": uneven,
    "hasty": lambda case: replace(picked(case, range(0, len(case.frames), 3)), rate=case.rate / 3),
    "dim": dim,
    "covered": covered,
    "intruded": intruded,
}


def score(poses, truth, rate):
    """Of the map with the most frames: the error after one similarity, and of turns in a second."""
    states = np.array([pose.state for pose in poses])
    maps = np.array([pose.map for pose in poses])
    longest = maps == np.bincount(maps, states == "tracking").argmax()
    posed = longest & (states == "tracking")
    oriented = longest & [pose.world_from_camera is not None for pose in poses]
    known = np.isfinite(truth[:, 0, 0])
    scores = {"posed": posed.mean(), "oriented": oriented.mean(), "ate": np.nan, "turn": np.nan}
    if (posed & known).sum() >= 10:
        rows = np.flatnonzero(posed & known)
        got = np.array([poses[row].world_from_camera for row in rows])
        scores["ate"] = trajectory_error(got[:, :3, 3], truth[rows, :3, 3])
    if (oriented & known).sum() > rate + 1:
        rows, step = np.flatnonzero(oriented & known), round(rate)
        got, want = np.array([poses[row].world_from_camera for row in rows]), truth[rows]
        drift = inverse(inverse(got[:-step]) @ got[step:]) @ inverse(want[:-step]) @ want[step:]
        angles = np.linalg.norm(rotation_vector(drift[:, :3, :3]), axis=1)
        scores["turn"] = np.degrees(np.median(angles))
    return scores


def trajectory_error(got, want):
    """The root mean square distance after the best similarity (Umeyama, 1991)."""
    got, want = got - got.mean(0), want - want.mean(0)
    u, singular, vt = np.linalg.svd(want.T @ got)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])
    fitted = singular @ signs / (got**2).sum() * got @ (u * signs @ vt).T
    return float(np.sqrt(((want - fitted) ** 2).sum(1).mean()))
