"""Run the real command, and account for all of its processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

KINOPSIS = [sys.executable, "-m", "kinopsis.launch"]


def family(process):
    with suppress(psutil.Error):
        return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return []


def usage(process):
    """Megabytes of PSS, and open files."""
    megabytes = files = 0
    for each in family(process):
        with suppress(psutil.Error):
            megabytes += each.memory_full_info().pss / 1e6
            files += each.num_fds()
    return megabytes, files


def timed(*arguments, cores=None, sample=None, **options):
    """Wall and CPU seconds, start-up included. With `sample` seconds, also the peak memory."""
    began, peak = time.monotonic(), 0.0
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen(
            [*KINOPSIS, *map(str, arguments)],
            stdout=said,
            stderr=said,
            preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)),
            **options,
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG if sample else 0))[0]:
            peak = max(peak, usage(process)[0])
            time.sleep(sample)
        process.returncode = ended[1]
        if process.returncode:
            said.seek(0)
            raise SystemExit(said.read())
    cpu = ended[2].ru_utime + ended[2].ru_stime
    return SimpleNamespace(wall=time.monotonic() - began, cpu=cpu, megabytes=peak)


def run(*arguments, **options):
    """`timed`, for a pipeline, with its summary."""
    with tempfile.TemporaryDirectory() as out:
        result = timed(*arguments, "--out", out, "--name", f"bench-{os.getpid()}", **options)
        result.summary = json.loads(Path(out, "summary.json").read_text())
    result.cpu_ms = 1000 * result.cpu / max(result.summary["frames"], 1)
    return result


@contextmanager
def running(*arguments):
    name = f"bench-{os.getpid()}"
    words = [*KINOPSIS, *map(str, arguments), "--name", name]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, name
        finally:
            process.terminate()
            process.communicate()


def stream_link(process):
    """Where a tab gets the frames of a `running` pipeline's view."""
    greeting = next(line for line in process.stderr if line.startswith("View:"))
    return greeting.split()[1].replace("http", "ws", 1) + "stream"


def frames_shown(tab, end):
    """Ask for frames as fast as they come, until a time."""
    shown = 0
    while time.monotonic() < end:
        tab.send("more")
        shown += tab.recv().count(b'"kind":"frame"')
    return shown


def table(head, rows):
    print(f"| {' | '.join(head)} |\n|{' --- |' * len(head)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
