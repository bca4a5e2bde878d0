"""What a writer of result files provides."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from kinopsis.stream.messages.base import Message


class ResultWriter(ABC):
    """Turns the messages of some topics into files. Each topic arrives in order."""

    reads: ClassVar[tuple[type[Message], ...]]
    files: ClassVar[tuple[str, ...]]  # every name that it may create

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def write(self, message: Any) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Finish the files. Also called after Ctrl-C, and when no message ever came."""
