"""`kinopsis cameras` and `kinopsis info`."""

from itertools import groupby
from typing import Annotated

import typer

from kinopsis.launch.options import numbers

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
    size: Annotated[str | None, typer.Option(metavar="WxH", help="To ask of a webcam.")] = None,
    rate: Annotated[float | None, typer.Option(help="To ask of a webcam.")] = None,
) -> None:
    """Describe a source or a recording."""
    from kinopsis.stream.sources.opening import survey

    sides = size and tuple(map(round, numbers("--size", size, "WxH")))
    for place, facts in enumerate(survey(source, topic=topic, size=sides or None, rate=rate)):
        width = max(map(len, facts), default=0)
        lines = (f"{name:{width}}  {value}" for name, value in facts.items())
        print("\n" * bool(place) + "\n".join(map(_printable, lines)))


def _printable(text: str) -> str:
    """A stranger's file must not steer the terminal."""
    return "".join(each if each.isprintable() else "?" for each in text)
