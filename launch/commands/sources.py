"""`kinopsis cameras` and `kinopsis info`."""

from itertools import groupby
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def cameras() -> None:
    """List the webcams, with their sizes and rates."""
    from kinopsis.stream.sources import v4l2
    from kinopsis.stream.sources.video import DEFAULT_RATE
    from kinopsis.stream.sources.webcam import DEFAULT_SIZE

    devices = v4l2.devices()
    if not devices:
        print("No camera was found. To use /dev/video*, a user must be in the `video` group.")
    for device in devices:
        number = device.path.name.removeprefix("video")
        print(f"{number}  {device.name}  ({device.path}, {device.port})")
        modes = v4l2.modes(device.path, DEFAULT_SIZE, DEFAULT_RATE)
        for (name, (width, height)), same in groupby(modes, lambda mode: (mode.format, mode.size)):
            rates = ", ".join(f"{mode.rate:.4g}" for mode in same)
            print(f"     {name:8} {width}x{height} at {rates} frames/s")


@app.command()
def info(
    source: Annotated[str, typer.Argument(help="A camera, URL, video, folder, recording or bag.")],
    topic: Annotated[str | None, typer.Option(help="The images of a bag or data set.")] = None,
) -> None:
    """Describe a source or a recording."""
    from kinopsis.stream import open_source

    with open_source(source, topic=topic) as opened:
        facts = {"source": opened.description, **opened.survey()}
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {value}")
