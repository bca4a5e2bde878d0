"""OpenCV's CSRT tracker, for a Python that has opencv-contrib-python-headless.

    PEER_PYTHON benchmarks/csrt_peer.py VIDEO X,Y,W,H

Prints JSON: `cpu_ms` of `update` a frame, on one thread, and each frame's `boxes` and `lost`.
VIDEO may also be a .npy file of frames. While CSRT reports failure, its last box stands.
"""

import json
import sys
import time

import cv2
import numpy as np


def frames(path):
    if path.endswith(".npy"):
        yield from np.load(path)
        return
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (read := capture.read())[0]:
        yield read[1]


def main(path, box):
    cv2.setNumThreads(1)
    images, tracker = frames(path), cv2.TrackerCSRT_create()
    boxes, lost, cpu = [[float(number) for number in box.split(",")]], [False], 0.0
    tracker.init(next(images), [round(number) for number in boxes[0]])
    for image in images:
        start = time.process_time()
        found, box = tracker.update(image)
        cpu += time.process_time() - start
        boxes.append(box if found else boxes[-1])
        lost.append(not found)
    print(json.dumps({"cpu_ms": 1000 * cpu / (len(boxes) - 1), "boxes": boxes, "lost": lost}))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
