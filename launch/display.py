"""What a run shows in the terminal. It all goes to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from kinopsis.launch.pipeline import Pipeline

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
    table = node_table("frames", "dropped", "CPU ms", "latency ms p50", "p99")
    for name, node in summary["nodes"].items():
        keys = "frames", "dropped", "cpu_ms", "latency_ms_p50", "latency_ms_p99"
        table.add_row(name, *(cell(node[key]) for key in keys))
    console.print(table)
    frames, seconds = summary["frames"], summary["seconds"]
    text = f"{summary['outcome'].capitalize()}: {frames} frames in {seconds:.1f} s"
    text += f", {frames / seconds:.0f} a second." + "".join(f" Results: {out}" for out in outs)
    console.print(text, soft_wrap=True)


def node_table(*columns: str) -> Table:
    table = Table("node", box=None)
    for column in columns:
        table.add_column(column, justify="right")
    return table


def cell(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if isinstance(value, float) else str(value)
