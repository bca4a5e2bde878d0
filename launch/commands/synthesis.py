"""`kinopsis synthesize`."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from kinopsis.core.errors import InputError, blamed
from kinopsis.launch.options import Overwrite

if TYPE_CHECKING:
    from kinopsis.core.dynamics.system import LinearSystem

app = typer.Typer()

Method = Literal[
    "autoregression", "subspace", "factor", "periodic", "non-gaussian", "reciprocal", "field"
]
_SECONDS = 10.0
_MAX_ROWS = 1_000_000


@app.command()
def synthesize(
    context: typer.Context,
    source: Annotated[
        str,
        Argument(
            metavar="INPUT", help="A picture, a clip from a fixed camera, or a CSV table of joints."
        ),
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="An image, an .mp4 or a .csv, as suits the input.")
    ],
    method: Annotated[
        Method | None,
        Option(
            metavar="NAME",
            help="autoregression (a clip's default), subspace, factor, periodic (a walk's default) "
            "or non-gaussian. For a picture: reciprocal (the default) or field.",
        ),
    ] = None,
    seconds: Annotated[
        float | None, Option(help="The length; a video of inf runs until Ctrl-C.  [default: 10]")
    ] = None,
    start: Annotated[float | None, Option(help="Learn from this second of the clip.")] = None,
    end: Annotated[float | None, Option(help="Learn up to this second of the clip.")] = None,
    order: Annotated[
        int | None, Option(min=1, help="States of the model of a clip or walk.")
    ] = None,
    height: Annotated[int | None, Option(min=1, help="Of the new picture.")] = None,
    width: Annotated[int | None, Option(min=1, help="Of the new picture.")] = None,
    lags: Annotated[
        int | None, Option(min=0, help="How many rows a reciprocal process reaches.")
    ] = None,
    logarithm: Annotated[
        bool | None, Option("--logarithm", help="Model the logarithm of a picture's intensity.")
    ] = None,
    components: Annotated[
        int | None, Option(min=1, help="Principal components, or factors, to keep.")
    ] = None,
    histogram: Annotated[
        bool | None, Option(help="Restore the pixels' distribution.  [default: histogram]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Another seed makes another result.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make more of a texture's clip, of a texture's picture, or of a walk."""
    from kinopsis.stream.files import check_writable
    from kinopsis.stream.sources.folder import IMAGE_SUFFIXES
    from kinopsis.stream.training import TABLE_SUFFIXES

    check_writable(out, overwrite)
    path = Path(source)
    if out.exists() and path.exists() and out.samefile(path):
        raise InputError(f"{out}: it is the input; give another name")
    if seconds is not None and not seconds > 0:
        raise InputError(f"--seconds must be more than 0, not {seconds:g}")
    suffix = "" if path.is_dir() else path.suffix.lower()
    kind = "picture" if suffix in IMAGE_SUFFIXES else "walk" if suffix in TABLE_SUFFIXES else "clip"
    make, suffixes, takes = _KINDS[kind]
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out}: the input is a {kind}, so end this name in {', '.join(suffixes)}")
    given = {name: value for name, value in context.params.items() if value is not None}
    options = {name: given[name] for name in given.keys() - {"source", "out", "overwrite"}}
    if unused := options.keys() - {"method", "components", "seed", *takes}:
        raise InputError(f"--{min(unused)} does not apply to a {kind}")
    make(source, out, overwrite, **options)


def _picture(
    source: str,
    out: Path,
    overwrite: bool,
    seed: int,
    height: int | None = None,
    width: int | None = None,
    **choices: Any,
) -> None:
    from kinopsis.core.texture.still import fit_still_texture
    from kinopsis.stream import open_source
    from kinopsis.stream.synthesis import write_picture

    with open_source(source) as opened, blamed(opened.description):
        texture = fit_still_texture(next(iter(opened)).image, **choices)
    picture = texture.synthesize(height, width, seed)
    write_picture(out, picture, overwrite)
    print(f"Wrote {out}: {picture.shape[1]}x{picture.shape[0]}, and it tiles without a seam")


def _film(
    source: str,
    out: Path,
    overwrite: bool,
    seed: int,
    seconds: float = _SECONDS,
    start: float | None = None,
    end: float | None = None,
    **choices: Any,
) -> None:
    from kinopsis.core.texture.dynamic import fit_dynamic_texture
    from kinopsis.stream import open_source
    from kinopsis.stream.synthesis import write_film

    with open_source(source, start, end) as opened, blamed(opened.description):
        texture = fit_dynamic_texture((frame.image for frame in opened), **choices)
    _announce(texture.system)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    count, interrupted = write_film(out, texture.frames(seed), opened.rate, seconds, overwrite)
    print(f"Wrote {out}: {count / opened.rate:.1f} s at {opened.rate:.4g} frames/s")
    if interrupted:
        raise typer.Abort


def _walk(
    source: str, out: Path, overwrite: bool, seed: int, seconds: float = _SECONDS, **choices: Any
) -> None:
    from kinopsis.core.dynamics.walks import fit_walk
    from kinopsis.stream.joints import read_joints
    from kinopsis.stream.synthesis import write_walk

    table = read_joints(Path(source))
    with blamed(source):
        system, rate = fit_walk(table.times, table.positions, **choices)
    if seconds * rate > _MAX_ROWS:
        raise InputError(f"--seconds: the limit for this walk is {_MAX_ROWS / rate:.0f}")
    _announce(system)
    poses = system.simulate(max(1, round(seconds * rate)), seed)
    write_walk(out, table.names, poses, rate, overwrite)
    print(f"Wrote {out}: {len(poses) / rate:.1f} s at {rate:.4g} rows/s")


def _announce(system: "LinearSystem") -> None:
    states = f"states {system.order}, periodic {system.periodic}"
    print(f"Fitted a model: {states}, inputs {system.B.shape[1]}", flush=True)


# For each kind of input: what makes more of it, the output's suffixes, and its own options.
_KINDS: dict[str, tuple[Callable[..., None], tuple[str, ...], tuple[str, ...]]] = {
    "picture": (
        _picture,
        (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp"),
        ("height", "width", "lags", "logarithm", "histogram"),
    ),
    "clip": (_film, (".mp4",), ("seconds", "start", "end", "order", "histogram")),
    "walk": (_walk, (".csv",), ("seconds", "order")),
}
