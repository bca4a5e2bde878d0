"""`train`, `classify` and `teach`."""

import csv
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from kinopsis.core.errors import InputError
from kinopsis.launch.options import Overwrite, numbers

app = typer.Typer()

_PATIENCE = 10.0  # seconds after which `teach` asks whether its lesson is still going on


@app.command()
def train(
    folder: Annotated[Path, Argument(help="Holds <label>/<group>_<clip>.<ext>.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    kind: Annotated[
        Literal["texture", "gait"], Option(help="Gait clips are videos, or CSV tables of joints.")
    ] = "texture",
    method: Annotated[
        Literal["statistics", "martin", "chordal", "binet-cauchy", "binet-cauchy-state"],
        Option(help="Running statistics, or a distance between fitted linear systems."),
    ] = "statistics",
    fit: Annotated[
        Literal["autoregression", "subspace", "factor", "periodic", "non-gaussian"] | None,
        Option(help="How those systems are fitted.  [default: autoregression]"),
    ] = None,
    seconds: Annotated[float | None, Option(help="The length of the sliding window.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model, and score it leaving one group out."""
    from rich.console import Console
    from rich.progress import Progress

    from kinopsis.stream.files import check_writable, write_whole

    if fit and method == "statistics":
        raise InputError("--fit needs a --method that compares linear systems, such as martin")
    check_writable(out, overwrite)
    picture = out.with_name(f"{out.name}.confusion.png")
    check_writable(picture, overwrite)

    from kinopsis.core.recognition import training
    from kinopsis.stream.confusion import confusion_picture
    from kinopsis.stream.models import save_model
    from kinopsis.stream.training import open_folder

    clips, read_as = open_folder(folder, kind)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Training", total=len(clips) + 1)
        model, score = training.train(
            clips, read_as, method, fit or "autoregression", seconds, lambda: bar.advance(task)
        )
    save_model(model, out, overwrite)
    write_whole(picture, confusion_picture(score), overwrite)

    rates = ", ".join(f"{rate:.3g}" for rate in model.recipe.rates)
    print(f"Trained on {len(clips)} clips of {len(model.names)} classes, for {rates} frames/s.")
    print(score.report())
    print(f"Wrote {out} and {picture}")


@app.command()
def classify(
    model: Annotated[Path, Argument(help="A file from `train` or `teach`.")],
    files: Annotated[list[str], Argument(help="Videos, image folders or CSV tables of joints.")],
) -> None:
    """Print file,label,confidence for each clip."""
    from kinopsis.core.recognition import clips
    from kinopsis.core.recognition.model import Recogniser
    from kinopsis.stream.models import load_model
    from kinopsis.stream.results.labels import as_text
    from kinopsis.stream.training import open_clip

    recogniser = Recogniser(load_model(model))
    table, answered = csv.writer(sys.stdout, lineterminator="\n"), 0
    for file in files:
        try:
            label = clips.classify(recogniser, open_clip(Path(file), recogniser.recipe.kind))
        except InputError as error:  # one bad file does not cost the others their answers
            print(f"kinopsis: {error}", file=sys.stderr)
            continue
        if not answered:
            table.writerow(("file", "label", "confidence"))
        table.writerow((as_text(file), as_text(label.label), f"{label.confidence:.3f}"))
        sys.stdout.flush()
        answered += 1
    raise typer.Exit(0 if answered == len(files) else 2)


@app.command()
def teach(
    label: Annotated[str | None, Argument(help="The name of the class.")] = None,
    region: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Where the texture is in the frame.")
    ] = None,
    person: Annotated[int | None, Option(metavar="ID", help="Whose gait it is.")] = None,
    seconds: Annotated[float | None, Option(help="How long to watch.  [default: 3]")] = None,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Then write the model, with all its classes.")
    ] = None,
    overwrite: Overwrite = False,
    node: Annotated[str, Option(help="The node to teach, such as joints.")] = "classifier",
    name: Annotated[str, Option(help="The pipeline's name on the bus.")] = "default",
) -> None:
    """Teach a running classifier what it sees next."""
    from kinopsis.stream import send_command
    from kinopsis.stream.files import check_writable, write_whole

    if label is None and save is None:
        raise InputError("give a label to teach, or --save MODEL")
    if save:
        check_writable(save, overwrite)
    if label is None:
        model = send_command(node, "model", name=name)
    else:
        box = region and numbers("--region", region, "X,Y,W,H")
        lesson = {"label": label, "region": box, "person": person, "seconds": seconds}
        model = _give(lesson, node, name)
    if save:
        write_whole(save, model, overwrite)
        print(f"Wrote {save}")


def _give(lesson: dict[str, Any], node: str, name: str) -> bytes:
    """Wait for the end of the lesson, and return the model's file."""
    from kinopsis.stream import send_command, subscribe
    from kinopsis.stream.messages.topics import camera_of, with_camera

    topic = with_camera(camera_of(node), "taught")
    with subscribe(topic, name, "every", timeout=_PATIENCE) as outcomes:
        send_command(node, "teach", lesson, name)
        over = False
        while True:
            try:
                taught = next(outcomes, None)
                break
            except TimeoutError:
                if over:
                    raise InputError(f"{node} was restarted during the lesson") from None
                over = not send_command(node, "teaching", name=name)
    if taught is None:
        raise InputError("the run ended before the lesson did")
    if taught.problem:
        raise InputError(taught.problem)
    print(f"Learnt {taught.label!r}. The classes are: {', '.join(taught.classes)}")
    return bytes(taught.model)
