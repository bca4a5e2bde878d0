"""`kinopsis calibrate` and `kinopsis board`."""

import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from kinopsis.core.errors import InputError
from kinopsis.launch.options import Overwrite, numbers

if TYPE_CHECKING:
    from kinopsis.core.calibration.boards import Board
    from kinopsis.core.calibration.calibrator import Calibration, Calibrator
    from kinopsis.stream.sources.base import Source

app = typer.Typer()

Squares = Annotated[
    str | None, Option(metavar="COLUMNSxROWS", help="A ChArUco board of so many squares.")
]

_LOOKS = 150  # frames of a file, evenly spread
_USUAL_SECONDS = 30.0  # of a file that does not say


@app.command()
def calibrate(
    source: Annotated[str, Argument(help="A camera, URL, video, image folder or recording.")],
    out: Annotated[Path, Option(metavar="FILE", help="The camera file.")] = Path("camera.yaml"),
    charuco: Squares = None,
    lens: Annotated[Literal["auto", "pinhole", "fisheye"], Option(help="The model.")] = "auto",
    start: Annotated[float | None, Option(help="Seconds to skip.")] = None,
    end: Annotated[float | None, Option(help="The second to stop at.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="To ask of a webcam.")] = None,
    topic: Annotated[str | None, Option(help="The images of a bag or a data set.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a camera file from views of a chessboard of any size, or of a ChArUco board.

    With a live camera it says where to hold the board, and stops when it has seen enough.
    """
    from kinopsis.core.calibration.calibrator import Calibrator
    from kinopsis.stream import open_source, save_camera
    from kinopsis.stream.files import check_writable

    check_writable(out, overwrite)
    calibrator = Calibrator(_board(charuco), lens)
    sides = tuple(map(round, numbers("--size", size, "WxH"))) if size else None
    with open_source(source, start, end, size=sides, topic=topic) as opened:
        (_guide if opened.live else _skim)(opened, calibrator)
    result = calibrator.calibration()
    save_camera(out, result.camera, overwrite)
    print(_described(result), f"Wrote {out}", sep="\n")
    if result.warning:
        print(f"kinopsis: {result.warning}", file=sys.stderr)


@app.command()
def board(
    out: Annotated[Path, Argument(help="A PNG file.")] = Path("board.png"),
    charuco: Squares = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a board for `calibrate`, to print or to show on a flat screen."""
    import cv2

    from kinopsis.stream.files import write_whole

    if out.suffix.lower() != ".png":
        raise InputError(f"{out}: the board is a PNG picture, so its name must end in .png")
    write_whole(out, cv2.imencode(".png", _board(charuco).picture())[1].tobytes(), overwrite)
    print(f"Wrote {out}")


def _board(charuco: str | None) -> "Board":
    from kinopsis.core.calibration.boards import Charuco, Chessboard

    if charuco is None:
        return Chessboard()
    return Charuco(*numbers("--charuco", charuco, "COLUMNSxROWS"))  # type: ignore[arg-type]


def _skim(source: "Source", calibrator: "Calibrator") -> None:
    options = source.options
    seconds = min(source.duration or _USUAL_SECONDS, options.end or math.inf) - (options.start or 0)
    period, looked = max(seconds, 1e-3) / _LOOKS, None
    for frame in source:
        if (turn := frame.time // period) != looked:
            looked = turn
            calibrator.add(frame.image)


def _guide(source: "Source", calibrator: "Calibrator") -> None:
    """Until there are views enough. After Ctrl-C, those that there are get their chance."""
    print("Show the board, and move and tilt it slowly. Ctrl-C stops early.", file=sys.stderr)
    try:
        for frame in source:
            if calibrator.add(frame.image):
                advice = f"next, hold it tilted at the {calibrator.least_seen} of the picture"
                if calibrator.ample:
                    with suppress(InputError):
                        calibrator.calibration()
                        return
                    advice = "bring it nearer, keep it flat, and tilt it more"
                print(f"View {len(calibrator.views)}: {advice}", file=sys.stderr)
    except KeyboardInterrupt:
        try:
            calibrator.calibration()
        except InputError as error:
            print(f"kinopsis: {error}", file=sys.stderr)
            raise typer.Abort from None


def _described(result: "Calibration") -> str:
    camera = result.camera
    lens = "pinhole" if camera.model == "radtan" else "fisheye"
    values = {"fx": camera.fx, "fy": camera.fy, "cx": camera.cx, "cy": camera.cy}
    return "\n".join(
        [
            f"A {lens} lens at {camera.width}x{camera.height}, from {result.views} views that "
            f"cover {result.coverage:.0%} of the frame; median error {result.error:.2f} pixels",
            *(
                f"  {name} {value:8.2f} +- {sigma:.2f}"
                for (name, value), sigma in zip(values.items(), result.sigmas, strict=False)
            ),
            f"  {camera.model} " + " ".join(f"{value:.4f}" for value in camera.distortion),
        ]
    )
