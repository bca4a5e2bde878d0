"""Frames, and tracks if a gait model is loaded, in; labels out."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kinopsis.core.arrays import Box
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.label import Label
from kinopsis.core.recognition.live import GaitLabeller, Labeller, TextureLabeller
from kinopsis.core.recognition.observers import NOTHING_YET
from kinopsis.nodes.base import Settings
from kinopsis.nodes.lessons import Teach, TeachableNode
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.labels import Labels
from kinopsis.stream.messages.tracks import Tracks
from kinopsis.stream.models import load_model


class ClassifierSettings(Settings):
    models: tuple[Path, ...] = ()  # with none, textures are taught from nothing
    regions: tuple[Box, ...] = ()
    grid: tuple[int, int] | None = None  # columns, rows
    segment: bool = False


class ClassifierNode(TeachableNode[ClassifierSettings]):
    def __init__(self, settings: ClassifierSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._textures: list[tuple[Path, TextureLabeller]] = []
        self._gaits: list[tuple[Path, GaitLabeller]] = []
        if len({path.stem for path in settings.models}) < len(settings.models):
            raise InputError("several models need different file names, which lead their targets")
        for path in settings.models:
            model = load_model(path)
            if model.recipe.kind == "joints":
                raise InputError(f"{path}: it reads joints, so give it alone to `kinopsis run bus`")
            if model.recipe.kind == "gait":
                self._gaits.append((path, GaitLabeller(model)))
            else:
                segment = settings.segment and not self._textures
                labeller = TextureLabeller(model, settings.regions, settings.grid, segment)
                self._textures.append((path, labeller))
        asked = settings.regions or settings.grid or settings.segment
        if not self._textures and (asked or not self._gaits):
            blank = TextureLabeller(None, settings.regions, settings.grid, settings.segment)
            self._textures.append((Path(), blank))
        self.labellers = [labeller for _, labeller in (*self._textures, *self._gaits)]
        if self._gaits:
            from kinopsis.core.recognition.people import People  # which compiles more

            self.reads, self._people = (Tracks,), People()

    def check(self, size: tuple[int, int]) -> None:
        for _, labeller in self._textures:
            labeller.fit_to(size)

    def label(self, frame: Frame) -> Labels:
        labels = [
            _named(label, path, len(self._textures))
            for path, labeller in self._textures
            for label in labeller.update(frame.image, frame.time)
        ]
        if self._gaits:
            labels += self._label_people(frame)
        self.waiting = "" if self.labellers[0].model else "no class has been taught yet"
        segmentation = self._textures[0][1].segmentation if self._textures else None
        return Labels(
            index=frame.index, time=frame.time, labels=tuple(labels), segmentation=segmentation
        )

    def teach(self, lesson: Teach) -> Labeller:
        if self._gaits and (lesson.person is not None or not (lesson.region or self._textures)):
            self._gaits[0][1].teach(lesson.label, lesson.person, lesson.seconds)
            return self._gaits[0][1]
        if lesson.person is not None:
            raise InputError(
                "a person's gait can only be taught to a gait model, and none is loaded"
            )
        blank = TextureLabeller(regions=[lesson.region] if lesson.region else [])
        labeller = self._textures[0][1] if self._textures else blank
        labeller.teach(lesson.label, lesson.region, lesson.seconds)
        if not self._textures:
            self._textures.append((Path(), labeller))
            self.labellers.append(labeller)
        return labeller

    def _label_people(self, frame: Frame) -> Iterable[Label]:
        tracks = []
        if newest := self.newest(Tracks):
            ahead = min(max(frame.time - newest.time, 0.0), 0.5)  # live, the tracker may lag
            for track in newest.tracks:
                (x, y, w, h), (vx, vy) = track.box, track.velocity
                tracks.append(replace(track, box=(x + ahead * vx, y + ahead * vy, w, h)))
        silhouettes = self._people.update(frame.image, frame.time, tracks)
        for path, labeller in self._gaits:
            found = labeller.update(silhouettes, frame.time)
            for track in tracks:
                label = found.get(track.id, NOTHING_YET)
                label = replace(label, target=f"track{track.id}", box=track.box)
                yield _named(label, path, len(self._gaits))


def _named(label: Label, model: Path, models: int) -> Label:
    return replace(label, target=f"{model.stem}:{label.target}") if models > 1 else label
