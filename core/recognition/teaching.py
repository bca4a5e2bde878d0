"""Learns a class from the next few seconds of a stream."""

from collections.abc import Iterator, Sequence

from kinopsis.core.errors import InputError
from kinopsis.core.recognition.classifier import Examples
from kinopsis.core.recognition.collecting import Collector, Liveliness
from kinopsis.core.recognition.model import Model, check_names, fitting
from kinopsis.core.recognition.recipe import LEAST_FRAMES, STRIDES, Recipe
from kinopsis.core.recognition.windows import Sample

USUAL_SECONDS = 3.0
LONGEST_SECONDS = 600.0


def check_lesson(model: Model | None, label: str, seconds: float) -> None:
    check_names(tuple({*(model.names if model else ()), label}))
    if not 0 < seconds <= LONGEST_SECONDS:
        raise InputError(f"a lesson lasts above 0 and up to {LONGEST_SECONDS:g} s, not {seconds:g}")


class Lesson:
    """Watches, and then refits one classifier at each step. A known label gains examples."""

    def __init__(self, recipe: Recipe, model: Model | None, label: str, seconds: float) -> None:
        self.recipe, self._model, self._label = recipe, model, label
        self._left = max(seconds, LEAST_FRAMES / recipe.rate)
        self._time: float | None = None
        self._collectors: list[Collector] = []
        self._liveliness = Liveliness()
        self._fitting: Iterator[Model | None] | None = None

    @property
    def watching(self) -> bool:
        return self._fitting is None

    def step(self, samples: Sequence[Sample], time: float) -> Model | None:
        """Return the new model when it is done, or raise `InputError` if nothing can be learnt.

        A texture's second sample, if any, is at the size of a segmentation.
        """
        if self._fitting:
            return next(self._fitting)
        self._left -= max(time - self._time, 0) if self._time is not None else 0
        self._time = time
        if samples:
            self._liveliness.add(samples[0])
            rates = self.recipe.rates
            self._collectors = self._collectors or [
                Collector(self.recipe, rates, training=True) for _ in samples
            ]
            for collector, sample in zip(self._collectors, samples, strict=True):
                collector.add(sample, time)
        if self._left <= 0:
            self._fitting = self._fit()
        return None

    def finish(self) -> Model:
        """Learn at once from what has been seen so far."""
        return next(model for model in self._fitting or self._fit() if model)

    def _fit(self) -> Iterator[Model | None]:
        if not self._collectors and self.recipe.kind != "texture":
            raise InputError("nobody was wholly in view")
        self._liveliness.check()
        found = [collector.finish() for collector in self._collectors]
        descriptors = found[0][: len(STRIDES)] + found[-1][len(STRIDES) :]
        names = self._model.names if self._model else ()
        names = names if self._label in names else (*names, self._label)
        earlier = [each.examples for each in self._model.classifiers] if self._model else []
        group = 1 + max((int(each.groups.max()) for each in earlier), default=-1)
        examples = [Examples.of(each, names.index(self._label), group) for each in descriptors]
        if earlier:
            examples = [Examples.joined(pair) for pair in zip(earlier, examples, strict=True)]
        return fitting(self.recipe, names, examples)
