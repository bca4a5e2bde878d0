"""Stop a simulated robot two seconds short of a wall. Time to contact needs no metric scale."""

import subprocess
import sys

import numpy as np

from kinopsis.core.synthetic.scene import Scene, look_at, pinhole, pixel_rays
from kinopsis.stream import Publisher, subscribe

NAME, RATE, SPEED, WALL, MARGIN = "robot", 15, 1.2, 6.0, 2.0
scene, rays = Scene(), pixel_rays(pinhole(320, 240))

command = [sys.executable, "-m", "kinopsis.launch", "run", "bus", "--sfm", "--name", NAME]
with subprocess.Popen(command), Publisher("frames", NAME) as frames:
    poses = subscribe("pose", NAME, timeout=60)
    for status in subscribe("status", NAME, timeout=240):
        if all(node.state != "starting" for node in status.nodes.values()):
            break
    for time in np.arange(0, WALL / SPEED - 0.2, 1 / RATE):
        z = SPEED * time
        frames.send(scene.render(rays, look_at((0, 0, z), (0, 0, z + 1))), time)
        pose = next(poses)
        if pose.time_to_contact is not None and pose.time_to_contact < MARGIN:
            break

left = (WALL - z) / SPEED
print(f"stopped {WALL - z:.2f} m from the wall, which is {left:.2f} s at that speed")
sys.exit(0 if abs(left - MARGIN) < 0.4 else "it stopped at the wrong place")
