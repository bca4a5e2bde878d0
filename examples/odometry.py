"""Poses in metres for a simulated robot; then a second run finds itself in the saved map."""

import math

import numpy as np

from kinopsis.core import Odometry
from kinopsis.core.sfm.motion import Mounting
from kinopsis.core.synthetic.scene import Scene, look_at, pinhole, pixel_rays
from kinopsis.stream import load_map, save_map

scene, camera = Scene(), pinhole(320, 240)
rays = pixel_rays(camera)
mounting = Mounting(z=1.5, pitch=math.degrees(math.atan(0.3)))


def image_at(forward, left):
    return scene.render(rays, look_at((-left, 0, forward - 3), (-left, 0.3, forward - 2)))


odometry = Odometry(camera, camera_height=1.5, mounting=mounting)
for frame in range(61):
    pose = odometry.update(image_at(frame / 20, frame / 100), frame / 30)
    if frame % 20 == 0:
        where = pose.world_from_base[:2, 3].round(2)
        print(
            f"{pose.state:9} {pose.scale:9} {where}, truly {frame / 20, frame / 100} {pose.reason}"
        )
print(f"speed {np.linalg.norm(pose.velocity):.2f} m/s, truly 1.53")
save_map("room.map", odometry.sfm.atlas, overwrite=True)

later = Odometry(camera, mounting=mounting, atlas=load_map("room.map"))
pose = later.update(image_at(2.0, 0.2), 0.0)
print(
    f"a later run begins {pose.state} at {pose.world_from_base[:2, 3].round(2)}, truly (2.0, 0.2)"
)
