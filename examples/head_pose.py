"""Shape-encoded tracking: the pose of a turning head, with an ellipsoid as its only model."""

import numpy as np

from kinopsis.core import Camera
from kinopsis.core.geometry.rigid import rotation_vector
from kinopsis.core.synthetic.head import SIZE, Head, backdrop, head_box, nodding
from kinopsis.core.tracking.shape import ShapeTracker

camera, head = Camera(320, 240, 330, 330, 159.5, 119.5), Head()


def filmed(time):
    image = backdrop(camera)
    head.draw(image, camera, nodding(time))
    return image


def described(pose):
    yaw = np.degrees(rotation_vector(pose[:3, :3])[1])
    return f"yaw {yaw:5.1f} degrees at {pose[2, 3]:.2f} m"


tracker = ShapeTracker(filmed(0), head_box(camera, nodding(0)), camera=camera, size=SIZE)
for frame in range(1, 61):
    time = frame / 30
    track = tracker.update(filmed(time), time)
    if frame % 10 == 0:
        print(f"{time:.2f} s: {described(track.pose)}; truly {described(nodding(time))}")
