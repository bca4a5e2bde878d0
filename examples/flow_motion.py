"""Motion and depth from the flow between two frames, and three views of how sure they are."""

import numpy as np

from kinopsis.core.sfm.bootstrap import bootstrap_covariance
from kinopsis.core.sfm.flow import motion_from_flow
from kinopsis.core.synthetic.flow import motion_field, point_cloud

rng = np.random.default_rng(0)
step, spin = (0.02, -0.01, 0.1), (0.004, -0.006, 0.002)
cloud = point_cloud(200, rng)
points, flow = motion_field(cloud, step, spin)
sigmas = 2e-4 * rng.lognormal(0, 0.5, len(points))  # each corner has its own noise

noisy = rng.normal(flow, sigmas[:, None])
motion = motion_from_flow(points, noisy, sigmas)
print(f"focus of expansion {motion.focus_of_expansion.round(3)}, truly [0.2 -0.1]")
depth, sigma = 1 / motion.inverse_depths[0], motion.inverse_depth_variances[0] ** 0.5
truth = cloud[0, 2] / np.linalg.norm(step)
print(f"the first point lies {depth:.1f} +- {sigma * depth**2:.1f} steps ahead, truly {truth:.1f}")

trials = [
    motion_from_flow(points, rng.normal(flow, sigmas[:, None]), sigmas, step) for _ in range(200)
]
for name, covariance in (
    ("formula (14)", motion.covariance),
    ("bootstrap", bootstrap_covariance(points, noisy, sigmas)),
    ("Monte Carlo", np.cov([trial.translation for trial in trials], rowvar=False)),
):
    print(f"heading error by {name:12} {np.degrees(covariance[:3, :3].trace() ** 0.5):.3f} degrees")
