"""The kinds of node that a launch file can name."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Component, Node, Producer, Settings, Sink

KINDS = {
    "capture": "kinopsis.nodes.capture:CaptureNode",
    "features": "kinopsis.nodes.features:FeaturesNode",
    "tracker": "kinopsis.nodes.tracker:TrackerNode",
    "sfm": "kinopsis.nodes.sfm:SfmNode",
    "classifier": "kinopsis.nodes.classifier:ClassifierNode",
    "joints": "kinopsis.nodes.joints:JointsNode",
    "recorder": "kinopsis.nodes.recorder:RecorderNode",
    "replay": "kinopsis.nodes.replay:ReplayNode",
    "view": "kinopsis.nodes.view.node:ViewNode",
    "video": "kinopsis.nodes.video:VideoNode",
    "writer": "kinopsis.nodes.writer:WriterNode",
    "monitor": "kinopsis.nodes.monitor:MonitorNode",
}


def node_class(kind: str, folder: Path) -> type[Component[Any]]:
    """Import one of ours, or a user's `module:Class` from beside the launch file or installed."""
    if kind in KINDS:
        module, _, name = KINDS[kind].partition(":")
        ours: type[Component[Any]] = getattr(import_module(module), name)
        return ours
    module, colon, name = kind.partition(":")
    if not colon:
        raise InputError(f"there is no kind {kind!r}: use module:Class or {', '.join(KINDS)}")
    if str(folder.absolute()) not in sys.path:
        sys.path.append(str(folder.absolute()))
    try:
        found = getattr(import_module(module), name)
    except Exception as error:
        raise InputError(f"cannot load {kind}: {type(error).__name__}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Node | Sink | Producer)):
        raise InputError(f"{kind} is not a subclass of kinopsis.nodes.Node")
    return found


def settings_class(kind: type[Component[Any]]) -> type[Settings]:
    """The `MySettings` of `class Mine(Node[MySettings])`."""
    for ancestor in kind.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, Settings):
                    return argument
    return Settings
