"""One run from start to end: the checks, the supervisor, the progress bar and the summary."""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kinopsis.launch.display import console, progress, show_summary
from kinopsis.launch.pipeline import Pipeline
from kinopsis.launch.supervisor import Outcome, Supervisor
from kinopsis.nodes.vitals import Vitals, latency_ms
from kinopsis.stream.results.folder import REPORT, SUMMARY, check_folder, clear_folder
from kinopsis.stream.results.report import report_page

SUMMARY_VERSION = 1


def run_pipeline(pipeline: Pipeline, quiet: bool = False) -> Outcome:
    """Bad input raises `InputError` before any output is touched."""
    supervisor = Supervisor(pipeline)
    writers = [member.node for member in pipeline.members.values() if member.kind == "writer"]
    outs: list[Path] = [writer.settings.out for writer in writers]
    with ExitStack() as uninterrupted:
        with supervisor.claimed():
            for out in outs:
                check_folder(
                    out, pipeline.cameras, pipeline.plan.overwrite, pipeline.files.values()
                )
            guests = supervisor.guests()
            uninterrupted.enter_context(supervisor.catching_signals())
            _begin(pipeline, outs)
            began = time.monotonic()
            with progress(pipeline, quiet) as on_tick:
                outcome = supervisor.run(guests, on_tick)
        summary = _summary(pipeline, outcome, time.monotonic() - began)
        for out in outs:
            _save(out, summary)
            (out / REPORT).write_text(report_page(out, pipeline.cameras, summary), encoding="utf-8")
    if not quiet and outcome.state != "refused":
        show_summary(summary, outs)
    return outcome


def _begin(pipeline: Pipeline, outs: list[Path]) -> None:
    for out in outs:
        clear_folder(out, pipeline.cameras)
        # Until the run ends, this keeps other runs out.
        _save(out, {"version": SUMMARY_VERSION, "outcome": "unfinished", "nodes": {}})
    for member in pipeline.members.values():
        if member.node.greeting:
            console.print(member.node.greeting, soft_wrap=True)


def _summary(pipeline: Pipeline, outcome: Outcome, seconds: float) -> dict[str, Any]:
    working = [member for member in pipeline.members.values() if member.working]
    names = [name for name, source in pipeline.sources.items() if source.size] or [
        member.name for member in working
    ]
    counts = [pipeline.vitals[name].frames for name in names]
    return {
        "version": SUMMARY_VERSION,
        "outcome": outcome.state,
        "problem": outcome.problem,
        "frames": max(counts, default=0),
        "seconds": round(seconds, 3),
        "settings": pipeline.settings,
        "nodes": {member.name: _figures(pipeline.vitals[member.name]) for member in working},
        "services": {
            name: _figures(pipeline.vitals[name])
            for name, member in pipeline.members.items()
            if member not in working
        },
    }


def _figures(vitals: Vitals) -> dict[str, Any]:
    return {
        "pid": vitals.pid,
        "frames": vitals.frames,
        "dropped": vitals.dropped,
        "refused": vitals.refused,
        "restarts": vitals.life,
        "cpu_ms": round(1000 * vitals.cpu / max(vitals.frames, 1), 3),
        "latency_ms_p50": latency_ms(vitals.histogram(), 0.5),
        "latency_ms_p99": latency_ms(vitals.histogram(), 0.99),
    }


def _save(out: Path, summary: dict[str, Any]) -> None:
    (out / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
