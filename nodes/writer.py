"""Writes the result files of a run, in a folder for each camera."""

from collections.abc import Iterable
from pathlib import Path

from kinopsis.nodes.base import Settings, Sink, Topics
from kinopsis.stream.bus.wire import NOTHING, Envelope, Step, decode
from kinopsis.stream.messages.base import Message
from kinopsis.stream.messages.topics import camera_of
from kinopsis.stream.results.base import ResultWriter
from kinopsis.stream.results.folder import RESTART_FOLDER, WRITERS


class WriterSettings(Settings):
    out: Path


class WriterNode(Sink[WriterSettings]):
    def topics_in(self) -> Topics:
        wanted = {kind for writer in WRITERS for kind in writer.reads}
        return {topic: kind for topic, kind in self.context.topics.items() if kind in wanted}

    def start(self) -> None:
        out = self.settings.out
        if self.context.life:  # what it wrote before it died stays as it is
            out /= RESTART_FOLDER.format(self.context.life)
        made: dict[tuple[Path, type[ResultWriter]], ResultWriter] = {}
        self._writers: dict[str, list[ResultWriter]] = {}
        for topic, kind in self.topics_in().items():
            folder = out / camera_of(topic)
            folder.mkdir(parents=True, exist_ok=True)
            for writer in (writer for writer in WRITERS if kind in writer.reads):
                if (folder, writer) not in made:
                    made[folder, writer] = writer(folder)
                self._writers.setdefault(topic, []).append(made[folder, writer])
        self._all = list(made.values())

    def take(self, topic: str, message: Message | None, envelope: Envelope) -> None:
        if message is not None and not _unsent(envelope):
            for writer in self._writers[topic]:
                writer.write(message)

    def finish(self) -> Iterable[Message]:
        for writer in self._all:
            writer.close()
        return ()


def _unsent(envelope: Envelope) -> bool:
    return envelope.step != NOTHING and decode(envelope.step, Step).unsent
