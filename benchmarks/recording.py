"""What reading, recording and replaying frames cost.

    python benchmarks/recording.py DATA [--only decoding|live|length]

Large frames are a hand-held VGA sequence, enlarged, with fresh sensor noise in every frame.
"""

import argparse
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import av
import cv2
import numpy as np
import psutil

from kinopsis.core.arrays import Image
from kinopsis.stream import Publisher, open_source, subscribe

KINOPSIS = str(Path(sys.executable).with_name("kinopsis"))
NAME = f"benchmark{os.getpid()}"
HD, UHD = (1920, 1080), (3840, 2160)
RATE, SECONDS, NOISE = 30, 15, 2.0


def enlarged(video: Path, size: tuple[int, int], count: int) -> Iterator[Image]:
    noise = np.empty((size[1], size[0], 3), np.int8)
    for frame in islice(open_source(video), count):
        cv2.randn(noise, (0,) * 3, (NOISE,) * 3)
        yield cv2.add(cv2.resize(frame.image, size), noise, dtype=cv2.CV_8U)


def h264(path: Path, images: list[Image], megabits: float, repeats: int = 1) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": "30"})
        context = stream.codec_context
        (context.height, context.width), context.bit_rate = images[0].shape[:2], int(megabits * 1e6)
        packets = [p for i in images for p in stream.encode(av.VideoFrame.from_ndarray(i, "bgr24"))]
        packets += stream.encode(None)
        for lap in range(repeats):
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), lap * len(images)
                copy.pts, copy.dts = packet.pts + shift, packet.dts + shift
                copy.stream, copy.time_base = stream, packet.time_base
                copy.is_keyframe = packet.is_keyframe
                container.mux(copy)
    return path


def launched(folder: Path, nodes: str, *flags: str) -> subprocess.Popen[bytes]:
    for earlier in folder.glob("*.mcap"):
        earlier.unlink()
    (folder / "run.toml").write_text(nodes)
    command = [KINOPSIS, "launch", "run.toml", "--name", NAME, "--out", "out", "--overwrite"]
    return subprocess.Popen(
        [*command, *flags], cwd=folder, stderr=subprocess.DEVNULL, start_new_session=True
    )


def decoding(video: Path, folder: Path) -> None:
    def ours(path: Path) -> int:
        source = open_source(path)
        slot = np.empty((source.size[1], source.size[0], 3), np.uint8)
        return sum(1 for _ in source.frames(lambda _: slot))

    def opencv(path: Path) -> int:
        capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        return sum(1 for _ in iter(lambda: capture.read()[0], False))

    print("| H.264 to BGR, CPU ms a frame | Kinopsis | cv2.VideoCapture |\n| --- | --- | --- |")
    clips = {
        "640x480": video,
        "1080p, 8 Mbit/s": h264(folder / "hd.mp4", list(enlarged(video, HD, 30)), 8, 5),
        "4K, 30 Mbit/s": h264(folder / "uhd.mp4", list(enlarged(video, UHD, 15)), 30, 6),
    }
    for title, path in clips.items():
        costs = []
        for read in (ours, opencv) * 2:
            began = time.process_time()
            count = read(path)
            costs.append(1000 * (time.process_time() - began) / count)
        print(f"| {title} | {min(costs[::2]):.1f} | {min(costs[1::2]):.1f} |")


def live(video: Path, folder: Path) -> None:
    images, count = list(enlarged(video, HD, RATE)), RATE * SECONDS
    h264(folder / "hd.mp4", images, 8, SECONDS)
    camera = "[nodes.capture]\nsource = 'hd.mp4'\n"

    def report(title: str) -> None:
        cost = json.loads((folder / "out/summary.json").read_text())["services"]["recorder"]
        stored = open_source(folder / "run.mcap").count
        hourly = (folder / "run.mcap").stat().st_size / 1e9 / stored * RATE * 3600
        print(f"| {title} | {stored} of {count} | {cost['cpu_ms']:.1f} | {hourly:.3g} |")

    print("| 1080p at 30 frames/s | frames stored | recorder's CPU ms a frame | GB an hour |")
    print("| --- | --- | --- | --- |")
    launched(folder, camera, "--realtime", "--record", "run.mcap").wait()
    report("H.264 source, `exact`")
    for choice in "exact", "jpeg", "plain":
        with subscribe("status", NAME, timeout=60) as statuses:
            run = launched(folder, f"[nodes.recorder]\npath = 'run.mcap'\nimages = '{choice}'")
            next(s for s in statuses if s.nodes["recorder"].state != "starting")
        with Publisher("frames", NAME) as frames:
            began = time.monotonic()
            for index, image in enumerate(islice(cycle(images), count)):
                time.sleep(max(began + index / RATE - time.monotonic(), 0))
                frames.send(image, index / RATE)
        time.sleep(2)
        run.send_signal(signal.SIGINT)
        run.wait()
        report(f"raw source, `{choice}`")

    losses = []
    for last in range(40, 70, 6):
        with subscribe("frames", NAME, timeout=60) as seen:
            run = launched(folder, camera, "--realtime", "--record", "run.mcap")
            killed_at = next(frame.time for frame in seen if frame.index >= last)
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()
        losses.append(killed_at - max(frame.time for frame in open_source(folder / "run.mcap")))
    print(f"\nSIGKILL lost {min(losses):.2f} to {max(losses):.2f} s in {len(losses)} runs.")


def length(video: Path, folder: Path) -> None:
    images = [cv2.resize(frame.image, (160, 120)) for frame in islice(open_source(video), 100)]
    print("| frames | MB | open and seek to 90%, CPU ms | peak PSS of `replay`, MB |")
    print("| --- | --- | --- | --- |")
    for repeats in 50, 1000:
        h264(folder / "long.mp4", images, 0.5, repeats)
        launched(folder, "[nodes.capture]\nsource = 'long.mp4'", "--record", "run.mcap").wait()
        path, count, peak = folder / "run.mcap", repeats * len(images), 0
        open_source(path)  # imports
        began = time.process_time()
        next(iter(open_source(path, start=0.9 * count / RATE)))
        seek = 1000 * (time.process_time() - began)
        command = [KINOPSIS, "replay", path, "--name", NAME, "--speed", "1e6"]
        run = psutil.Popen(command, stderr=subprocess.DEVNULL)
        while run.poll() is None:
            try:
                peak = max(peak, sum(p.memory_full_info().pss for p in [run, *run.children()]))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.25)
        print(f"| {count} | {path.stat().st_size / 1e6:.0f} | {seek:.0f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    parts = {part.__name__: part for part in (decoding, live, length)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--peer-python", help="not needed: the peer is OpenCV")
    given = parser.parse_args()
    logging.disable(logging.WARNING)  # killed recordings say that they were cut off
    for chosen in [given.only] if given.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](given.data / "odometry/tum_fr1_rpy/video.mp4", Path(scratch))
        print(flush=True)
