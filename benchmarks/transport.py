"""CPU and latency of moving frames between processes, beside imagezmq.

    python benchmarks/transport.py --peer-python PYTHON_WITH_IMAGEZMQ

A publisher sends at a camera's rate. Each reader checks one byte of every page of every frame.
CPU is summed over all processes. "In place" leaves out the drawing of the frame, as the others do:
it writes only a mark into its slot.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import numpy as np

SHAPES = {"640x480": (480, 640, 3), "1080p": (1080, 1920, 3), "4K": (2160, 3840, 3)}
CELLS = [("640x480", 1), ("1080p", 1), ("1080p", 4), ("4K", 4)]
WAYS = ["imagezmq", "send", "in place"]
RATE, WARM, PAGE = 30, 30, 4096


def publish(way, size, address, count):
    shape = SHAPES[size]
    pool = [np.full(shape, 1, np.uint8) for _ in range(3)]
    if way == "imagezmq":
        import imagezmq

        sender = imagezmq.ImageSender(f"tcp://127.0.0.1:{address}", REQ_REP=False)
    else:
        from kinopsis.stream import Publisher

        publisher = Publisher("frames", name=address)
    input()
    began = time.monotonic()
    for index in range(WARM + count + 1):
        time.sleep(max(began + index / RATE - time.monotonic(), 0))
        if index == WARM:
            cpu = time.process_time()
        elif index == WARM + count:
            print(json.dumps({"cpu": time.process_time() - cpu}), flush=True)
        image = publisher.reserve(shape) if way == "in place" else pool[index % 3]
        if way == "in place" and not image[0, 0, 1]:
            image[:] = 1  # a slot's first use
        image[-1, -1, -1] = index % 3
        if way == "imagezmq":
            sender.send_image([index, time.monotonic()], image)
        else:
            publisher.send(image, time.monotonic())
    input()
    if way != "imagezmq":
        publisher.close()


def read(way, size, address, count):
    if way == "imagezmq":
        import imagezmq

        hub = imagezmq.ImageHub(f"tcp://127.0.0.1:{address}", REQ_REP=False)
        frames = ((*head, image) for head, image in iter(hub.recv_image, None))
    else:
        from kinopsis.stream import subscribe

        frames = ((each.index, each.time, each.image) for each in subscribe("frames", name=address))
    print(flush=True)
    latencies, cpu = [], 0.0
    for index, sent, image in frames:
        if not (image.reshape(-1)[::PAGE] == 1).all() or image[-1, -1, -1] != index % 3:
            raise SystemExit(f"{way}: frame {index} has wrong pixels")
        if index < WARM:
            cpu = time.process_time()
            continue
        latencies.append(time.monotonic() - sent)
        if index >= WARM + count - 1:
            break
    print(json.dumps({"cpu": time.process_time() - cpu, "latencies": latencies}))


def measure(way, size, readers, options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = str(probe.getsockname()[1])
    python = options.peer_python if way == "imagezmq" else sys.executable

    def start(role):
        command = [python, __file__, "--role", role, way, size, address, str(options.frames)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    publisher, others = start("publish"), [start("read") for _ in range(readers)]
    for reader in others:
        reader.stdout.readline()
    print(file=publisher.stdin, flush=True)
    reports = [json.loads(reader.communicate()[0]) for reader in others]
    cpu = json.loads(publisher.communicate("\n")[0])["cpu"] + sum(each["cpu"] for each in reports)
    latencies = [latency for each in reports for latency in each["latencies"]]
    delivered = len(latencies) / (options.frames * readers)
    return 1000 * cpu / options.frames, 1000 * statistics.median(latencies), delivered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--frames", type=int, default=90)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cell", type=int, help="only this row")
    parser.add_argument("--role", nargs=5, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role:
        role, way, size, address, count = options.role
        return {"publish": publish, "read": read}[role](way, size, address, int(count))
    print("| frames x readers | way | CPU ms a frame | of imagezmq's | latency ms | delivered |")
    print("| --- | --- | --- | --- | --- | --- |")
    for size, readers in CELLS if options.cell is None else [CELLS[options.cell]]:
        rounds = [
            [measure(way, size, readers, options) for way in WAYS] for _ in range(options.rounds)
        ]
        medians = np.median(rounds, axis=0)
        for way, (cpu, latency, delivered) in zip(WAYS, medians, strict=True):
            print(
                f"| {size} x {readers} | {way} | {cpu:.2f} | 1/{medians[0, 0] / cpu:.1f} "
                f"| {latency:.2f} | {delivered:.0%} |"
            )


if __name__ == "__main__":
    main()
