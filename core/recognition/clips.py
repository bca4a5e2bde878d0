"""Stored clips, and the samples that a model of each kind takes from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinopsis.core.arrays import Doubles, Image, checked_image
from kinopsis.core.errors import InputError, blamed
from kinopsis.core.recognition.collecting import Collector, Liveliness
from kinopsis.core.recognition.label import UNKNOWN, Label
from kinopsis.core.recognition.model import Recogniser, verdict
from kinopsis.core.recognition.pacing import nearest_rate
from kinopsis.core.recognition.recipe import LEAST_FRAMES, Recipe
from kinopsis.core.recognition.skeletons import GapFiller, joint_order
from kinopsis.core.recognition.views import Size, view, working_sizes
from kinopsis.core.recognition.windows import Sample

Timed = tuple[float, Sample]
_GLANCE = (80, 60)  # the size at which a gait's video is checked for change


@dataclass(frozen=True, kw_only=True)
class Clip:
    name: str  # for messages
    read: Callable[[], Iterable[tuple[float, NDArray[Any]]]]  # times, with images or joints
    rate: float
    seconds: float
    size: Size = (0, 0)  # of its images
    joints: tuple[str, ...] = ()
    label: str = ""
    group: str = ""

    @staticmethod
    def of_images(
        images: Sequence[Image], rate: float, label: str = "", group: str = "", name: str = ""
    ) -> "Clip":
        name = name or f"the clip {label}/{group}"
        with blamed(name):
            shapes = {checked_image(image).shape[:2] for image in images}
            if len(shapes) != 1 or not rate > 0:
                raise InputError("it needs images, all of one size, and a positive frame rate")
        return Clip(
            name=name,
            read=lambda: ((n / rate, checked_image(image)) for n, image in enumerate(images)),
            rate=rate,
            seconds=len(images) / rate,
            size=(images[0].shape[1], images[0].shape[0]),
            label=label,
            group=group,
        )

    @staticmethod
    def of_joints(
        times: Doubles,
        positions: Doubles,
        joints: Sequence[str],
        label: str = "",
        group: str = "",
        name: str = "",
    ) -> "Clip":
        """`positions` is (times, joints, 2 or 3), with NaN where a joint was not seen."""
        name = name or f"the clip {label}/{group}"
        intervals = np.diff(times)
        if (intervals > 0).sum() < LEAST_FRAMES - 1:
            raise InputError(f"{name}: it is too short: {LEAST_FRAMES} different times are needed")
        rate = 1 / float(np.median(intervals[intervals > 0]))
        return Clip(
            name=name,
            read=lambda: zip(times.tolist(), positions, strict=True),
            rate=rate,
            seconds=float(np.ptp(times)) + 1 / rate,
            joints=tuple(joints),
            label=label,
            group=group,
        )


def samples(recipe: Recipe, clip: Clip) -> Iterable[Timed]:
    """Grey views, the silhouettes of the person who is seen longest, or joint positions."""
    if recipe.kind == "joints":
        return list(_lively(joint_samples(clip, recipe.joints, recipe.stance.shape[1])))
    if recipe.kind == "texture":
        return (
            (time, views[0]) for time, views in _views(clip, working_sizes(recipe, clip.size)[:1])
        )
    from kinopsis.core.recognition.people import main_person  # which compiles the tracker

    whole = (0, 0, *clip.size)
    return main_person(_lively(clip.read(), lambda image: view(image, whole, _GLANCE)))


def joint_samples(
    clip: Clip, joints: tuple[str, ...], axes: int | None
) -> Iterator[tuple[float, Doubles]]:
    order, filler = joint_order(joints, clip.joints), GapFiller(axes)
    for time, positions in clip.read():
        if (filled := filler.fill(positions[order])) is not None:
            yield time, filled


def classify(recogniser: Recogniser, clip: Clip) -> Label:
    """The mean opinion of the clip's windows."""
    recipe = recogniser.recipe
    place = nearest_rate(recipe.rates, clip.rate)
    with blamed(clip.name):
        timed: Iterable[tuple[float, Sequence[Sample]]]
        if recipe.kind == "texture":
            timed = _views(clip, sizes := working_sizes(recipe, clip.size))
        else:
            timed, sizes = [(time, [each]) for time, each in samples(recipe, clip)], [clip.size]
            if len(timed) < LEAST_FRAMES:  # nobody walks in it
                return Label(label=UNKNOWN, confidence=1.0)
        collectors = [Collector(recipe, [recipe.rates[place]]) for _ in sizes]
        for time, several in timed:
            for collector, sample in zip(collectors, several, strict=True):
                collector.add(sample, time)
        judge = recogniser.judges[place]
        opinions = [judge.probabilities(np.array(c.finish()[0])).mean(axis=0) for c in collectors]
    return verdict(recogniser.model.names, min(opinions, key=lambda opinion: opinion[-1]))


def _views(clip: Clip, sizes: Sequence[Size]) -> Iterator[tuple[float, Sequence[Sample]]]:
    whole = (0, 0, *clip.size)
    timed = ((time, [view(image, whole, size) for size in sizes]) for time, image in clip.read())
    return _lively(timed, itemgetter(0))


def _lively(
    timed: Iterable[tuple[float, Any]], glance: Callable[[Any], Sample] = np.asarray
) -> Iterator[tuple[float, Any]]:
    liveliness = Liveliness()
    for time, sample in timed:
        liveliness.add(glance(sample))
        yield time, sample
    liveliness.check()
