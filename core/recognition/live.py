"""Labels a stream: regions by their texture, people by their silhouettes or their joints.

textures = TextureLabeller(model, regions=[(40, 30, 160, 120)])
for image, time in frames:
    labels = textures.update(image, time)
"""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kinopsis.core.arrays import Box, Doubles, Image, checked_image
from kinopsis.core.errors import InputError
from kinopsis.core.recognition import views
from kinopsis.core.recognition.label import Label, Segmentation
from kinopsis.core.recognition.model import Model, Recogniser
from kinopsis.core.recognition.observers import NOTHING_YET, Observer, Segmenter
from kinopsis.core.recognition.pacing import RateMeter
from kinopsis.core.recognition.recipe import Recipe, usual_seconds
from kinopsis.core.recognition.skeletons import GapFiller, joint_order
from kinopsis.core.recognition.teaching import USUAL_SECONDS, Lesson, check_lesson
from kinopsis.core.recognition.views import Region, Size
from kinopsis.core.recognition.windows import Sample
from kinopsis.core.threads import one_thread

log = logging.getLogger(__name__)

MOST_TARGETS = 256
FORGET_SECONDS = 2.0  # after which somebody who is no longer seen loses their label
_STEADY_FRAMES = 5  # that show the frame rate, before a model is begun from nothing


@dataclass(frozen=True)
class Outcome:
    """How a lesson ended."""

    label: str
    problem: str = ""  # why nothing was learnt


@dataclass
class _Request:
    label: str
    seconds: float
    lesson: Lesson | None = None


class Labeller:
    """Holds a model that lessons can extend."""

    def __init__(self, model: Model | None) -> None:
        self._recogniser = Recogniser(model) if model else None
        self._request: _Request | None = None
        self.outcomes: list[Outcome] = []  # for the caller to take

    @property
    def model(self) -> Model | None:
        return self._recogniser.model if self._recogniser else None

    @property
    def teaching(self) -> str | None:
        return self._request.label if self._request else None

    def finish(self) -> None:
        """The stream has ended: learn from as much of the lesson as there was."""
        if self._request:
            self._learn((), None)

    def _begin(self, label: str, seconds: float) -> None:
        if self._request:
            raise InputError(f"{self._request.label!r} is still being taught")
        check_lesson(self.model, label, seconds)
        recipe = self.model.recipe if self.model else None
        lesson = Lesson(recipe, self.model, label, seconds) if recipe else None
        self._request = _Request(label, seconds, lesson)

    def _learn(self, samples: Sequence[Sample], time: float | None) -> None:
        assert self._request
        label, lesson, problem = self._request.label, self._request.lesson, ""
        try:
            if lesson is None:
                raise InputError("it is too short: the frames ended before the lesson began")
            if not (model := lesson.finish() if time is None else lesson.step(samples, time)):
                return
            self._recogniser = Recogniser(model)
        except InputError as error:
            problem = f"{label!r} was not learnt: {error}"
            log.warning("%s", problem)
        self._request = None
        self.outcomes.append(Outcome(label, problem))


class TextureLabeller(Labeller):
    """Labels regions and the cells of a (columns, rows) grid; given neither, the whole frame."""

    def __init__(
        self,
        model: Model | None = None,
        regions: Sequence[Box] = (),
        grid: tuple[int, int] | None = None,
        segment: bool = False,
    ) -> None:
        super().__init__(model)
        if model and model.recipe.kind != "texture":
            raise InputError(f"a {model.recipe.kind} model cannot label textures")
        if segment and model and not model.recipe.has_patches:
            raise InputError(f"a model trained with --method {model.recipe.method} cannot segment")
        columns, rows = grid or (1, 1)
        if min(columns, rows) < 1 or len(regions) + columns * rows * bool(grid) > MOST_TARGETS:
            raise InputError(f"regions and the cells of a grid must number 1 to {MOST_TARGETS}")
        self.segmentation: Segmentation | None = None
        self._boxes = {f"region{number}": box for number, box in enumerate(regions, 1)}
        self._whole, self._grid, self._segment = not (regions or grid), grid, segment
        self._size: Size | None = None
        self._regions: dict[str, Region] = {}
        self._observers: dict[str, Observer] = {}
        self._segmenter: Segmenter | None = None
        self._meter, self._frames = RateMeter(), 0
        self._taught_box: Box | None = None

    def fit_to(self, size: Size) -> None:
        """Lay the targets out on frames of this size, or raise `InputError`."""
        boxes: dict[str, Box] = {"frame": (0.0, 0.0, *size)} if self._whole else {}
        boxes |= self._boxes | (views.grid_cells(self._grid, size) if self._grid else {})
        self._regions = {name: views.checked_region(box, size) for name, box in boxes.items()}
        if size != self._size:
            self._size, self._observers, self._segmenter = size, {}, None

    def teach(self, label: str, region: Box | None = None, seconds: float = USUAL_SECONDS) -> None:
        """Learn what the next frames show in a region, which is labelled from then on too.

        Without one, it is the only region that is being labelled, or else the whole frame.
        """
        if region and self._size:
            views.checked_region(region, self._size)
        self._begin(label, seconds)
        only = len(self._boxes) == 1 and not self._whole
        self._taught_box = region or (self._boxes["region1"] if only else None)

    @one_thread
    def update(self, image: Image, time: float) -> list[Label]:
        image = checked_image(image)
        size = image.shape[1], image.shape[0]
        if size != self._size:
            self.fit_to(size)
        if self._request:
            self._watch_lesson(self._request, image, time)
        if self._segment and self._recogniser:
            self._segmenter = self._segmenter or Segmenter(self._recogniser.recipe)
            self.segmentation = self._segmenter.update(self._recogniser, image, time)
        return [
            replace(self._label(name, region, image, time), target=name, box=region)
            for name, region in self._regions.items()
        ]

    def _label(self, name: str, region: Region, image: Image, time: float) -> Label:
        if not self._recogniser:
            return NOTHING_YET
        recipe = self._recogniser.recipe
        if name not in self._observers:
            self._observers[name] = Observer(recipe)
        sizes = views.working_sizes(recipe, region[2:])
        samples = [views.view(image, region, size) for size in sizes]
        return self._observers[name].update(self._recogniser, samples, time)

    def _watch_lesson(self, request: _Request, image: Image, time: float) -> None:
        frame = image.shape[1], image.shape[0]
        region = views.checked_region(self._taught_box or (0, 0, *frame), frame)
        if region not in self._regions.values() and len(self._regions) < MOST_TARGETS:
            self._boxes[f"region{len(self._boxes) + 1}"] = region
            self.fit_to(frame)
        if not request.lesson:
            self._meter.update(time)
            self._frames += 1
            if self._meter.rate is None or self._frames < _STEADY_FRAMES:
                return
            rate = min(max(self._meter.rate, 0.01), 1000)
            shrink = views.shrink_to(views.CLIP_PIXELS, region[2:])
            seconds = usual_seconds("texture", rate) / 2
            whole = math.prod(views.shrunk_size(frame, shrink)) if region[2:] == frame else 0
            recipe = Recipe(kind="texture", rate=rate, seconds=seconds, pixels=whole, shrink=shrink)
            request.lesson = Lesson(recipe, None, request.label, request.seconds)
        recipe = request.lesson.recipe
        own = views.working_sizes(recipe, region[2:])[0]
        in_scene = views.shrunk_size(region[2:], views.scene_shrink(recipe, frame))
        sizes = dict.fromkeys([own, in_scene]) if request.lesson.watching else {}
        self._learn([views.view(image, region, size) for size in sizes], time)


class GaitLabeller(Labeller):
    """Labels each person from their silhouettes (see `People`) or from their joints."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._observers: dict[int, tuple[float, Observer]] = {}  # with when each was last seen
        self._pupil: int | None = None

    def teach(self, label: str, person: int | None = None, seconds: float = USUAL_SECONDS) -> None:
        """Learn how the person with this id moves next; by default, the only one or the first."""
        if person is None and len(self._observers) > 1:
            raise InputError(f"say whose gait to learn: one of {sorted(self._observers)}")
        if person is not None and person not in self._observers:
            raise InputError(
                f"person {person} is not in view; those who are: {sorted(self._observers)}"
            )
        self._begin(label, seconds)
        self._pupil = person

    @one_thread
    def update(self, samples: Mapping[int, Sample], time: float) -> dict[int, Label]:
        """The labels, by id, of everybody who has been seen lately."""
        if self._request:
            if self._pupil is None:
                self._pupil = min(samples, default=None)
            self._learn([each for number, each in samples.items() if number == self._pupil], time)
        assert self._recogniser
        self._observers = {
            number: (seen, observer)
            for number, (seen, observer) in self._observers.items()
            if abs(time - seen) <= FORGET_SECONDS
        }
        for number, sample in samples.items():
            if number in self._observers:
                observer = self._observers[number][1]
            else:
                observer = Observer(self._recogniser.recipe)
            observer.update(self._recogniser, [sample], time)
            self._observers[number] = time, observer
        return {number: observer.label for number, (_, observer) in self._observers.items()}


class SkeletonLabeller(GaitLabeller):
    """Takes joints in any order, and with gaps."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._joints, self._axes = model.recipe.joints, model.recipe.stance.shape[1]
        self._fillers: dict[int, GapFiller] = {}

    def update_joints(
        self, names: Sequence[str], people: Mapping[int, Doubles], time: float
    ) -> dict[int, Label]:
        """Each person is (len(names), axes), with NaN where a joint was not seen."""
        order = joint_order(self._joints, tuple(names))
        self._fillers = {n: self._fillers.get(n) or GapFiller(self._axes) for n in people}
        filled = {n: self._fillers[n].fill(positions[order]) for n, positions in people.items()}
        found = self.update({n: each for n, each in filled.items() if each is not None}, time)
        return {number: found.get(number, NOTHING_YET) for number in people}
