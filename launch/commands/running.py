"""`run`, `launch` and `node`: three ways to say which nodes run."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from kinopsis.launch.options import (
    AsRecorded,
    Assignments,
    Name,
    Out,
    Overwrite,
    Realtime,
    Record,
    Seed,
    Video,
    View,
    WaitFor,
    add_outputs,
    given,
    launch_table,
    numbers,
)

if TYPE_CHECKING:
    from kinopsis.stream.recording.reader import Recording

app = typer.Typer()


@app.command()
def run(
    source: Annotated[
        str, Argument(help="A camera, URL, video, image folder or recording; or `bus`.")
    ],
    track: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="Follow this box; or `auto`; or `detections`."),
    ] = None,
    tracker: Annotated[
        str | None,
        Option(metavar="METHOD", help="box, outline, ellipsoid or cuboid.  [default: box]"),
    ] = None,
    templates: Annotated[
        Path | None, Option(metavar="DIR", help="Name each track after these pictures.")
    ] = None,
    sfm: Annotated[bool, Option("--sfm", help="Estimate the camera's path and a map.")] = False,
    camera: Annotated[
        Path | None, Option(metavar="FILE", help="The calibration. Implies --sfm.")
    ] = None,
    camera_height: Annotated[
        float | None, Option(metavar="METRES", help="Above the ground: makes the path metric.")
    ] = None,
    classify: Annotated[
        list[Path] | None, Option(metavar="MODEL", help="Label textures or gaits.")
    ] = None,
    region: Annotated[
        list[str] | None, Option(metavar="X,Y,W,H", help="Classify this part of the frame.")
    ] = None,
    grid: Annotated[
        str | None, Option(metavar="COLUMNSxROWS", help="Classify each cell of a grid.")
    ] = None,
    segment: Annotated[bool, Option("--segment", help="Label every patch.")] = False,
    out: Out = None,
    overwrite: Overwrite = False,
    realtime: Realtime = False,
    view: View = False,
    video: Video = None,
    record: Record = None,
    as_recorded: AsRecorded = False,
    start: Annotated[float | None, Option(help="Seconds to skip.")] = None,
    end: Annotated[float | None, Option(help="The second to stop at.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="To ask of a webcam.")] = None,
    rate: Annotated[
        float | None, Option(help="Frames a second, of a webcam or of images with no times.")
    ] = None,
    topic: Annotated[str | None, Option(help="The images of a bag or a data set.")] = None,
    name: Name = None,
    seed: Seed = None,
    wait_for: WaitFor = None,
    assignments: Assignments = None,
    show: Annotated[bool, Option("--print", help="Print this as a launch file, and stop.")] = False,
) -> None:
    """Run the pipeline on one source.

    With none of --track, --sfm and --classify, it runs --track auto --sfm; or, on a
    recording, what the recorded run did. A gait model with no --track implies --track auto.
    """
    nodes: dict[str, dict[str, Any]] = {}
    if source != "bus":
        sides = size and numbers("--size", size, "WxH")
        nodes["capture"] = {"source": source} | given(
            start=start, end=end, size=sides, rate=rate, topic=topic
        )
    classifier = given(
        models=[str(model) for model in classify or ()],
        regions=[numbers("--region", each, "X,Y,W,H") for each in region or ()],
        grid=grid and numbers("--grid", grid, "COLUMNSxROWS"),
        segment=segment,
    )
    method = given(method=tracker, templates=templates and str(templates))
    if camera and tracker in ("ellipsoid", "cuboid"):
        method["camera"] = str(camera)
    track = track or (["auto"] if method else None)
    odometry = given(camera=camera and str(camera), camera_height=camera_height)
    recording, unspecified = _recording_at(source), not (track or sfm or odometry or classifier)
    if unspecified and not recording:
        track, sfm = ["auto"], True
    kinds = _model_kinds(classify) if classify else []
    if "gait" in kinds and not track:
        track = ["auto"]
    if kinds == ["joints"] and source == "bus" and len(classifier) == 1:
        nodes["joints"] = {"model": classifier.pop("models")[0]}
    if sfm or odometry:
        nodes |= {"features": {}, "sfm": odometry}
    if track:
        words = {"auto": "auto" in track, "detections": "detections" in track}
        boxes = [numbers("--track", each, "X,Y,W,H") for each in track if each not in words]
        nodes["tracker"] = given(boxes=boxes, **words) | method
    if classifier:
        nodes["classifier"] = classifier
    options = given(name=name, seed=seed, realtime=realtime, wait_for=wait_for)
    options |= given(out=out and str(out), overwrite=overwrite)
    with ExitStack() as files:
        if recording:
            options = given(seed=recording.header.settings.get("seed")) | options
        if recording and unspecified:
            from kinopsis.launch.rerun import recalled

            nodes = files.enter_context(recalled(recording, nodes["capture"]))
            options["repeat"] = "commands"
        if view and not as_recorded:  # so that there is something to steer
            nodes |= {kind: nodes.get(kind, {}) for kind in ("tracker", "classifier")}
        table = options | given(repeat=as_recorded and "steps") | {"nodes": nodes}
        add_outputs(table, record, video, view)
        launch_table(table, assignments, show=show)


@app.command()
def launch(
    file: Annotated[Path, Argument(help="A TOML launch file.")],
    host: Annotated[str | None, Option(help="Run this host's share of the nodes.")] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    realtime: Realtime = False,
    view: View = False,
    video: Video = None,
    record: Record = None,
    as_recorded: AsRecorded = False,
    name: Name = None,
    seed: Seed = None,
    wait_for: WaitFor = None,
    assignments: Assignments = None,
) -> None:
    """Run the nodes of a launch file. Options override what it says."""
    from kinopsis.launch.plan import read_table

    options = given(name=name, seed=seed, realtime=realtime, wait_for=wait_for)
    options |= given(out=out and out.absolute(), overwrite=overwrite)
    table = read_table(file)
    if isinstance(hosts := table.get("hosts"), dict) and host != next(iter(hosts), host):
        table.pop("out", None)  # that is the first host's job
    table |= options | given(repeat=as_recorded and "steps")
    add_outputs(table, record, video, view, host)
    launch_table(table, assignments, file=file, host=host)


@app.command()
def node(
    kind: Annotated[str, Argument(help="capture, features, tracker, sfm, ... or module:Class.")],
    settings: Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...")] = None,
    called: Annotated[
        str | None, Option("--as", help="The node's own name, such as front/tracker.")
    ] = None,
    name: Name = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    wait_for: WaitFor = None,
) -> None:
    """Run one node alone. It joins, live, the others of the same --name."""
    from kinopsis.launch.plan import assign

    called = called or kind.rpartition(":")[2].lower()
    table = {"nodes": {called: {"kind": kind}}, "realtime": not wait_for}
    for setting in settings or ():
        assign(table, setting, f"{called}.")
    options = given(name=name, seed=seed, overwrite=overwrite, wait_for=wait_for)
    launch_table(table | options, None, alone=True)


def _model_kinds(models: list[Path]) -> list[str]:
    from kinopsis.stream.models import model_kind

    return [model_kind(model) for model in models]


def _recording_at(source: str) -> "Recording | None":
    from kinopsis.launch.rerun import recording_at

    return recording_at(source)
