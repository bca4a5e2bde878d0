"""Steer a simulated pan-tilt camera so that a flying ball stays in the middle of its picture."""

import subprocess
import sys

import numpy as np

from kinopsis.core.synthetic.scene import Scene, look_at, pinhole, pixel_rays
from kinopsis.stream import Publisher, subscribe

NAME, RATE, GAIN = "pan-tilt", 30, 0.6
camera = pinhole(320, 240)
rays = pixel_rays(camera)
scene = Scene(ball=lambda time: (2.4 * np.sin(0.6 * time), -0.5 * np.sin(1.5 * time), 2.5))


def head(pan, tilt):
    return look_at((0, 0, 0), (np.sin(pan), np.tan(tilt), np.cos(pan)))


angles = np.zeros(2)
box = ",".join(map(str, scene.ball_box(camera, head(*angles), 0.0)))
command = [sys.executable, "-m", "kinopsis.launch", "run", "bus", "--track", box, "--name", NAME]
with subprocess.Popen(command), Publisher("frames", NAME) as frames:
    tracks = subscribe("tracks", NAME, timeout=60)
    # The box belongs to the first frame, so that frame must not be missed.
    next(
        s for s in subscribe("status", NAME, timeout=240) if s.nodes["tracker"].state != "starting"
    )
    for time in np.arange(0, 2.5, 1 / RATE):
        frames.send(scene.render(rays, head(*angles), time), time)
        (ball,) = next(tracks).tracks
        if ball.state == "tracking":
            x, y, w, h = ball.box
            offset = np.array([x + w / 2 - camera.cx, y + h / 2 - camera.cy])
            angles += GAIN * np.arctan(offset / camera.fx)

x, y, w, h = scene.ball_box(camera, head(*angles), time)
miss = np.hypot(x + w / 2 - camera.cx, y + h / 2 - camera.cy)
print(f"panned {np.degrees(angles[0]):.0f} degrees; the ball is {miss:.0f} pixels from the middle")
sys.exit(0 if miss < w / 2 else "the ball got away")
