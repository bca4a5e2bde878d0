"""`run`, `launch` and `node`: three ways to say which nodes run."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from kinopsis.core.errors import InputError

if TYPE_CHECKING:
    from kinopsis.stream.recording.reader import Recording

app = typer.Typer()

Name = Annotated[str | None, Option(help="The pipeline's name on the bus.  [default: default]")]
Seed = Annotated[int | None, Option(help="For all random choices.  [default: 0]")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the result files here.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the files of an earlier run.")]
Realtime = Annotated[bool, Option("--realtime", help="Play a file as if it were a camera.")]
WaitFor = Annotated[
    list[str] | None, Option(metavar="READER", help="Wait for this named reader of your own.")
]
Record = Annotated[
    Path | None, Option(metavar="FILE.mcap", help="Store the frames, settings and states.")
]
AsRecorded = Annotated[
    bool, Option("--as-recorded", help="Follow the skips and restarts of a recorded run.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NODE.KEY=VALUE", help="Any setting of a node.")
]


@app.command()
def run(
    source: Annotated[
        str, Argument(help="A camera, URL, video, image folder or recording; or `bus`.")
    ],
    track: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="Follow this box; or `auto`; or `detections`."),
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
        nodes["tracker"] = given(boxes=boxes, **words)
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
        table = _with_recording(options | {"nodes": nodes}, record, as_recorded)
        launch_table(table, assignments, show=show)


@app.command()
def launch(
    file: Annotated[Path, Argument(help="A TOML launch file.")],
    host: Annotated[str | None, Option(help="Run this host's share of the nodes.")] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    realtime: Realtime = False,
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
        # What the file asks to be stored or shown is the first host's job.
        table = {key: table[key] for key in table if key not in ("out", "video", "view")}
    table = _with_recording(table | options, record, as_recorded, host)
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


def numbers(flag: str, text: str, form: str) -> list[float]:
    """Read numbers as people type them: `1,2,3,4`, `(1, 2, 3, 4)`, `1 2 3 4` or `640x480`."""
    try:
        values = [float(part) for part in re.split(r"\s*[,;xX\s]\s*", text.strip("()[] \r\n"))]
    except ValueError:
        values = []
    if len(values) != len(re.split("[,x]", form)):
        raise InputError(f"{flag} takes numbers as {form}, not {text!r}")
    return [int(value) if value.is_integer() else value for value in values]


def _model_kinds(models: list[Path]) -> list[str]:
    from kinopsis.stream.models import model_kind

    return [model_kind(model) for model in models]


def _recording_at(source: str) -> "Recording | None":
    from kinopsis.stream.recording.reader import recording_at

    return recording_at(source)


def _with_recording(
    table: dict[str, Any], record: Path | None, as_recorded: bool, host: str | None = None
) -> dict[str, Any]:
    if record and isinstance(nodes := table.get("nodes"), dict):
        known = nodes["recorder"] if isinstance(nodes.get("recorder"), dict) else {}
        nodes["recorder"] = known | given(path=str(record.absolute()), host=host)
    return table | ({"repeat": "steps"} if as_recorded else {})


def given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value or type(value) in (int, float)}


def launch_table(
    table: dict[str, Any],
    assignments: list[str] | None,
    file: Path | None = None,
    alone: bool = False,
    show: bool = False,
    host: str | None = None,
) -> None:
    import tomli_w

    from kinopsis.launch.pipeline import Pipeline
    from kinopsis.launch.plan import Plan, assign, validated
    from kinopsis.launch.session import run_pipeline

    for assignment in assignments or ():
        assign(table, assignment)
    if show:
        print(tomli_w.dumps(table), end="")
        return
    folder = file.parent if file else Path()
    try:
        outcome = run_pipeline(Pipeline(validated(Plan, table, folder), folder, alone, host))
    except InputError as error:
        raise InputError(f"{file}: {error}") if file else error from None
    if outcome.problem:
        print(f"kinopsis: {outcome.problem}", file=sys.stderr)
    raise typer.Exit(outcome.exit_status)
