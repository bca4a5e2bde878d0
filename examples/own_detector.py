"""Feed the tracker boxes from a detector of your own, which may be slower than the camera."""

import subprocess
import sys

import cv2
import numpy as np

from kinopsis.stream import Detections, Publisher, subscribe

NAME, RATE = "own-detector", 30
WALL = cv2.resize(np.random.default_rng(0).integers(60, 140, (24, 32, 3), np.uint8), (320, 240))


def camera(index):
    image = cv2.circle(WALL.copy(), (40 + 4 * index, 80), 16, (0, 0, 255), -1)
    return cv2.circle(image, (280 - 3 * index, 170), 22, (0, 0, 255), -1) if index > 20 else image


def detect(image):
    red = cv2.inRange(image, (0, 0, 200), (50, 50, 255))
    return cv2.connectedComponentsWithStats(red)[2][1:, :4]


command = [sys.executable, "-m", "kinopsis.launch", "run", "bus", "--track", "detections"]
with (
    subprocess.Popen([*command, "--name", NAME]),
    Publisher("frames", NAME) as frames,
    Publisher("detections", NAME) as detections,
):
    tracks = subscribe("tracks", NAME, timeout=60)
    next(
        s for s in subscribe("status", NAME, timeout=240) if s.nodes["tracker"].state != "starting"
    )
    for index in range(50):
        image, time = camera(index), index / RATE
        frames.send(image, time)
        followed = next(tracks).tracks
        if index % 5 == 0:  # the tracker fills the frames between
            detections.send(Detections(index=index, time=time, boxes=detect(image)))
            print(index, {track.id: [round(side) for side in track.box] for track in followed})

sys.exit(0 if [track.id for track in followed] == [1, 2] else "expected two targets")
