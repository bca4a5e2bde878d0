"""A flat scene fits two camera motions equally well, and the posterior keeps both."""

import numpy as np

from kinopsis.core.geometry.rigid import rotation_matrix
from kinopsis.core.sfm.sis import MotionPosterior
from kinopsis.core.synthetic.flow import point_cloud, seen_from

rng = np.random.default_rng(0)
rays, direction = point_cloud(80, rng, depths=(1, 1)), np.array([0.6, 0, 0.8])
wall = 4 * rays / (rays @ (-0.5, 0.1, 1))[:, None]

print("The camera truly travels at an azimuth of 37 degrees.")
for name, scene in ("a wall", wall), ("a deep scene", wall * rng.uniform(0.6, 1.4, (80, 1))):
    posterior, first = MotionPosterior(), rng.normal(rays[:, :2], 7e-4)
    for frame in range(1, 17):
        turn = rotation_matrix(frame * np.array([0.004, -0.012, 0.002]))
        current = rng.normal(seen_from(scene, turn, 0.04 * frame * direction), 7e-4)
        modes = posterior.update(first, current, sigma=1e-3)
    for mode in modes:
        print(f"{name}: azimuth {np.degrees(mode.parameters[4]):4.0f}, weight {mode.weight:.2f}")
