"""The bias of least-squares depths and of intersected lines, before and after its correction."""

import numpy as np

from kinopsis.core.sfm.bias import (
    depths_from_flow,
    flow_system,
    intersect_lines,
    total_least_squares,
)
from kinopsis.core.synthetic.flow import motion_field, point_cloud

rng, sideways = np.random.default_rng(0), np.array([1, 0, 0])
cloud = point_cloud(20, rng, depths=(2, 4))
points, flow = motion_field(cloud, 0.1 * sideways, (0.012, -0.018, 0.006))
noise = rng.standard_normal((2, 2000, *flow.shape))
noise = np.concatenate([noise, -noise], axis=1)  # so that the mean shows bias, and no scatter
trials = points + 0.003 * noise[0], flow + 0.001 * noise[1]

fit = depths_from_flow(*trials, sideways, point_sigma=0.003, flow_sigma=0.001)
for name, depths in (
    ("least squares", 1 / fit.inverse_depths),
    ("total least squares", 1 / total_least_squares(*flow_system(*trials, sideways))[:, :-3]),
    ("corrected", fit.depths),
):
    print(f"depth bias, {name:19} {np.mean(0.1 * depths / cloud[:, 2] - 1):+.2%}")

# Two edges that truly meet at (0, 0), at 34 degrees.
along = np.repeat([(np.cos(0.3), np.sin(0.3)), (np.cos(0.3), -np.sin(0.3))], 100, axis=0)
gradients = rng.normal(along[:, ::-1] * (1, -1), 0.1, (500, 200, 2))
edgels = np.broadcast_to(along * rng.uniform(1, 20, (200, 1)), gradients.shape)
for name, sigma in ("least squares", 0), ("corrected", 0.1):
    x, _ = intersect_lines(edgels, gradients, sigma).mean(axis=0)
    print(f"the lines meet at x = {x:+.2f}, {name}")
