"""One short module for each process: topics in, a `core` call, topics out."""

from kinopsis.nodes.base import Node, Settings
from kinopsis.stream.messages.base import Message

__all__ = ["Message", "Node", "Settings"]
