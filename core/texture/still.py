"""A picture as a sample of a stationary field, sections III and IV."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy import fft

from kinopsis.core.arrays import MAX_PIXELS, Doubles, Floats, Image, Ints, checked_image
from kinopsis.core.dynamics.reduction import Reduction, Signal, principal_components
from kinopsis.core.errors import InputError
from kinopsis.core.texture.markov_field import GaussMarkovField, fit_gauss_markov
from kinopsis.core.texture.reciprocal import ReciprocalProcess, fit_reciprocal

StillMethod = Literal["reciprocal", "field"]

MIN_SIDE = 16
MAX_SIDE = 65_500  # of a new picture, as of a JPEG file
_GROUP = 48  # components fitted together: the cost of a group grows with its cube
_KEPT_VARIANCE = 0.98
_MAX_GROUPS = 8
_MAX_COLUMN = 8192
_MAX_FRAME = 4  # pixels


@dataclass(frozen=True, eq=False)
class StillTexture:
    shape: tuple[int, ...]  # of the picture that it was fitted to
    logarithm: bool
    reduction: Reduction  # of the rows for a reciprocal process, of the colours for a field
    model: list[ReciprocalProcess] | GaussMarkovField  # the processes are independent groups
    histogram: Ints | None  # (channels, 256), the counts of the picture's values

    def synthesize(
        self, height: int | None = None, width: int | None = None, seed: int = 0
    ) -> Image:
        """Return a new picture that tiles without a seam."""
        height = self.shape[0] if height is None else height
        width = self.shape[1] if width is None else width
        if min(height, width) < 1 or max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
            raise InputError(
                f"cannot make {width}x{height}: the limits are 1 to {MAX_SIDE} a side, and 8K"
            )
        if isinstance(self.model, GaussMarkovField):
            values = _sample_field(self.reduction, self.model, (height, width), seed)
        elif width == self.shape[1]:
            values = _sample_rows(self.reduction, self.model, height, seed)
        else:
            if height > (most := min(_MAX_COLUMN, MAX_PIXELS // self.shape[1])):
                raise InputError(f"cannot make {width}x{height}: a new width allows {most} rows")
            rows = _sample_rows(self.reduction, self.model, height, seed)
            values = _at_width(rows.reshape(height, self.shape[1], -1), width, seed + 1)
        picture = self._picture(values.reshape(height * width, -1))
        return picture.reshape(height, width, *self.shape[2:])

    def _picture(self, values: Doubles) -> Image:
        if self.histogram is not None:
            return np.column_stack(list(map(_with_histogram, values.T, self.histogram)))
        if self.logarithm:
            values = np.expm1(values.clip(max=6))
        picture: Image = np.rint(values).clip(0, 255).astype(np.uint8)
        return picture


def fit_still_texture(
    image: Image,
    method: StillMethod = "reciprocal",
    components: int | None = None,
    lags: int | None = None,
    logarithm: bool = False,
    histogram: bool = True,
) -> StillTexture:
    """Fit a grey or colour picture, or the logarithm of its intensity.

    "reciprocal" takes each row as one sample of a process, reduced to `components` by an SVD,
    with `lags` as in `fit_reciprocal`. "field" ties each pixel to its four neighbours.
    With `histogram`, a new picture gets the distribution of values that this one has.
    """
    image = checked_image(image)
    if method not in get_args(StillMethod):
        raise InputError(f"{method!r} is no method for a picture: choose reciprocal or field")
    if method == "field" and (lags, components) != (None, None):
        raise InputError("a field has no choice of lags or components")
    height, width = image.shape[:2]
    if min(height, width) < MIN_SIDE:
        raise InputError(f"too small: {width}x{height}, and a texture needs {MIN_SIDE} a side")
    image = _without_frame(image)
    if (image == image[0, 0]).all():
        raise InputError("constant: the picture is of one colour")
    channels = image.reshape(height * width, -1).T
    counts = (
        np.array([np.bincount(each, minlength=256) for each in channels]) if histogram else None
    )
    values = periodic_component(np.log1p(image, dtype=np.float32) if logarithm else image)
    if method == "field":
        reduction = principal_components(values.reshape(height * width, -1))
        field = fit_gauss_markov(reduction.scores.reshape(height, width, -1))
        return StillTexture(image.shape, logarithm, reduction, field, counts)
    if (image == image[0]).all():
        raise InputError("all its rows are the same; the method `field` can model that")
    return StillTexture(image.shape, logarithm, *_fit_rows(values, components, lags), counts)


def periodic_component(values: Floats | Image) -> Floats:
    """Take out the smooth picture that holds the jumps between opposite edges (Moisan, 2011).

    Both models wrap round, and would otherwise learn those jumps as part of the texture.
    """
    height, width = values.shape[:2]
    planes = values.reshape(height, width, -1).astype(np.float32)
    down, right = np.exp(2j * np.pi * fft.fftfreq(height)), np.exp(2j * np.pi * fft.rfftfreq(width))
    laplacian = np.add.outer(2 * down.real - 2, 2 * right.real - 2)
    laplacian[0, 0] = 1
    for plane in np.moveaxis(planes, 2, 0):
        jumps = np.outer(1 - down, fft.rfft(plane[-1] - plane[0]))
        jumps += np.outer(fft.fft(plane[:, -1] - plane[:, 0]), 1 - right)
        plane -= fft.irfft2((jumps / laplacian).astype(np.complex64), (height, width))
    return planes.reshape(values.shape)


def _fit_rows(
    values: Signal, components: int | None, lags: int | None, endless: bool = False
) -> tuple[Reduction, list[ReciprocalProcess]]:
    # Three rows for each value in a window, or the model learns the picture by heart.
    size = max(1, min(_GROUP, len(values) // (3 * (lags or 1) + 3)))
    reduction = _row_components(values, components, size)
    groups = np.hsplit(reduction.scores, range(size, reduction.scores.shape[1], size))
    return reduction, [fit_reciprocal(group, lags, endless) for group in groups]


def _sample_rows(
    reduction: Reduction, processes: list[ReciprocalProcess], count: int, seed: int
) -> Doubles:
    seeds = np.random.SeedSequence(seed).generate_state(len(processes))
    scores = [each.sample(count, int(own)) for each, own in zip(processes, seeds, strict=True)]
    return reduction.mean + np.hstack(scores) @ reduction.loadings.T


def _at_width(values: Doubles, width: int, seed: int) -> Doubles:
    """Rows have one width. To change it, take the columns as a process of their own."""
    columns = values.swapaxes(0, 1)
    if (columns == columns[0]).all():
        return values[:, :1].repeat(width, axis=1)
    sampled = _sample_rows(*_fit_rows(columns, None, None, endless=True), width, seed)
    return sampled.reshape(width, len(values), -1).swapaxes(0, 1)


def _sample_field(
    reduction: Reduction, field: GaussMarkovField, shape: tuple[int, int], seed: int
) -> Doubles:
    scores = field.sample(shape, seed).reshape(shape[0] * shape[1], -1)
    # The fit leaves the variance of coarse detail in the mean, where it cannot be seen.
    scores -= scores.mean(axis=0)
    scores *= np.sqrt(np.diag(field.lags[0])) / scores.std(axis=0).clip(1e-12)
    return reduction.mean + scores @ reduction.loadings.T


def _with_histogram(values: Doubles, counts: Ints) -> Image:
    """Keep the order of the values, and give them these counts."""
    bins = ((values - values.min()) * (65535 / (np.ptp(values) or 1))).astype(np.uint16)
    found = np.bincount(bins)
    shares = (np.cumsum(found) - found / 2) / len(bins)
    levels = np.searchsorted(np.cumsum(counts) / counts.sum(), shares)
    return np.asarray(levels.astype(np.uint8)[bins])


def _row_components(values: Signal, components: int | None, group: int) -> Reduction:
    """The SVD step, (IV.2). Unless told how many, keep nearly all the variance."""
    reduction = principal_components(values, components or _MAX_GROUPS * group)
    if components is None:
        total = len(values) * values.var(axis=0).sum(dtype=float)
        energies = np.cumsum(np.sum(reduction.scores**2, axis=0))
        components = 1 + int(np.searchsorted(energies, _KEPT_VARIANCE * total))
    kept = np.s_[:, :components]
    return Reduction(reduction.mean, reduction.loadings[kept], reduction.scores[kept])


def _without_frame(image: Image) -> Image:
    """Mirror the texture over a thin line at any edge, such as scans and crops often have."""
    picture = image.copy()
    for lines in (picture, picture.swapaxes(0, 1)):
        steps = np.abs(np.diff(lines.astype(np.int16), axis=0)).reshape(len(lines) - 1, -1)
        abrupt = steps.mean(axis=1) > 3 * np.quantile(steps.mean(axis=1), 0.9)
        for inward, breaks in ((lines, abrupt), (lines[::-1], abrupt[::-1])):
            if breaks[:_MAX_FRAME].any():
                thickness = np.flatnonzero(breaks[:_MAX_FRAME])[-1] + 1
                inward[:thickness] = inward[2 * thickness : thickness : -1]
    return picture
