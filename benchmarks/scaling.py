"""How each node and command grows with its input, on the demo's film at other sizes and lengths.

python benchmarks/scaling.py
"""

import argparse
import copy
import itertools
import os
import tempfile
import time
import tomllib
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import cv2
import psutil
import tomli_w
from runs import frames_shown, run, running, stream_link, table, timed
from websockets.sync.client import connect

from kinopsis.stream import VideoWriter, open_source, subscribe

SIZES = (320, 240), (640, 480), (1440, 1080), (3840, 2880)
FRAMES = 120


class Bench:
    def __init__(self, folder):
        self.folder = folder
        timed("demo", "--out", folder)
        self.nodes = tomllib.loads((folder / "demo.toml").read_text())["nodes"]
        self.images = [frame.image for frame in open_source(folder / "film.mp4")]

    def film(self, size, frames):
        path = self.folder / f"{size[0]}-{frames}.mp4"
        endless = itertools.cycle(self.images + self.images[-2:0:-1])
        with VideoWriter(path, preset="veryfast") as writer:
            for image in itertools.islice(endless, frames):
                writer.write(cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))
        return path

    def five(self, size, frames=FRAMES):
        nodes, zoom = copy.deepcopy(self.nodes), size[0] / self.images[0].shape[1]
        nodes["capture"]["source"] = self.film(size, frames).name
        for boxes in nodes["tracker"]["boxes"], nodes["classifier"]["regions"]:
            boxes[0] = [side * zoom for side in boxes[0]]
        return nodes

    def copies(self, count):
        return {f"c{n}/{kind}": self.nodes[kind] for n in range(count) for kind in self.nodes}

    def launch_file(self, nodes):
        (self.folder / "bench.toml").write_text(tomli_w.dumps({"nodes": nodes}))
        return self.folder / "bench.toml"

    def launch(self, nodes, *flags, **options):
        return run("launch", self.launch_file(nodes), *flags, **options)

    def sizes(self):
        names = "capture", "features", "sfm", "tracker", "classifier", "writer", "recorder", "video"

        def row(size):
            stem = self.folder / f"out-{size[0]}"
            flags = "--record", f"{stem}.mcap", "--video", f"{stem}.mp4"
            result = self.launch(self.five(size), *flags, sample=1)
            nodes = result.summary["nodes"] | result.summary["services"]
            costs = (f"{nodes[name]['cpu_ms']:.1f}" for name in names)
            return f"{size[0]}x{size[1]}", *costs, f"{result.megabytes:.0f}"

        table(("CPU ms a frame", *names, "MB in all"), map(row, SIZES))

    def targets(self):
        def row(count):
            boxes = [[30 + 120 * (n % 5), 30 + 110 * (n // 5), 70, 70] for n in range(count)]
            capture = self.nodes["capture"] | {"end": FRAMES / 30}
            summary = self.launch({"capture": capture, "tracker": {"boxes": boxes}}).summary
            costs = summary["nodes"]["tracker"]["cpu_ms"], summary["services"]["writer"]["cpu_ms"]
            return count, *(f"{cost:.1f}" for cost in costs)

        table(("targets", "tracker, CPU ms a frame", "writer"), map(row, (1, 5, 20)))

    def cameras(self):
        def row(count):
            result = self.launch(self.copies(count), sample=1)
            cost = sum(node["cpu_ms"] for node in result.summary["nodes"].values())
            return count, f"{cost / count:.1f}", f"{result.megabytes:.0f}"

        table(("cameras", "CPU ms a frame and camera", "MB"), map(row, (1, 2, 4)))

    def page(self, seconds=4):
        def row(title, nodes):
            arguments = "launch", self.launch_file(nodes), "--realtime", "--view"
            with (
                running(*arguments) as (process, name),
                connect(stream_link(process), proxy=None, max_size=None) as tab,
            ):
                frames_shown(tab, time.monotonic() + 1)
                view = psutil.Process(next(subscribe("status", name)).nodes["view"].pid)
                before = sum(view.cpu_times()[:2])
                shown = frames_shown(tab, time.monotonic() + seconds)
                cost = sum(view.cpu_times()[:2]) - before
            return title, f"{1000 * cost / shown:.1f}", f"{shown / seconds:.0f}"

        cases = {"{}x{}".format(*size): self.five(size, 240) for size in SIZES}
        rows = itertools.starmap(row, (cases | {"4 cameras": self.copies(4)}).items())
        table(("an open tab, live", "view, CPU ms a frame shown", "frames shown a second"), rows)

    def lengths(self):
        def column(frames):
            file, nodes = self.folder / f"{frames}.mcap", self.five(SIZES[0], frames)
            name = "--name", f"bench-{os.getpid()}"
            results = {
                "run --record": self.launch(nodes, "--record", file, sample=1),
                "run FILE.mcap": run("run", file, sample=1),
                "replay, the last second": timed("replay", file, "--start", frames / 30 - 1, *name),
                "info": timed("info", file),
                "repair": timed("repair", file),
                "classify": timed(
                    "classify",
                    self.folder / "textures.model",
                    self.folder / nodes["capture"]["source"],
                ),
            }
            return {
                command: f"{each.cpu:.1f} s" + (f", {each.megabytes:.0f} MB" * bool(each.megabytes))
                for command, each in results.items()
            }

        short, long = column(500), column(5000)
        rows = ((f"`{command}`", short[command], long[command]) for command in short)
        table(("CPU at 320x240", "500 frames", "5,000 frames"), rows)


def main():
    parts = "sizes", "targets", "cameras", "page", "lengths"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for part in chosen:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
