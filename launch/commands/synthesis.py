"""`kinopsis synthesize`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from kinopsis.core.errors import InputError, blamed

if TYPE_CHECKING:
    from kinopsis.stream.sources.base import Source

app = typer.Typer()

Method = Literal[
    "autoregression", "subspace", "factor", "periodic", "non-gaussian", "reciprocal", "field"
]
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp")
_SECONDS = 10.0


@app.command()
def synthesize(
    source: Annotated[
        str, Argument(metavar="INPUT", help="A picture, or a clip from a fixed camera.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="An image for a picture, an .mp4 for a clip.")
    ],
    method: Annotated[
        Method | None,
        Option(
            metavar="NAME",
            help="For a clip: autoregression (the default), subspace, factor, periodic or "
            "non-gaussian. For a picture: reciprocal (the default) or field.",
        ),
    ] = None,
    seconds: Annotated[
        float | None, Option(help="The video's length; inf runs until Ctrl-C.  [default: 10]")
    ] = None,
    start: Annotated[float | None, Option(help="Learn from this second of the clip.")] = None,
    end: Annotated[float | None, Option(help="Learn up to this second of the clip.")] = None,
    order: Annotated[int | None, Option(min=1, help="States of a clip's model.")] = None,
    height: Annotated[int | None, Option(min=1, help="Of the new picture.")] = None,
    width: Annotated[int | None, Option(min=1, help="Of the new picture.")] = None,
    lags: Annotated[
        int | None, Option(min=0, help="How many rows a reciprocal process reaches.")
    ] = None,
    logarithm: Annotated[
        bool, Option("--logarithm", help="Model the logarithm of a picture's intensity.")
    ] = False,
    components: Annotated[
        int | None, Option(min=1, help="Principal components, or factors, to keep.")
    ] = None,
    histogram: Annotated[
        bool, Option(help="Give the pixels the distribution that they have in the input.")
    ] = True,
    seed: Annotated[int, Option(min=0, help="Another seed makes another result.")] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing file.")] = False,
) -> None:
    """Make endless video from a clip of a texture, or a tiling image from a picture of one."""
    from kinopsis.stream import open_source
    from kinopsis.stream.files import check_writable
    from kinopsis.stream.sources.folder import IMAGE_SUFFIXES

    check_writable(out, overwrite)
    if out.exists() and Path(source).exists() and out.samefile(source):
        raise InputError(f"{out}: it is the input; give another name")
    if seconds is not None and not seconds > 0:
        raise InputError(f"--seconds must be more than 0, not {seconds:g}")
    choices = _given(method=method, components=components, histogram=histogram)
    with open_source(source, start, end) as opened:
        if Path(source).suffix.lower() in IMAGE_SUFFIXES and Path(source).is_file():
            _check(opened, "picture", out, _PICTURES, seconds=seconds, order=order, end=end)
            choices |= _given(lags=lags, logarithm=logarithm)
            _picture(opened, choices, height, width, seed, out, overwrite)
        else:
            unused = _given(height=height, width=width, lags=lags, logarithm=logarithm or None)
            _check(opened, "clip", out, (".mp4",), **unused)
            _film(opened, choices | _given(order=order), seconds or _SECONDS, seed, out, overwrite)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _check(
    source: "Source", kind: str, out: Path, suffixes: tuple[str, ...], **unused: object
) -> None:
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out}: the input is a {kind}, so end this name in {', '.join(suffixes)}")
    for name in _given(**unused):
        raise source.error(f"--{name} does not apply to a {kind}")


def _picture(
    source: "Source",
    choices: dict[str, Any],
    height: int | None,
    width: int | None,
    seed: int,
    out: Path,
    overwrite: bool,
) -> None:
    from kinopsis.core.texture.still import fit_still_texture
    from kinopsis.stream.synthesis import write_picture

    with blamed(source.description):
        texture = fit_still_texture(next(iter(source)).image, **choices)
    picture = texture.synthesize(height, width, seed)
    write_picture(out, picture, overwrite)
    print(f"Wrote {out}: {picture.shape[1]}x{picture.shape[0]}, and it tiles without a seam")


def _film(
    source: "Source", choices: dict[str, Any], seconds: float, seed: int, out: Path, overwrite: bool
) -> None:
    from kinopsis.core.texture.dynamic import fit_dynamic_texture
    from kinopsis.stream.synthesis import write_film

    with blamed(source.description):
        texture = fit_dynamic_texture((frame.image for frame in source), **choices)
    source.close()
    system = texture.system
    periodic = f" ({system.periodic} periodic)" if system.periodic else ""
    sizes = f"{len(system.C)} components, {system.order} states{periodic}"
    print(f"Fitted {sizes}, {system.B.shape[1]} inputs", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    count, interrupted = write_film(out, texture.frames(seed), source.rate, seconds, overwrite)
    print(f"Wrote {out}: {count / source.rate:.1f} s at {source.rate:.4g} frames/s")
    if interrupted:
        raise typer.Abort
