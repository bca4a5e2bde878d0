"""Commands that change what a running tracker follows."""

from typing import Annotated

import typer

app = typer.Typer()

Pipeline = Annotated[str, typer.Option("--name", help="The running pipeline's name.")]
TrackerName = Annotated[str, typer.Option("--node", help="The tracker node's name.")]


@app.command(context_settings={"ignore_unknown_options": True})  # a box may start with a minus
def add(
    box: Annotated[str, typer.Argument(metavar="X,Y,W,H", help="In pixels.")],
    name: Pipeline = "default",
    node: TrackerName = "tracker",
) -> None:
    """Follow one more box in a running pipeline, and print its id."""
    from kinopsis.launch.options import numbers
    from kinopsis.stream import send_command

    print(send_command(node, "add", {"box": numbers("the box", box, "X,Y,W,H")}, name))


@app.command()
def remove(
    id: Annotated[int, typer.Argument(min=0, max=2**62, metavar="ID")],
    name: Pipeline = "default",
    node: TrackerName = "tracker",
) -> None:
    """Stop following a target in a running pipeline."""
    from kinopsis.stream import send_command

    send_command(node, "remove", {"id": id}, name)
