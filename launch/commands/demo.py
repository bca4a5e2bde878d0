"""`demo`: the whole pipeline on a rendered scene."""

import itertools
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder.  [default: kinopsis-demo]")
    ] = None,
    view: Annotated[bool, Option("--view", help="Then play it for ever in a browser.")] = False,
    seed: Annotated[int, Option(min=0, help="Changes the scene's surfaces.")] = 0,
) -> None:
    """Render a scene, run the pipeline on it, and print the errors against the known truth."""
    from kinopsis.launch.demo import run_demo

    names = (Path(f"kinopsis-demo-{number}".removesuffix("-1")) for number in itertools.count(1))
    raise typer.Exit(run_demo(out or next(name for name in names if not name.exists()), seed, view))
