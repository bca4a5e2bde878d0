"""What the commands that start nodes share: their options, and the way from those to a run."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from kinopsis.core.errors import InputError

Name = Annotated[str | None, Option(help="The pipeline's name on the bus.  [default: default]")]
Seed = Annotated[int | None, Option(help="For all random choices.  [default: 0]")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the result files here.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output that exists already.")]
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
View = Annotated[bool, Option("--view", help="Watch and steer it in a browser.")]
Video = Annotated[Path | None, Option(metavar="FILE.mp4", help="Write the annotated video.")]


def numbers(flag: str, text: str, form: str) -> list[float]:
    """Read numbers as people type them: `1,2,3,4`, `(1, 2, 3, 4)`, `1 2 3 4` or `640x480`."""
    try:
        values = [float(part) for part in re.split(r"\s*[,;xX\s]\s*", text.strip("()[] \r\n"))]
    except ValueError:
        values = []
    if len(values) != len(re.split("[,x]", form)):
        raise InputError(f"{flag} takes numbers as {form}, not {text!r}")
    return [int(value) if value.is_integer() else value for value in values]


def given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value or type(value) in (int, float)}


def add_outputs(
    table: dict[str, Any],
    record: Path | None,
    video: Path | None,
    view: bool,
    host: str | None = None,
) -> None:
    """Add the nodes of `--record`, `--video` and `--view`, keeping what the table says of them."""
    nodes = table.get("nodes")
    for kind, asked in (("recorder", record), ("video", video), ("view", view)):
        if asked and isinstance(nodes, dict) and isinstance(nodes.setdefault(kind, {}), dict):
            path = str(asked.absolute()) if isinstance(asked, Path) else None
            nodes[kind] |= given(path=path, host=host)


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
