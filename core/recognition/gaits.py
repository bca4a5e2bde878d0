"""What a window of a centred gait signal says: its descriptor, and its rhythm."""

from functools import cache

import numpy as np

from kinopsis.core.arrays import Doubles, Floats

SILHOUETTE = (16, 14)  # rows and columns
SILHOUETTE_LAG = 0.08  # seconds over which change is measured
JOINT_LAG = 0.13
MOST_CHANNELS = 54  # more coordinates are mixed down to this many


def describe_silhouettes(signal: Doubles, rate: float) -> Floats:
    """The mean shape, where it changes, and how the sway and spread of eight bands go together."""
    frames, rows, columns = signal.shape
    blurred = _blur(rows) @ signal @ _blur(columns)
    mean = blurred.mean(axis=0)
    lag = _lag(SILHOUETTE_LAG, rate, frames)
    change = np.abs(blurred[lag:] - blurred[:-lag]).mean(axis=0)

    bands = blurred[:, ::2] + blurred[:, 1::2]
    across = np.arange(columns) - (columns - 1) / 2
    mass = bands.sum(axis=2) + 0.5
    sway = bands @ across / mass
    spread = np.sqrt(np.abs(bands @ across**2 / mass - sway**2))
    posture = np.hstack([sway, spread])
    swings = _compressed(posture - posture.mean(axis=0), 0.3)
    parts = (
        4 * np.sqrt(mean / (mean.sum() + 1e-6)),
        2 * change / (np.linalg.norm(change) + 0.05),
        0.7 * posture.mean(axis=0),
        1.4 * posture.std(axis=0),
        0.6 * swings.T @ swings / frames,
    )
    return np.concatenate(parts, axis=None, dtype=np.float32)


def aligned_joints(signal: Doubles, stance: Doubles) -> Doubles:
    """Centre and scale (frames, joints, axes), and turn it so that its mean is nearest `stance`.

    In a plane the turn may be a mirroring, which is how walking the other way looks.
    """
    centred = signal - signal.mean(axis=1, keepdims=True)
    centred /= np.median(np.sqrt((centred**2).sum(axis=2).mean(axis=1))) or 1.0
    # The small addition settles the turn about the long axis of a skeleton with no width.
    overlap = centred.mean(axis=0).T @ stance / len(stance) + 0.002 * np.eye(stance.shape[1])
    left, _, right = np.linalg.svd(overlap)
    if len(left) == 3:
        left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return np.asarray(centred @ (left @ right))


def describe_joints(signal: Doubles, rate: float) -> Floats:
    """The covariance of every coordinate's velocity with every one's displacement.

    That is the lagged term of an autoregression: it says what leads and what follows, and little
    about the build of the body. Both are compressed, so that a glitch counts as any other frame.
    """
    channels = signal.reshape(len(signal), -1)
    if channels.shape[1] > MOST_CHANNELS:
        channels = channels @ _mixer(channels.shape[1])
    lag = _lag(JOINT_LAG, rate, len(signal))
    velocity = _compressed((channels[lag:] - channels[:-lag]) * (JOINT_LAG * rate / lag), 0.03)
    halfway = (channels[lag:] + channels[:-lag]) / 2
    displacement = _compressed(halfway - channels.mean(axis=0), 0.04)
    covariance = velocity.T @ displacement / len(velocity)
    parts = (covariance, 4 * np.abs(velocity).mean(axis=0), 4 * channels.mean(axis=0))
    return np.concatenate(parts, axis=None, dtype=np.float32) / np.float32(channels.shape[1])


def rhythm(signal: Doubles, rate: float) -> tuple[float | None, float]:
    """Return the cycles a second, if there are any, and the autocorrelation over one cycle."""
    frames = len(signal)
    channels = signal.reshape(frames, -1)
    time = np.arange(frames) - (frames - 1) / 2
    centred = channels - channels.mean(axis=0) - np.outer(time, time @ channels / (time @ time))
    products = centred @ centred.T
    lags = np.abs(np.subtract.outer(np.arange(frames), np.arange(frames)))
    shared = np.bincount(lags.ravel(), products.ravel())
    energies = np.bincount(lags.ravel(), np.repeat(products.diagonal(), frames))
    correlation = (shared / (energies + 1e-9))[: 2 * frames // 3 + 1]

    inner = correlation[1:-1]
    dipped = np.minimum.accumulate(inner) < 0
    peaks = 1 + np.flatnonzero((inner >= correlation[:-2]) & (inner > correlation[2:]) & dipped)
    if not len(peaks) or correlation[peaks].max() < 0.2:
        return None, 0.0
    # Two cycles correlate as well as one, so the first peak that comes near the best wins.
    lag = peaks[correlation[peaks] >= 0.5 * correlation[peaks].max()][0]
    before, peak, after = correlation[lag - 1 : lag + 2]
    period = lag + (before - after) / (2 * (before - 2 * peak + after))
    return float(rate / period), float(peak)


def _compressed(values: Doubles, knee: float) -> Doubles:
    return values / np.sqrt(values**2 + knee**2)


def _lag(seconds: float, rate: float, frames: int) -> int:
    return min(max(round(seconds * rate), 1), frames // 2)


@cache
def _blur(size: int) -> Doubles:
    weights = np.exp(-(np.subtract.outer(np.arange(size), np.arange(size)) ** 2.0))
    return np.asarray(weights / weights[size // 2].sum())


@cache
def _mixer(channels: int) -> Doubles:
    # A cosine basis of scrambled channels: as good as random, and the same on every machine.
    places = np.arange(channels) ** 2 * 0.618034
    return np.asarray(
        np.cos(np.outer(places, np.arange(1, MOST_CHANNELS + 1))) * (2 / channels) ** 0.5
    )
