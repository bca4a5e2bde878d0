"""What a node is: a small class with typed settings and a step method."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast

from pydantic import BaseModel, ConfigDict

from kinopsis.core.errors import InputError
from kinopsis.stream.messages.base import Frame, Message


class Settings(BaseModel):
    """A node's table in a launch file. `Path` fields are relative to that file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


SettingsType = TypeVar("SettingsType", bound=Settings)
MessageType = TypeVar("MessageType", bound=Message)


class Node(Generic[SettingsType]):
    """Subclass as `Node[MySettings]`. The runner owns sockets, signals, status and shutdown.

    The constructor runs in the supervisor, before any output is touched: it loads and checks
    what the settings name, raises `InputError`, and starts no thread and opens no socket.
    """

    driver: ClassVar[type[Message]] = Frame  # `step` is called for each of these
    publishes: ClassVar[tuple[type[Message], ...]] = ()  # the first: one for every step
    live_mode: ClassVar[Literal["latest", "every"]] = "latest"
    reads: tuple[type[Message], ...] = ()  # other topics, for `newest`

    waiting = ""  # why there is no result yet, shown in `status`

    def __init__(self, settings: SettingsType, seed: int = 0) -> None:
        self.settings = settings
        self.seed = seed
        self.inputs: dict[type[Message], Message] = {}

    def check(self, size: tuple[int, int]) -> None:
        """Raise `InputError` if the settings do not suit frames of this width and height."""

    def step(self, message: Any) -> Iterable[Message]:
        """Take one message of the driving topic, and yield what to publish."""
        raise NotImplementedError

    def newest(self, kind: type[MessageType]) -> MessageType | None:
        """The newest message of a topic in `reads`, at or before the frame of this step."""
        return cast(MessageType | None, self.inputs.get(kind))

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """Obey a user's command just before the next step, and return the reply."""
        raise InputError(f"{type(self).__name__} has no command {name!r}")

    def resume(self, last: Any) -> None:
        """Carry on after a restart, from the last message published on the first topic."""

    def finish(self) -> Iterable[Message]:
        """Yield the closing messages, when the driving topic has ended."""
        return ()
