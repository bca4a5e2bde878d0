"""Memory, open files and speed over a long run of all five nodes, on the demo's film.

    python benchmarks/soak.py --frames 100000

The film plays forwards and backwards, as fast as the nodes take it, and nothing is skipped.
The total includes the film, 250 MB. A node's column is its heap, inherited pages included.
"""

import argparse
import itertools
import os
import re
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path

import tomli_w
from runs import KINOPSIS, table, timed, usage

from kinopsis.nodes.base import Producer, Settings
from kinopsis.stream import open_source, subscribe
from kinopsis.stream.messages.base import Frame

NODES = "features", "sfm", "tracker", "classifier", "writer"


class ShuttleSettings(Settings):
    source: Path
    frames: int


class Shuttle(Producer[ShuttleSettings]):
    publishes = (Frame,)

    def run(self, port):
        images = [frame.image for frame in open_source(self.settings.source)]
        endless = itertools.cycle(images + images[-2:0:-1])
        for index, image in zip(range(self.settings.frames), endless, strict=False):
            port.send(Frame(index=index, time=index / 30, image=image))


def heap_megabytes(pid):
    """Unlike PSS, this does not change with what other programs share with the run."""
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 976.6


def samples(process, name, frames):
    marks = [frames * share // 100 for share in (5, 10, 25, 50, 75, 99)]
    last_index, last_time = 0, time.monotonic()
    for status in subscribe("status", name):
        if marks and (index := status.nodes["sfm"].index) >= marks[0]:
            megabytes, files = usage(process)
            heaps = [f"{heap_megabytes(status.nodes[node].pid):.0f}" for node in NODES]
            rate = (index - last_index) / (time.monotonic() - last_time)
            yield marks.pop(0), f"{megabytes:.0f}", *heaps, files, f"{rate:.0f}"
            last_index, last_time = index, time.monotonic()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    frames, name = parser.parse_args().frames, f"soak-{os.getpid()}"
    with tempfile.TemporaryDirectory() as folder:
        timed("demo", "--out", folder)
        file = Path(folder, "demo.toml")
        plan = tomllib.loads(file.read_text()) | {"name": name, "out": "soak"}
        plan["nodes"]["capture"] |= {"kind": "soak:Shuttle", "frames": frames}
        file.write_text(tomli_w.dumps(plan))
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).absolute().parent)}
        with subprocess.Popen([*KINOPSIS, "launch", file], env=environment) as process:
            head = "after frames", "MB in all", *NODES, "open files", "frames a second"
            table(head, samples(process, name, frames))
    raise SystemExit(process.returncode)


if __name__ == "__main__":
    main()
