"""`kinopsis replay` and `kinopsis repair`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kinopsis.core.errors import InputError
from kinopsis.launch.options import Name, Video, View, WaitFor, add_outputs, given, launch_table

app = typer.Typer()

File = Annotated[Path, Argument(metavar="FILE.mcap")]


@app.command()
def replay(
    file: File,
    speed: Annotated[
        float | None, Option(help="Times real time.  [default: 1, or no limit with --wait-for]")
    ] = None,
    start: Annotated[float | None, Option(help="Seconds to skip.")] = None,
    end: Annotated[float | None, Option(help="The second to stop at.")] = None,
    loop: Annotated[bool, Option("--loop", help="Begin again at the end.")] = False,
    paused: Annotated[bool, Option("--paused", help="Wait for commands after one frame.")] = False,
    step: Annotated[bool, Option("--step", help="One frame for each press of Enter.")] = False,
    topic: Annotated[list[str] | None, Option(help="Only this topic; may be repeated.")] = None,
    view: View = False,
    video: Video = None,
    name: Name = None,
    wait_for: WaitFor = None,
) -> None:
    """Publish a recording's frames and states on the bus, without computing anything."""
    node = given(path=str(file), speed=speed, start=start, end=end, loop=loop, topics=topic)
    node |= given(paused=paused or step, keyboard=step)
    lossless = wait_for or (video and not view)
    table = given(name=name, wait_for=wait_for, realtime=not lossless) | {"nodes": {"replay": node}}
    add_outputs(table, None, video, view)
    launch_table(table, None)


@app.command()
def repair(
    file: File,
    out: Annotated[
        Path | None, Option(help="The mended copy.  [default: FILE-repaired.mcap]")
    ] = None,
) -> None:
    """Copy what can be read of a recording that was cut off into one that other tools open."""
    from kinopsis.stream.recording import mcap_file

    out = out or file.parent / f"{file.stem}-repaired.mcap"
    try:
        print(f"{out}: {mcap_file.repair(file, out)} messages")
    except OSError as error:
        raise InputError(f"{error.filename or out}: {error.strerror}") from None
