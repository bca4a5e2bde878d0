"""One short module for each process: topics in, a `core` call, topics out."""

from kinopsis.nodes.base import Node, Settings

__all__ = ["Node", "Settings"]
