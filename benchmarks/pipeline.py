"""Five nodes on sevenscenes_kitchen, beside CSRT and ORB-SLAM3.

python benchmarks/pipeline.py DATA --peer-python PYTHON
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import cv2
import numpy as np
import zmq
from runs import family, frames_shown, run, running, stream_link, table, timed
from websockets.sync.client import connect

from kinopsis.stream import VideoWriter, open_source, subscribe
from kinopsis.stream.bus.subscriber import Subscriber

BOX = 280, 200, 80, 80
WARM_FRAMES = 30


def command(video, camera, model, zoom=1.0):
    box = ",".join(str(side * zoom) for side in BOX)
    return "run", video, "--camera", camera, "--track", box, "--classify", model


def peer_ms(python, script, *arguments):
    printed = subprocess.check_output(
        [python, Path(__file__).with_name(script), *arguments], stderr=subprocess.DEVNULL
    )
    return json.loads(printed.splitlines()[-1])["cpu_ms"]


def decoding_ms(video):
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    began, frames = time.process_time(), 0
    while capture.read()[0]:
        frames += 1
    return 1000 * (time.process_time() - began) / frames


def beside_peers(five, sequence, python):
    video = sequence / "video.mp4"
    csrt = peer_ms(python, "csrt_peer.py", video, ",".join(map(str, BOX)))
    peers = csrt + peer_ms(python, "orbslam3_peer.py", sequence) + decoding_ms(video)
    ours = run(*five)
    yield "CPU a frame, start-up and decoding included", f"{ours.cpu_ms:.1f} ms"
    nodes = ours.summary["nodes"]
    yield "of which", ", ".join(f"{name} {node['cpu_ms']:.1f}" for name, node in nodes.items())
    yield f"as a share of CSRT alone ({csrt:.1f} ms)", f"{ours.cpu_ms / csrt:.2f}"
    yield f"of CSRT, ORB-SLAM3 and decoding ({peers:.1f} ms)", f"{ours.cpu_ms / peers:.2f}"


def cores(five):
    allowed = sorted(os.sched_getaffinity(0))
    one, two = (run(*five, cores=allowed[:count]) for count in (1, 2))
    rates = [each.summary["frames"] / each.wall for each in (one, two)]
    yield "frames a second, on one core and two", f"{rates[0]:.0f}, {rates[1]:.0f}"
    yield "two cores against one", f"{one.wall / two.wall:.2f}"
    yield "peak memory", f"{run(*five, sample=0.5).megabytes:.0f} MB"


def live(five, title):
    """Latency is up to a user's reader, which is one more process on these cores."""
    latencies, indices = {"pose": [], "tracks": []}, {"pose": [], "tracks": []}
    with running(*five, "--realtime") as (_, name):
        sources = [Subscriber(topic, name, "every") for topic in latencies]
        while waited := [source for source in sources if not source.ended]:
            zmq.zmq_poll([(source.pollable, zmq.POLLIN) for source in waited])
            for source in waited:
                if (envelope := source.receive()) and envelope.index >= WARM_FRAMES:
                    latencies[source.topic].append(time.monotonic() - envelope.captured)
                    indices[source.topic].append(envelope.index)
        for source in sources:
            source.close()
    for topic, seen in indices.items():
        median, worst = 1000 * np.percentile(latencies[topic], (50, 99))
        dropped = (
            f"{seen[-1] - WARM_FRAMES + 1 - len(seen)} of {seen[-1] - WARM_FRAMES + 1} dropped"
        )
        yield f"{title}, capture to {topic}", f"{median:.1f} ms, 99th {worst:.1f} ms; {dropped}"


def enlarged(sequence, model, scratch):
    with VideoWriter(scratch / "large.mp4", preset="veryfast") as writer:
        for frame in open_source(sequence / "video.mp4"):
            writer.write(cv2.resize(frame.image, (1440, 1080), interpolation=cv2.INTER_CUBIC))
    return command(scratch / "large.mp4", sequence / "camera.yaml", model, 1080 / 480)


def starting(five, scratch):
    began = time.monotonic()
    with running(*five) as (_, name), subscribe(["tracks", "pose"], name, "every") as results:
        next(results)
        yield "first track and pose, from a warm start", f"{time.monotonic() - began:.2f} s"
    yield "`--help`", f"{min(timed('--help').wall for _ in range(3)):.2f} s"
    cold = os.environ | {"XDG_CACHE_HOME": str(scratch)}
    yield "first run, which compiles", f"{run(*five, '--end', 0.1, env=cold).wall:.0f} s"


def viewing(five, rounds=4, seconds=2.5):
    """A tab asks for frames as fast as they come. The browser's own CPU is not counted."""

    def spent(process):
        return sum(time.clock_gettime(~each.pid << 3 | 2) for each in family(process))  # CPU clocks

    costs, deliveries = [0.0, 0.0], 0
    with running(*five, "--realtime", "--view") as (process, name):
        link = stream_link(process)
        next(frame for frame in subscribe("frames", name) if frame.index >= WARM_FRAMES)
        for tab_open in (False, True) * rounds:  # in turn, since the machine's speed drifts
            time.sleep(0 if tab_open else 1.3)  # for the view to fall asleep
            with connect(link, proxy=None) if tab_open else nullcontext() as tab:
                before, end = spent(process), time.monotonic() + seconds
                deliveries += frames_shown(tab, end) if tab else 0
                time.sleep(max(end - time.monotonic(), 0))
                costs[tab_open] += (spent(process) - before) / (time.monotonic() - end + seconds)
    rate = f"{deliveries / seconds / rounds:.0f} frames a second"
    yield "an open tab, against none", f"{costs[1] / costs[0] - 1:+.0%} CPU, at {rate}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--only", nargs="+", help="peers, cores, live, 1080p, start or view")
    options = parser.parse_args()
    sequence = options.data / "odometry/sevenscenes_kitchen"
    with tempfile.TemporaryDirectory() as folder:
        scratch, model = Path(folder), Path(folder, "traffic.model")
        timed("train", options.data / "textures/traffic", "--kind", "texture", "--out", model)
        five = command(sequence / "video.mp4", sequence / "camera.yaml", model)
        run(*five, "--end", 0.1)  # compiles, if need be
        parts = {
            "peers": lambda: beside_peers(five, sequence, options.peer_python),
            "cores": lambda: cores(five),
            "live": lambda: live(five, "live"),
            "1080p": lambda: live(enlarged(sequence, model, scratch), "live at 1080p"),
            "start": lambda: starting(five, scratch),
            "view": lambda: viewing(five),
        }
        table(("measure", "result"), (r for name in options.only or parts for r in parts[name]()))


if __name__ == "__main__":
    main()
