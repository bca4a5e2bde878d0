"""From descriptors to calibrated probabilities, with "none of these" as an answer.

Support vector machines on the kernel exp(-d^2 / width) decide between the classes. Whatever is
tuned is tuned on groups held out of the training examples: the features' weights, the sharpness
that turns margins into probabilities, and the reach beyond which a query is like no example.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Bools, Doubles, Floats, Ints
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.metrics import Metric
from kinopsis.core.recognition.support_vectors import fit_duels, margins

PENALTY = 22.0
WIDTH = 2.0  # of the kernel, in mean squared distances
TUNING_FOLDS = 6
USUAL_SHARPNESS = 3.0  # times the root of the number of classes, whose odds against one add up
SHARPNESS_FACTORS = np.geomspace(1 / 32, 4, 29)
CONTENDERS = 12  # tuning looks at an example's likeliest classes only
UNMEASURED_REACH = 1.35  # times the least, when no class has two groups to measure it by
BATCH = 128  # descriptors judged at once, so that hours of video need no more memory
LARGEST = 1e7  # of a stored number, so that no distance overflows
EDGE = 16  # the power at which belief falls off at the reach


@dataclass(frozen=True, eq=False)
class Examples:
    descriptors: Floats  # (examples, features)
    classes: Ints
    groups: Ints  # examples of one group are too alike to test each other

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: Ints | Bools) -> "Examples":
        return Examples(self.descriptors[chosen], self.classes[chosen], self.groups[chosen])

    @staticmethod
    def of(descriptors: Sequence[Floats], class_number: int, group: int) -> "Examples":
        count = len(descriptors)
        return Examples(np.array(descriptors), np.full(count, class_number), np.full(count, group))

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        parts = [part for part in parts if len(part)]
        return Examples(
            np.concatenate([part.descriptors for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.groups for part in parts]),
        )

    def thinned(self, limit: int) -> "Examples":
        """At most `limit`, sorted by class. The largest classes give way, evenly."""
        sizes = np.bincount(self.classes)
        share = int(sizes.max())
        while share > 1 and np.minimum(sizes, share).sum() > limit:
            share -= 1
        kept = [
            np.flatnonzero(self.classes == number)[
                np.linspace(0, size - 1, min(size, share)).round().astype(int)
            ]
            for number, size in enumerate(sizes)
        ]
        return self[np.concatenate(kept)]


@dataclass(frozen=True, eq=False)
class Classifier:
    examples: Examples  # sorted by class
    scale: Floats  # of each feature
    width: float
    weights: Floats  # (examples, classes)
    sharpness: float
    reach: float

    def __post_init__(self) -> None:
        descriptors, classes = self.examples.descriptors, self.examples.classes
        arrays = (descriptors, self.scale, self.weights, self.examples.groups)
        if not (
            descriptors.ndim == self.weights.ndim == 2
            and classes.shape == self.examples.groups.shape == (len(descriptors),)
            and len(self.weights) == len(descriptors) > 0
            and self.scale.shape == descriptors.shape[1:]
            and (np.diff(classes, prepend=0, append=self.weights.shape[1] - 1) >= 0).all()
            and all((np.abs(part) < LARGEST).all() for part in arrays)
            and all(LARGEST**-2 < n < LARGEST**2 for n in (self.width, self.sharpness, self.reach))
        ):
            raise InputError("the parts of a classifier do not fit together")


class Judge:
    """A classifier, ready to answer."""

    def __init__(self, classifier: Classifier, metric: Metric) -> None:
        self._classifier = classifier
        self._measure = metric.ruler(classifier.examples.descriptors, classifier.scale)
        self._weights = classifier.weights.astype(np.float64)
        self._present = np.isin(range(self._weights.shape[1]), classifier.examples.classes)

    def probabilities(self, descriptors: Floats) -> Doubles:
        """Return (descriptors, classes + 1), where the last column is for none of the classes."""
        if len(descriptors) > BATCH:
            batches = np.split(descriptors, range(BATCH, len(descriptors), BATCH))
            return np.vstack([self.probabilities(batch) for batch in batches])
        classifier = self._classifier
        shaped, plain = self._measure(descriptors)
        classes = classifier.examples.classes
        duels = margins(np.exp(shaped / -classifier.width), classes, self._weights)
        chances = _coupled(duels, classifier.sharpness, self._present)
        strangeness = np.minimum(plain.min(axis=1, keepdims=True) / classifier.reach**2, 1e6)
        known = 1 / (1 + strangeness ** (EDGE / 2))
        return np.hstack([known * chances, 1 - known])


class _Trial(NamedTuple):
    """One way to weigh the features, tried on held-out groups."""

    scale: Floats
    width: float
    gram: Doubles
    sharpness: float
    loss: float


def fit_classifier(examples: Examples, count: int, metric: Metric) -> Classifier:
    """Fit `count` classes, of which some may have no example. The examples are sorted by class."""
    classes = examples.classes
    table, descriptors = metric.tabulated(examples.descriptors)
    trials = []
    for scale in metric.scales(examples.descriptors, count):
        shaped, plain = table.ruler(descriptors, scale)(descriptors)
        width = max(WIDTH * float(shaped.mean()), 1e-9)
        gram = table.repaired(np.exp(shaped / -width))
        trials.append(_Trial(scale, width, gram, *_tuned(gram, examples)))
    # A few held-out groups are a noisy test, so a rival to the first must win by far.
    best = min(trials, key=lambda trial: trial.loss if trial is trials[0] else 1.5 * trial.loss + 1)
    weights = fit_duels(best.gram, classes, count, PENALTY).astype(np.float32)
    reach = _reach(np.sqrt(plain), examples, metric)
    return Classifier(examples, best.scale, best.width, weights, best.sharpness, reach)


def folds(groups: Ints, most: int) -> Iterator[Bools]:
    """Yield which examples to hold out: a group at a time, or several if there are over `most`."""
    places = np.unique(groups, return_inverse=True)[1] % most
    for fold in range(places.max() + 1):
        yield places == fold


def _tuned(gram: Doubles, examples: Examples) -> tuple[float, float]:
    """Return the sharpness that best predicts held-out groups, and its negative log likelihood."""
    classes = examples.classes
    sharpnesses = SHARPNESS_FACTORS * USUAL_SHARPNESS * len(np.unique(classes)) ** 0.5
    losses = 2 * np.log(SHARPNESS_FACTORS) ** 2
    for held in folds(examples.groups, TUNING_FOLDS):
        kept = np.flatnonzero(~held)
        tested = np.flatnonzero(held & np.isin(classes, classes[kept]))
        if len(tested):
            present, known = np.unique(classes[kept], return_inverse=True)
            weights = fit_duels(gram[np.ix_(kept, kept)], known, len(present), PENALTY)
            duels = margins(gram[np.ix_(tested, kept)], known, weights)
            duels = _among_contenders(duels, np.searchsorted(present, classes[tested]))
            for place, sharpness in enumerate(sharpnesses):
                truths = _coupled(duels, sharpness, np.ones(duels.shape[1], bool))[:, 0]
                # The small share of chance keeps one mislabelled clip from blunting all the rest.
                losses[place] -= np.log(0.99 * truths + 0.01 / len(present)).sum()
    return float(sharpnesses[losses.argmin()]), float(losses.min())


def _among_contenders(duels: Doubles, truths: Ints) -> Doubles:
    """The duels between each example's true class, which comes first, and its strongest rivals."""
    rows = np.arange(len(duels))
    defeats = -duels.min(axis=2)
    defeats[rows, truths] = -1
    order = defeats.argsort(axis=1)[:, :CONTENDERS]
    return np.asarray(duels[rows[:, None, None], order[:, :, None], order[:, None, :]])


def _coupled(duels: Doubles, sharpness: float, present: Bools) -> Doubles:
    """Join the pairs' odds into one distribution: 1 / p_i = sum_j odds(j beats i)."""
    chances: Doubles = present / (np.exp(np.minimum(-sharpness * duels, 50)) @ present + 1e-9)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _reach(distances: Doubles, examples: Examples, metric: Metric) -> float:
    classes, groups = examples.classes, examples.groups
    fair = (classes[:, None] == classes) & (groups[:, None] != groups)
    nearest = np.where(fair, distances, np.inf).min(axis=1)
    if len(nearest := nearest[np.isfinite(nearest)]):
        # A few examples show less of their class's spread than many.
        usual = float(np.quantile(nearest, 0.9)) * (1 + 2 / len(nearest))
        return max(metric.least_reach, metric.reach_factor * usual, 1e-6)
    return UNMEASURED_REACH * metric.least_reach or float(distances.max()) or 1.0
