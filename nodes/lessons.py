"""What the nodes that can be taught have in common."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from kinopsis.core.arrays import Box
from kinopsis.core.errors import InputError
from kinopsis.core.recognition.live import Labeller
from kinopsis.core.recognition.teaching import USUAL_SECONDS
from kinopsis.nodes.base import Node, Settings, SettingsType
from kinopsis.stream.messages.base import Message
from kinopsis.stream.messages.labels import Labels, Taught
from kinopsis.stream.models import model_bytes


class Teach(Settings):
    """The arguments of the command "teach"."""

    label: str
    region: Box | None = None
    person: int | None = None  # the id of a track or a skeleton
    seconds: float = USUAL_SECONDS


class TeachableNode(Node[SettingsType]):
    """Obeys "teach". "teaching" gives the lesson's label, and "model" the taught model's file."""

    publishes = (Labels, Taught)
    live_mode = "every"
    labellers: list[Labeller]
    _pupil: Labeller | None = None
    _stamp: tuple[int, float] = (0, 0.0)

    def label(self, message: Any) -> Labels:
        raise NotImplementedError

    def teach(self, lesson: Teach) -> Labeller:
        """Begin a lesson, and return who takes it."""
        raise NotImplementedError

    def step(self, message: Message) -> Iterable[Message]:
        labels = self.label(message)
        self._stamp = message.index, message.time
        teaching = self._pupil and self._pupil.teaching
        yield replace(labels, teaching=teaching) if teaching else labels
        yield from self._outcomes()

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if name == "teaching":
            return self._pupil and self._pupil.teaching
        if name not in ("teach", "model"):
            return super().command(name, arguments)
        if self._pupil and self._pupil.teaching:
            raise InputError(f"{self._pupil.teaching!r} is still being taught")
        if name == "model":
            if not (model := (self._pupil or self.labellers[0]).model):
                raise InputError("nothing has been taught yet")
            return model_bytes(model)
        try:
            lesson = Teach(**{key: value for key, value in arguments.items() if value is not None})
        except ValidationError as errors:
            error = errors.errors()[0]
            raise InputError(f"teach: {error['loc'][0]}: {error['msg'].lower()}") from None
        self._pupil = self.teach(lesson)
        return {"label": lesson.label, "seconds": lesson.seconds}

    def finish(self) -> Iterable[Message]:
        if self._pupil:
            self._pupil.finish()
        return self._outcomes()

    def _outcomes(self) -> Iterable[Taught]:
        while self._pupil and self._pupil.outcomes:
            outcome, model = self._pupil.outcomes.pop(0), self._pupil.model
            yield Taught(
                index=self._stamp[0],
                time=self._stamp[1],
                label=outcome.label,
                problem=outcome.problem,
                kind=model.recipe.kind if model else "texture",
                classes=model.names if model else (),
                model=model_bytes(model) if model and not outcome.problem else b"",
            )
