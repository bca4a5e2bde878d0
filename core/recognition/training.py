"""Fits a model to labelled clips, and scores the method on groups that it has not seen.

model, score = train([Clip.of_images(frames, 30.0, "water", "pond"), ...], "texture")
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import numpy as np

from kinopsis.core.arrays import Doubles, Floats, Ints
from kinopsis.core.errors import InputError, blamed
from kinopsis.core.recognition.classifier import Examples, Judge, fit_classifier, folds
from kinopsis.core.recognition.clips import Clip, joint_samples, samples
from kinopsis.core.recognition.collecting import Collector
from kinopsis.core.recognition.gaits import aligned_joints
from kinopsis.core.recognition.label import UNKNOWN
from kinopsis.core.recognition.methods import metric_of
from kinopsis.core.recognition.model import Model, check_names, fitting, most_examples, verdict
from kinopsis.core.recognition.recipe import LEAST_FRAMES, Fit, Kind, Method, Recipe, usual_seconds
from kinopsis.core.recognition.views import CLIP_PIXELS, shrink_to

MOST_FOLDS = 30
SHARED_FOLDS = 10  # with more groups than MOST_FOLDS, they are dealt into this many


@dataclass(frozen=True)
class Score:
    """What each clip was called by a model that had seen nothing of its group."""

    names: tuple[str, ...]
    truths: Ints
    answers: Ints  # len(names) for unknown
    confidences: Doubles
    groups: int = 0
    lone_classes: tuple[str, ...] = ()  # have one group, so were tested on other parts of it

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.answers == self.truths))

    @property
    def confusion(self) -> Ints:
        """Counts of (true class, answer), with unknown in the last column."""
        counts = np.zeros((len(self.names), len(self.names) + 1), np.int64)
        np.add.at(counts, (self.truths, self.answers), 1)
        return counts

    @property
    def calibration_error(self) -> float:
        """The expected gap between confidence and accuracy, over ten bins of confidence."""
        bins = np.minimum(10 * self.confidences, 9).astype(int)
        gaps = np.bincount(bins, self.confidences - (self.answers == self.truths))
        return float(np.abs(gaps).sum() / len(bins))

    def report(self) -> str:
        counts, width = self.confusion, max(map(len, self.names))
        folded = f", in {SHARED_FOLDS} folds" if self.groups > MOST_FOLDS else ""
        lines = [
            f"Accuracy leaving one group out: {self.accuracy:.1%}"
            f" ({counts.trace()} of {counts.sum()}; {self.groups} groups{folded})",
            *(
                f"  {name:{width}}  {row[place]} of {row.sum()}"
                + (f", {row[-1]} unknown" if row[-1] else "")
                for place, (name, row) in enumerate(zip(self.names, counts, strict=True))
            ),
            f"Expected calibration error: {self.calibration_error:.3f}",
        ]
        if self.lone_classes:
            lines.append(
                f"With only one group, {', '.join(self.lone_classes)} had to be tested on other"
                " clips or halves of that group, which flatters the score."
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class _Test:
    """A clip, or half of one, with the descriptors of its windows."""

    descriptors: list[Floats]
    class_number: int
    group: tuple[str, int]


def train(
    clips: Sequence[Clip],
    kind: Kind,
    method: Method = "statistics",
    fit: Fit = "autoregression",
    seconds: float | None = None,
    progress: Callable[[], Any] = lambda: None,
) -> tuple[Model, Score]:
    """`seconds` is the length of the window. `progress` is called after each clip."""
    names = tuple(sorted({clip.label for clip in clips}))
    check_names(names)
    if len(names) < 2:
        raise InputError(f"training needs two classes or more, and there is only {names or 'none'}")
    recipe = plan(clips, kind, method, fit, seconds)
    groups = sorted({clip.group for clip in clips})
    spread = Counter(label for label, _ in {(clip.label, clip.group) for clip in clips})
    sizes = Counter(clip.label for clip in clips)

    examples: dict[int, list[Examples]] = defaultdict(list)
    tests: list[_Test] = []
    taken: Counter[str] = Counter()
    for clip in clips:
        with blamed(clip.name):
            found, halves = _describe(recipe, clip, halved=sizes[clip.label] == 1)
        number = names.index(clip.label)
        for place, descriptors in enumerate(found):
            examples[place].append(Examples.of(descriptors, number, groups.index(clip.group)))
        for descriptors in halves or found[:1]:
            taken[clip.label] += spread[clip.label] == 1
            tests.append(_Test(descriptors, number, (clip.group, taken[clip.label])))
        progress()

    *_, model = fitting(recipe, names, [Examples.joined(parts) for parts in examples.values()])
    assert model is not None
    lone = tuple(name for name in names if spread[name] == 1)
    return model, replace(_cross_validate(recipe, names, tests), lone_classes=lone)


def plan(
    clips: Sequence[Clip],
    kind: Kind,
    method: Method = "statistics",
    fit: Fit = "autoregression",
    seconds: float | None = None,
) -> Recipe:
    """The recipe that suits these clips."""
    rate = median_low(clip.rate for clip in clips)
    if seconds is None:
        longest = max(LEAST_FRAMES / rate, *(clip.seconds for clip in clips))
        seconds = min(usual_seconds(kind, rate), longest)
    details: dict[str, Any] = {}
    if kind == "texture":
        size = sorted((clip.size for clip in clips), key=math.prod)[len(clips) // 2]
        pixels = min(math.prod(size), CLIP_PIXELS)
        details = {"pixels": pixels, "shrink": shrink_to(pixels, size)}
    if kind == "joints":
        with blamed(clips[0].name):
            walk = np.array([each for _, each in joint_samples(clips[0], clips[0].joints, None)])
            if not len(walk):
                raise InputError("some joint has no position in any row")
            stance = aligned_joints(walk, np.zeros(walk.shape[1:])).mean(axis=0)
        details = {"joints": clips[0].joints, "stance": stance}
    return Recipe(kind=kind, rate=rate, seconds=seconds, method=method, fit=fit, **details)


def _describe(
    recipe: Recipe, clip: Clip, halved: bool
) -> tuple[list[list[Floats]], list[list[Floats]]]:
    """The descriptors for each classifier, and those of each half of the clip at the full rate."""
    timed = samples(recipe, clip)
    count = len(timed) if isinstance(timed, Sized) else round(clip.seconds * clip.rate)
    if recipe.kind == "gait" and count < LEAST_FRAMES:
        raise InputError(f"nobody was found moving in it, wholly in view for {LEAST_FRAMES} frames")
    whole = Collector(recipe, recipe.rates, training=True)
    halves = [Collector(recipe, recipe.rates[:1], training=True) for _ in range(2 * halved)]
    for place, (time, sample) in enumerate(timed):
        whole.add(sample, time)
        if halves:
            halves[2 * place >= count].add(sample, time)
    return whole.finish(), [half.finish()[0] for half in halves]


def _cross_validate(recipe: Recipe, names: tuple[str, ...], tests: list[_Test]) -> Score:
    """Everything, the tuning too, is done again for each fold, on the other folds alone."""
    groups = sorted({test.group for test in tests})
    group_of = np.array([groups.index(test.group) for test in tests])
    # Here an example's group is the number of its test.
    pool = Examples.joined(
        [Examples.of(test.descriptors, test.class_number, n) for n, test in enumerate(tests)]
    )
    if recipe.method != "statistics":
        pool = pool.thinned(2 * most_examples(recipe))
    metric, descriptors = metric_of(recipe).tabulated(pool.descriptors)
    examples = Examples(descriptors, pool.classes, group_of[pool.groups])
    probabilities = np.zeros((len(examples), len(names) + 1))
    for held in folds(examples.groups, MOST_FOLDS if len(groups) <= MOST_FOLDS else SHARED_FOLDS):
        kept = examples[~held].thinned(most_examples(recipe))
        judge = Judge(fit_classifier(kept, len(names), metric), metric)
        probabilities[held] = judge.probabilities(descriptors[held])

    tested = np.unique(pool.groups)
    labels = [verdict(names, probabilities[pool.groups == n].mean(axis=0)) for n in tested]
    return Score(
        names,
        truths=np.array([tests[n].class_number for n in tested]),
        answers=np.array([(*names, UNKNOWN).index(label.label) for label in labels]),
        confidences=np.array([label.confidence for label in labels]),
        groups=len(groups),
    )
