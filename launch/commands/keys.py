"""`keys`: what hosts need to trust each other."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def keys(
    folder: Annotated[Path, typer.Argument(help="As `keys` in the launch file names it.")],
    hosts: Annotated[list[str], typer.Argument(help="As in its [hosts].")],
) -> None:
    """Make CURVE keys for the hosts of a launch file."""
    from kinopsis.stream.link import make_keys

    make_keys(folder, hosts)
    print(f"Give each host every {folder}/*.key, and only its own {folder}/HOST.key_secret.")
