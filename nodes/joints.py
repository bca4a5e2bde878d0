"""Joints from a user's pose estimator in; gait labels out."""

from dataclasses import replace
from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.core.recognition.live import Labeller, SkeletonLabeller
from kinopsis.nodes.base import Settings
from kinopsis.nodes.lessons import Teach, TeachableNode
from kinopsis.stream.messages.labels import Joints, Labels
from kinopsis.stream.models import load_model


class JointsSettings(Settings):
    model: Path


class JointsNode(TeachableNode[JointsSettings]):
    driver = Joints

    def __init__(self, settings: JointsSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        model = load_model(settings.model)
        if model.recipe.kind != "joints":
            raise InputError(f"{settings.model}: it was trained on video, not on tables of joints")
        self._labeller = SkeletonLabeller(model)
        self.labellers = [self._labeller]

    def label(self, message: Joints) -> Labels:
        people = {person.id: person.positions for person in message.people}
        found = self._labeller.update_joints(message.names, people, message.time)
        labels = (replace(label, target=f"person{number}") for number, label in found.items())
        return Labels(index=message.index, time=message.time, labels=tuple(labels))

    def teach(self, lesson: Teach) -> Labeller:
        if lesson.region:
            raise InputError("joints have no regions: name a person, or nobody")
        self._labeller.teach(lesson.label, lesson.person, lesson.seconds)
        return self._labeller
