"""From a topic's name to its message type."""

import pkgutil
from importlib import import_module

from kinopsis.stream import messages
from kinopsis.stream.messages.base import MESSAGE_TYPES, Message


def message_type(topic: str) -> type[Message] | None:
    """The type for `pose`, `front/pose` or `status@robot`; None if no imported class has it."""
    plain = without_camera(topic).partition("@")[0]
    if plain not in MESSAGE_TYPES:
        for module in pkgutil.iter_modules(messages.__path__, f"{messages.__name__}."):
            import_module(module.name)
    return MESSAGE_TYPES.get(plain)


def camera_of(name: str) -> str:
    """`front` for the topic `front/pose` or the node `front/sfm`; empty for a lone camera."""
    return name.rpartition("/")[0]


def without_camera(name: str) -> str:
    return name.rpartition("/")[2]


def with_camera(camera: str, name: str) -> str:
    return f"{camera}/{name}" if camera else name
