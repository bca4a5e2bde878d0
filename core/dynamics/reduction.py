"""The static step from many outputs to a few, (VI.1) and (VI.4): z(t) = L' (y(t) - mean)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError

Signal = NDArray[Any]  # (samples, outputs), of any real type: video stays uint8

MIN_SAMPLES = 8
_BLOCK = 2**19  # values converted to floating point at a time


@dataclass(frozen=True, eq=False)
class Reduction:
    mean: Doubles  # (outputs,)
    loadings: NDArray[np.floating[Any]]  # L, (outputs, components), with orthonormal columns
    scores: Doubles  # z, (samples, components)


def checked_signal(signal: ArrayLike) -> Signal:
    """Return a series of numbers, vectors or images as (samples, outputs), or refuse it."""
    series = np.atleast_1d(signal)
    if series.dtype.kind not in "fiub":
        raise InputError(f"a signal must hold real numbers, not {series.dtype}")
    if len(series) < MIN_SAMPLES:
        raise InputError(f"too short: {len(series)} samples, and a model needs {MIN_SAMPLES}")
    series = series.reshape(len(series), series[0].size)
    if not np.isfinite([series.min(initial=0), series.max(initial=0)]).all():
        raise InputError("the signal holds NaN or infinity")
    if all((part == series[0]).all() for part in np.array_split(series, 1 + series.size // _BLOCK)):
        raise InputError("constant: nothing changes from one sample to the next")
    return series


def checked_count(name: str, count: int | None) -> None:
    if count is not None and count < 1:
        raise InputError(f"{name} must be at least 1, not {count}")


def principal_components(signal: ArrayLike, components: int | None = None) -> Reduction:
    """Keep the directions of most variance: as many as asked, or as the signal has.

    This estimates L only where every output has the same noise; see `lagged_loadings`.
    """
    checked_count("the number of components", components)
    series = checked_signal(signal)
    mean = series.mean(axis=0, dtype=np.float64)
    if series.shape[1] <= len(series):
        centred = series - mean
        _, loadings = _leading(centred.T @ centred, components, 1e-12)
        return Reduction(mean, loadings, centred @ loadings)
    # With more outputs than samples, the products of the samples are the smaller matrix.
    products = np.zeros((len(series), len(series)))
    for _, block in centred_blocks(series, mean):
        products += block.T @ block
    energies, courses = _leading(products, components, 1e-6 if series.itemsize < 8 else 1e-12)
    sizes = np.sqrt(energies)
    weights = (courses / sizes).astype(block.dtype)
    loadings = np.empty((len(mean), len(sizes)), block.dtype)
    for part, block in centred_blocks(series, mean):
        np.matmul(block, weights, out=loadings[part])
    return Reduction(mean, loadings, courses * sizes)


def centred_blocks(series: Signal, mean: Doubles) -> Iterator[tuple[slice, Signal]]:
    """Yield the centred signal as (some outputs, samples), so that video is never copied whole."""
    precision = np.result_type(series.dtype, np.float32)
    for part in blocks(series):
        centred = series[:, part].astype(precision)
        centred -= mean[part].astype(precision)
        yield part, centred.T


def blocks(series: Signal) -> list[slice]:
    step = max(1, _BLOCK // len(series))
    return [slice(start, start + step) for start in range(0, series.shape[1], step)]


def _leading(products: Doubles, count: int | None, floor: float) -> tuple[Doubles, Doubles]:
    values, vectors = np.linalg.eigh(products)
    kept = np.flatnonzero(values > floor * values[-1])[::-1][:count]
    return values[kept], vectors[:, kept]
