"""A trained model: its recipe, its classes, and a classifier for each frame rate."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import Doubles
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.classifier import Classifier, Examples, Judge, fit_classifier
from kinopsis.core.recognition.label import UNKNOWN, Label
from kinopsis.core.recognition.methods import CELL_METRIC, feature_count, metric_of
from kinopsis.core.recognition.recipe import STRIDES, Recipe

MOST_CLASSES = 200
MOST_EXAMPLES = 1500
MOST_SYSTEMS = 300  # comparing two costs a thousand times more than two descriptors
MOST_CELL_EXAMPLES = 600
LONGEST_NAME = 100


@dataclass(frozen=True, eq=False)
class Model:
    recipe: Recipe
    names: tuple[str, ...]
    # One for each of the recipe's rates; then, if it has patches, as many again for single cells.
    classifiers: tuple[Classifier, ...]

    def __post_init__(self) -> None:
        check_names(self.names)
        counts = [classifier.weights.shape[1] for classifier in self.classifiers]
        if counts != [len(self.names)] * len(STRIDES) * (1 + self.recipe.has_patches):
            raise InputError("the classifiers do not match the classes and frame rates")
        if max(len(each.examples) for each in self.classifiers) > most_examples(self.recipe):
            raise InputError(f"a model is limited to {most_examples(self.recipe)} examples a rate")


def check_names(names: tuple[str, ...]) -> None:
    if len(names) > MOST_CLASSES:
        raise InputError(f"a model is limited to {MOST_CLASSES} classes")
    if len(set(names)) < len(names):
        raise InputError("two classes have the same name")
    for name in names:
        if name.casefold() == UNKNOWN:
            raise InputError(f"no class may be called {name!r}, which is the answer for none")
        if not (name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
            raise InputError(f"a class's name must be 1 to {LONGEST_NAME} printable characters")


def most_examples(recipe: Recipe) -> int:
    return MOST_EXAMPLES if recipe.method == "statistics" else MOST_SYSTEMS


def fitting(
    recipe: Recipe, names: tuple[str, ...], examples: list[Examples]
) -> Generator[Model | None]:
    """Yield None after each classifier, so that a live caller can spread the work; then a model."""
    classifiers = []
    for place, each in enumerate(examples):
        whole = place < len(STRIDES)
        limit = most_examples(recipe) if whole else max(MOST_CELL_EXAMPLES, 7 * len(names))
        metric = metric_of(recipe) if whole else CELL_METRIC
        classifiers.append(fit_classifier(each.thinned(limit), len(names), metric))
        yield None
    yield Model(recipe, names, tuple(classifiers))


class Recogniser:
    """A model, ready to answer."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.recipe = model.recipe
        metric, whole = metric_of(model.recipe), len(STRIDES)
        if {len(each.scale) for each in model.classifiers} != {feature_count(model.recipe)}:
            raise InputError("its examples are not of the kind that its recipe makes")
        self.judges = [Judge(each, metric) for each in model.classifiers[:whole]]
        self.cell_judges = [Judge(each, CELL_METRIC) for each in model.classifiers[whole:]]


def verdict(names: tuple[str, ...], probabilities: Doubles) -> Label:
    """Unknown only if that is likelier than all classes together, not when they merely tie."""
    best = len(names) if probabilities[-1] > 0.5 else int(np.argmax(probabilities[:-1]))
    answers = (*names, UNKNOWN)
    return Label(
        label=answers[best],
        confidence=float(probabilities[best]),
        probabilities=dict(zip(answers, probabilities.round(4).tolist(), strict=True)),
    )
