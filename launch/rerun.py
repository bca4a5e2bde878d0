"""Runs a recording again: the settings, files and inputs that its run had."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, get_args

from kinopsis.core.errors import InputError
from kinopsis.launch.kinds import node_class, settings_class
from kinopsis.launch.plan import NodePlan
from kinopsis.nodes.base import Settings
from kinopsis.stream.files import expanded
from kinopsis.stream.messages.topics import camera_of, with_camera, without_camera
from kinopsis.stream.messages.tracks import Tracks
from kinopsis.stream.recording.layout import is_mcap

if TYPE_CHECKING:
    from kinopsis.stream.recording.reader import Recording

# Only these are started on a recording's word: it may come from a stranger.
ESTIMATORS = ("features", "tracker", "sfm", "classifier", "joints")
MAX_ATTACHED_BYTES = 200 << 20

log = logging.getLogger(__name__)


def recording_at(source: str) -> Recording | None:
    """None if the source is anything else, whose run then loads no MCAP library."""
    path = expanded(source)
    with suppress(OSError):  # the source will say what is wrong
        if is_mcap(path):
            from kinopsis.stream.recording.mcap_file import McapFile
            from kinopsis.stream.recording.reader import Recording, header_of

            file = McapFile(path)
            return Recording(path, file) if header_of(file) else None
    return None


def files_named(node: str, settings: Settings) -> dict[str, Path]:
    """The files that a node's settings name, by the names under which a recording holds them."""
    files: dict[str, Path] = {}
    for field in _path_fields(type(settings)):
        for place, path in enumerate(_listed(getattr(settings, field))):
            held = sorted(path.rglob("*")) if path.is_dir() else [path]
            held = [file for file in held if file.is_file()]
            if sum(file.stat().st_size for file in held) <= MAX_ATTACHED_BYTES:
                home = _home(node, field, place, path)
                files |= {str(home / file.relative_to(path)): file for file in held}
    return files


def missing_inputs(recording: Recording, unpublished: set[str]) -> dict[str, NodePlan]:
    """What users' programs published in the recorded run now comes from the recording.

    Each topic has a process: one that waited for room on one topic would starve the others.
    """
    table = {"kind": "replay", "path": recording.path.absolute()}
    return {
        f"{topic}-replay": NodePlan.model_validate(table | {"topics": [topic]})
        for topic in recording.topics("messages")
        if topic in unpublished
    }


def check_repeatable(recording: Recording | None, altered: bool) -> None:
    """Refuse `--as-recorded` where it could not give the recorded run's results."""
    if recording is None:
        raise InputError("--as-recorded needs a Kinopsis recording as its source")
    if altered:
        raise InputError("--as-recorded takes neither --realtime nor --start")
    if not recording.whole:
        raise InputError(
            f"{recording.path}: --as-recorded needs a recording from the start of its run"
        )
    if recording.interrupted:
        log.warning("%s: its recorder was restarted; results differ from there", recording.path)
    if recording.header.images == "jpeg":
        raise InputError(f"{recording.path}: --as-recorded needs exact pixels, and these are JPEG")


@contextmanager
def recalled(
    recording: Recording, capture: Mapping[str, Any]
) -> Iterator[dict[str, dict[str, Any]]]:
    """The node tables of the recorded run, with its files unpacked for as long as they are used."""
    with tempfile.TemporaryDirectory(prefix="kinopsis-") as name:
        folder = Path(name)
        try:
            _unpack(recording, folder)
            nodes = _tables(recording, capture, folder)
        except (AttributeError, TypeError, OSError) as error:
            raise InputError(f"{recording.path}: its settings are damaged: {error}") from None
        yield nodes


def _tables(
    recording: Recording, capture: Mapping[str, Any], folder: Path
) -> dict[str, dict[str, Any]]:
    nodes = {
        with_camera(camera, "capture"): {**capture, "topic": with_camera(camera, "frames")}
        for camera in recording.cameras()
    }
    start = capture.get("start") or 0
    for name, table in recording.header.settings.get("nodes", {}).items():
        kind = table.get("kind") or without_camera(name)
        if ":" in kind:
            log.warning("%s (%s) runs again only from a launch file of yours", name, kind)
        if kind not in ESTIMATORS:
            continue
        given = {k: v for k, v in table.items() if v is not None and k not in ("host", "patience")}
        for field in _path_fields(settings_class(node_class(kind, folder))):
            if stored := given.pop(field, None):
                given |= _unpacked_setting(name, field, stored, folder)
        if kind == "tracker" and not given.get("auto") and (start or not recording.whole):
            given["boxes"] = _boxes_at(recording, camera_of(name), start)
        nodes[name] = given
    return nodes


def _unpacked_setting(node: str, field: str, stored: Any, folder: Path) -> dict[str, Any]:
    """A setting that named files, pointed at the recording's copies of them."""
    paths = [folder / _home(node, field, n, Path(path)) for n, path in enumerate(_listed(stored))]
    if not all(path.exists() and path.resolve().is_relative_to(folder.resolve()) for path in paths):
        log.warning("%s.%s is left out: the recording does not hold that file", node, field)
        return {}
    return {field: list(map(str, paths)) if isinstance(stored, list) else str(paths[0])}


def _boxes_at(recording: Recording, camera: str, start: float) -> list[list[float]]:
    """Where the targets were by then, since their first boxes were for an earlier frame."""
    topic, time = with_camera(camera, Tracks.topic), recording.span()[0] + start
    if topic in recording.topics("messages"):
        for message in recording.messages(topic, time):
            assert isinstance(message, Tracks)
            return [list(track.box) for track in message.tracks if track.state == "tracking"]
    return []


def _unpack(recording: Recording, folder: Path) -> None:
    for attachment in recording.parts[0].attachments():
        path = (folder / attachment.name.replace("\0", "")).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise InputError(f"{recording.path}: it holds a file whose name leads elsewhere")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(attachment.data)


def _home(node: str, field: str, place: int, path: Path) -> PurePosixPath:
    return PurePosixPath(node, field, str(place), path.name)


def _listed(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list | tuple) else [value] if value else []


def _path_fields(settings: type[Settings]) -> list[str]:
    def holds_path(hint: Any) -> bool:
        return hint is Path or any(map(holds_path, get_args(hint)))

    return [name for name, field in settings.model_fields.items() if holds_path(field.annotation)]
