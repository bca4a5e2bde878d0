"""The real command, as a real process."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

KINOPSIS = str(Path(sys.executable).with_name("kinopsis"))


def kinopsis(*arguments, status=0, **options):
    done = subprocess.run(
        [KINOPSIS, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
    )
    assert done.returncode == status, done.stderr
    return done


def refusal(*arguments, **options):
    """The one line that bad input gets."""
    stderr = kinopsis(*arguments, status=2, **options).stderr
    (line,) = (line for line in stderr.splitlines() if not line.startswith("Compiling"))
    return line


@contextmanager
def started(*arguments, program=KINOPSIS, **options):
    """A process in a group of its own. If it outlasts the block, it is ended with its children."""
    process = subprocess.Popen(
        [program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                children = psutil.Process(process.pid).children(recursive=True)
                process.terminate()
                try:
                    process.communicate(timeout=30)
                except subprocess.TimeoutExpired:
                    for each in (process, *filter(alive, children)):
                        each.kill()
                    raise


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"
