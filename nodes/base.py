"""What a node is: a small class with typed settings and a step method."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, TypeVar, cast

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from kinopsis.core.arrays import Image
from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.nodes.vitals import Vitals
from kinopsis.stream.bus.wire import Envelope, Step
from kinopsis.stream.files import expanded
from kinopsis.stream.messages.base import Frame, Message
from kinopsis.stream.messages.topics import camera_of, with_camera

if TYPE_CHECKING:
    from kinopsis.stream.recording.reader import Recording

Topics = dict[str, type[Message]]  # by full name, such as `pose` or `front/pose`


class Settings(BaseModel):
    """A node's table in a launch file. `Path` fields are relative to that file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _anchor_paths(cls, value: Any, info: ValidationInfo) -> Any:
        return _anchored(value, info.context["folder"]) if info.context else value


def _anchored(value: Any, folder: Path) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_anchored(item, folder) for item in value)
    return folder / expanded(value) if isinstance(value, Path) else value


@dataclass(frozen=True)
class Context:
    """Where a node stands in its pipeline."""

    name: str = "node"  # `front/tracker` belongs to the camera `front`
    pipeline: str = "default"
    live: bool = False
    topics: Topics = field(default_factory=dict)  # all that the pipeline publishes or reads
    settings: Mapping[str, Any] = field(default_factory=dict)  # of the whole run, as in its summary
    vitals: Mapping[str, Vitals] = field(default_factory=dict)  # of each node on this host
    calibrations: Mapping[str, Camera] = field(default_factory=dict)  # by camera
    files: Mapping[str, Path] = field(default_factory=dict)  # that the estimators' settings name
    recorded: bool = False  # whether a recorder runs on this host
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the nodes on all hosts

    @property
    def camera(self) -> str:
        return camera_of(self.name)

    @property
    def life(self) -> int:
        """How often this node has been restarted."""
        return int(self.vitals[self.name].life) if self.name in self.vitals else 0

    def topic(self, kind: type[Message]) -> str:
        return with_camera(self.camera, kind.topic)


SettingsType = TypeVar("SettingsType", bound=Settings)
MessageType = TypeVar("MessageType", bound=Message)


class Component(Generic[SettingsType]):
    """What the three shapes of node share. The runner owns sockets, signals, status and shutdown.

    The constructor runs in the supervisor, before any output is touched: it loads and checks
    what the settings name, raises `InputError`, and starts no thread and opens no socket.
    """

    publishes: tuple[type[Message], ...] = ()
    context = Context()  # set after the constructor
    waiting = ""  # why there is no result yet, shown in `status`
    greeting = ""  # printed when the run begins
    calibration: Camera | None = None  # of its camera, if it knows one after `check`

    def __init__(self, settings: SettingsType, seed: int = 0) -> None:
        self.settings = settings
        self.seed = seed

    def topics_in(self) -> Topics:
        return {}

    def topics_out(self) -> Topics:
        return {self.context.topic(kind): kind for kind in self.publishes}

    def check_context(self) -> None:
        """Raise `InputError` if the settings do not suit the rest of the pipeline."""

    def check(self, size: tuple[int, int]) -> None:
        """Raise `InputError` if the settings do not suit frames of this width and height."""

    def start(self) -> None:
        """Runs first in the node's own process: the place for threads, sockets and devices."""

    def command(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """Obey a user's command between two steps, and return the reply."""
        raise InputError(f"{self.context.name} has no command {name!r}")

    def resume(self, last: Any) -> None:
        """Carry on after a restart, from the last message published on the first topic."""

    def finish(self) -> Iterable[Message]:
        """Yield the closing messages, when the input has ended or the run is interrupted."""
        return ()


class Node(Component[SettingsType]):
    """Steps on one topic. Subclass as `Node`, or as `Node[MySettings]`."""

    driver: ClassVar[type[Message]] = Frame  # `step` is called for each of these
    live_mode: ClassVar[Literal["latest", "every"]] = "latest"
    reads: tuple[type[Message], ...] = ()  # other topics, for `newest`

    def __init__(self, settings: SettingsType, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self.inputs: dict[type[Message], Message] = {}

    def topics_in(self) -> Topics:
        return {self.context.topic(kind): kind for kind in (self.driver, *self.reads)}

    def step(self, message: Any) -> Iterable[Message] | None:
        """Take one message of the driving topic, and yield what to publish."""
        raise NotImplementedError

    def newest(self, kind: type[MessageType]) -> MessageType | None:
        """The newest message of a topic in `reads`, at or before the frame of this step."""
        return cast(MessageType | None, self.inputs.get(kind))


class Sink(Component[SettingsType]):
    """Takes every message of the topics that `topics_in` picks from `context.topics`."""

    def wants(self, topic: str) -> bool:
        """While this is false, the topic's messages are dropped without being decoded."""
        return True

    def take(self, topic: str, message: Message | None, envelope: Envelope) -> None:
        """Each topic arrives in order. None stands for a step that published nothing."""
        raise NotImplementedError

    def tick(self) -> None:
        """Called several times a second, busy or not."""


class Port(Protocol):
    """A producer's way to the bus. Any of these ends `run`, by an exception, when it must stop."""

    def allocate(self, shape: tuple[int, ...]) -> Image:
        """Shared memory for the next frame."""

    def send(
        self,
        message: Message,
        topic: str | None = None,
        captured: float | None = None,
        step: Step | None = None,
    ) -> None: ...

    def end(self, topic: str) -> None:
        """Finish subscribers' loops over one topic. Sending on it begins it anew."""

    def idle(self, seconds: float = 0.0, sockets: Iterable[Any] = ()) -> list[Any]:
        """Wait, at most that long, for a command or a socket; and list the readable sockets.

        Call this or `send` at least twice a second.
        """


class Producer(Component[SettingsType]):
    """Has a loop of its own: a source, or a service that lasts as long as the other nodes do."""

    service = False
    live = False  # whether its frames come at their own pace
    size: tuple[int, int] | None = None  # of its frames
    count: int | None = None
    recording: "Recording | None" = None  # that its frames come from

    def run(self, port: Port) -> None:
        raise NotImplementedError
