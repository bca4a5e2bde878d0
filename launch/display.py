"""What a run shows in the terminal. It all goes to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from kinopsis.launch.pipeline import Pipeline
from kinopsis.launch.tables import summary_table

console = Console(stderr=True, markup=False, highlight=False, emoji=False)


@contextmanager
def progress(pipeline: Pipeline, quiet: bool) -> Iterator[Callable[[], None]]:
    """A bar, and the function that redraws it. It has no thread: nodes are forked meanwhile."""
    if quiet or not console.is_terminal:
        yield lambda: None
        return
    counts = [source.count or 0 for source in pipeline.sources.values()]
    sources = [pipeline.vitals[name] for name in pipeline.sources] or list(pipeline.vitals.values())
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("", total=max(counts) if counts and all(counts) else None)

    def redraw() -> None:
        reasons = (f"{n}: {v.read('reason')}" for n, v in pipeline.vitals.items() if v.reason)
        rate = f"{bar.tasks[0].speed or 0:.0f} frames/s"
        done = max(vitals.index for vitals in sources) + 1
        bar.update(task, completed=done, description="  ".join((rate, *reasons)), refresh=True)

    with bar:
        yield redraw


def show_summary(summary: dict[str, Any], outs: list[Path]) -> None:
    console.print(summary_table(summary["nodes"]))
    frames, seconds = summary["frames"], summary["seconds"]
    text = f"{summary['outcome'].capitalize()}: {frames} frames in {seconds:.1f} s"
    text += f", {frames / seconds:.0f} a second." + "".join(f" Results: {out}" for out in outs)
    console.print(text, soft_wrap=True)
