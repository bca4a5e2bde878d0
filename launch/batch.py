"""One launch file over many sources.

A job writes into a hidden folder, which gets its real name only when the job is done. So whatever
bears a real name is whole, and a batch resumes by skipping those.
"""

import copy
import hashlib
import json
import multiprocessing
import multiprocessing.connection
import os
import secrets
import shutil
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.launch.kinds import node_class, settings_class
from kinopsis.launch.pipeline import Pipeline
from kinopsis.launch.plan import Plan, validated
from kinopsis.launch.rerun import ESTIMATORS, files_named
from kinopsis.launch.session import run_pipeline
from kinopsis.stream import linux
from kinopsis.stream.results.folder import SUMMARY

_STAMP = "batch.json"
_OWN_FILES = {"recorder": "path", "video": "path", "sfm": "save_map"}  # go in each job's folder


@dataclass(frozen=True)
class Job:
    """Paths are absolute, and plain text, since a job may cross to another machine."""

    table: dict[str, Any]
    folder: str  # of the launch file
    source: str
    out: str
    fingerprint: str  # of the settings, their files and the source

    @property
    def done(self) -> bool:
        stamp = Path(self.out, _STAMP)
        return stamp.is_file() and self.fingerprint.encode() in stamp.read_bytes()

    def attempts(self) -> list[Path]:
        return list(Path(self.out).parent.glob(f".partial-{self.fingerprint}-*"))


def plan_jobs(table: dict[str, Any], folder: Path, sources: list[Path], out: Path) -> list[Job]:
    """Check the settings, and import the nodes once for all jobs."""
    table = {key: table[key] for key in table if key not in ("out", "realtime", "name")}
    plan = validated(Plan, table, folder)
    table["nodes"] = {n: t for n, t in table["nodes"].items() if plan.nodes[n].kind_of(n) != "view"}
    captures = [name for name, node in plan.nodes.items() if node.kind_of(name) == "capture"]
    if len(captures) > 1 or plan.hosts:
        raise InputError("a batch needs a launch file with one camera, on one host")
    contents: dict[str, str] = {}  # a model that was trained again gives other results
    for name, node in plan.nodes.items():
        if name not in captures:
            kind = node_class(node.kind_of(name), folder)
            settings = validated(settings_class(kind), node.model_extra or {}, folder, name)
            if node.kind_of(name) in ESTIMATORS:
                files = files_named(name, settings)
                contents |= {key: _digest(file) for key, file in files.items()}

    jobs = []
    paths = list(dict.fromkeys(Path(os.path.abspath(source)) for source in sources))  # noqa: PTH100
    for path, name in zip(paths, _names(paths), strict=True):
        own = copy.deepcopy(table)
        own["nodes"].setdefault(captures[0] if captures else "capture", {})["source"] = str(path)
        facts = json.dumps([own, contents, _digest(path, 1 << 16)], sort_keys=True, default=str)
        digest = hashlib.sha256(facts.encode())
        target = out.absolute() / name
        jobs.append(
            Job(own, str(folder.absolute()), str(path), str(target), digest.hexdigest()[:24])
        )
    return jobs


def _digest(path: Path, most_bytes: int = -1) -> str:
    """Of a file's size and first bytes, or of a folder's names."""
    with suppress(OSError):  # the job will say what is wrong
        if path.is_dir():
            return hashlib.sha256(
                ascii(sorted(each.name for each in path.iterdir())).encode()
            ).hexdigest()
        if path.is_file():
            with path.open("rb") as file:
                return f"{path.stat().st_size} {hashlib.sha256(file.read(most_bytes)).hexdigest()}"
    return ""


def _names(paths: list[Path]) -> list[str]:
    """A file's stem; or, where stems clash, its path from the folder that the clashing share."""
    stems = Counter(path.stem for path in paths)
    shared = {
        stem: os.path.commonpath([path.parent for path in paths if path.stem == stem])
        for stem in stems
        if stems[stem] > 1
    }
    names = [
        "_".join(path.relative_to(shared[path.stem]).parts) if path.stem in shared else path.stem
        for path in paths
    ]
    if clash := next((name for name, count in Counter(names).items() if count > 1), None):
        raise InputError(f"two sources would share the folder {clash!r}: rename one")
    return names


def run_job(job: Job) -> str:
    """Run in this process, and return what went wrong, if anything."""
    partial = Path(job.out).with_name(f".partial-{job.fingerprint}-{secrets.token_hex(4)}")
    table = copy.deepcopy(job.table)
    table.update(name=f"batch-{secrets.token_hex(4)}", out=str(partial))
    for name, node in table["nodes"].items():
        if (key := _OWN_FILES.get(node.get("kind", name))) and key in node:
            node[key] = str(partial / Path(node[key]).name)
    try:
        partial.mkdir(parents=True)
        folder = Path(job.folder)
        outcome = run_pipeline(Pipeline(validated(Plan, table, folder), folder), quiet=True)
        if outcome.state != "done":
            return outcome.problem or outcome.state
        summary = (partial / SUMMARY).read_text(encoding="utf-8")
        summary = summary.replace(json.dumps(str(partial))[1:-1], json.dumps(job.out)[1:-1])
        (partial / SUMMARY).write_text(summary, encoding="utf-8")
        stamp = {"source": job.source, "fingerprint": job.fingerprint}
        (partial / _STAMP).write_text(json.dumps(stamp) + "\n", encoding="utf-8")
        if Path(job.out, _STAMP).exists():
            shutil.rmtree(job.out)
        partial.rename(job.out)
    except (InputError, OSError) as error:
        return str(error)
    return ""


def check_targets(jobs: list[Job], overwrite: bool) -> None:
    for job in jobs:
        if os.path.lexists(job.out) and not job.done:
            if not Path(job.out, _STAMP).exists():
                raise InputError(f"{job.out} exists, and no batch made it: choose another --out")
            if not overwrite:
                raise InputError(
                    f"{job.out} holds results of other settings or another source: "
                    "choose another --out, or pass --overwrite"
                )


def run_locally(jobs: list[Job], workers: int) -> Generator[tuple[Job, str]]:
    """Each job is a fork of its own, so that even a crash in a decoder ends only that one."""
    context, waiting = multiprocessing.get_context("fork"), jobs[::-1]
    running: dict[Any, tuple[Job, Any, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                job, (receiver, sender) = waiting.pop(), context.Pipe(duplex=False)
                process = context.Process(target=_report, args=(job, sender.send))
                process.start()
                running[process.sentinel] = job, process, receiver
            for sentinel in multiprocessing.connection.wait(list(running)):
                job, process, receiver = running.pop(sentinel)
                process.join()
                yield job, _crash(process.exitcode) if process.exitcode else receiver.recv()
    finally:
        for _, process, _ in running.values():
            process.terminate()
        for _, process, _ in running.values():
            process.join()


def run_on_cluster(jobs: list[Job], scheduler: str) -> Generator[tuple[Job, str]]:
    """Workers must see the sources and the output folder at the same paths."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: install kinopsis with the extra [dask]") from None
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {scheduler}") from None
    with client:
        futures = {client.submit(_run_apart, asdict(job), pure=False): job for job in jobs}
        for future in distributed.as_completed(futures):
            error = future.exception() if future.status == "error" else None
            yield futures[future], f"{type(error).__name__}: {error}" if error else future.result()


def _run_apart(fields: dict[str, Any]) -> str:
    """A Dask worker has threads, so nodes cannot be forked from it."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, json.dumps(fields)],
        stdout=subprocess.PIPE,
        text=True,
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
    )
    return _crash(done.returncode) if done.returncode else json.loads(done.stdout.splitlines()[-1])


def _report(job: Job, send: Any) -> None:
    linux.signal_on_parents_death(signal.SIGTERM)
    try:
        send(run_job(job)[:2000])
    except KeyboardInterrupt:
        sys.exit(130)


def _crash(status: int) -> str:
    return f"its process ended with status {status}"


if __name__ == "__main__":
    _report(Job(**json.loads(sys.argv[1])), lambda problem: print(f"\n{json.dumps(problem)}"))
