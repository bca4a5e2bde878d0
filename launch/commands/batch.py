"""`batch`: one launch file over many sources."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kinopsis.launch.options import Assignments

app = typer.Typer()


@app.command()
def batch(
    file: Annotated[Path, Argument(help="A launch file; `kinopsis run ... --print` makes one.")],
    sources: Annotated[list[Path], Argument(help="Videos, image folders or recordings.")],
    out: Annotated[Path, Option(metavar="DIR", help="Each source gets a folder in here.")],
    jobs: Annotated[int | None, Option(min=1, help="At a time.  [default: one a core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace results that had other settings.")
    ] = False,
    assignments: Assignments = None,
) -> None:
    """Run one launch file on each source. Run it again to resume."""
    from kinopsis.launch.batch import check_targets, plan_jobs, run_locally, run_on_cluster
    from kinopsis.launch.plan import assign, read_table
    from kinopsis.stream.results.folder import check_folder

    table = read_table(file)
    for assignment in assignments or ():
        assign(table, assignment)
    everything = plan_jobs(table, file.parent, sources, out)
    check_folder(out, [], overwrite=True)
    check_targets(everything, overwrite)
    todo = [job for job in everything if not job.done]
    workers = jobs or os.cpu_count() or 1
    results = run_on_cluster(todo, scheduler) if scheduler else run_locally(todo, workers)
    failed = 0
    try:
        for number, (job, problem) in enumerate(results, 1):
            failed += bool(problem)
            outcome = f"failed: {problem}" if problem else "done"
            print(f"[{number}/{len(todo)}] {job.source}: {outcome}", file=sys.stderr)
    finally:
        results.close()
        for attempt in (attempt for job in everything for attempt in job.attempts()):
            shutil.rmtree(attempt, ignore_errors=True)
    counts = (
        f"{len(todo) - failed} done, {failed} failed, {len(everything) - len(todo)} done before"
    )
    print(f"{counts}. Results: {out}", file=sys.stderr)
    raise typer.Exit(1 if failed else 0)
