"""Split four seconds of a walk into a cycle and a sway, and walk on for 10,000 frames."""

import numpy as np

from kinopsis.core.dynamics.walks import fit_walk

times = np.arange(120) / 30
phase = 2 * np.pi * 0.9 * times
hip = np.column_stack([1.2 * times, 0.9 + 0.03 * np.cos(2 * phase)])
swing = np.column_stack([0.35 * np.sin(phase), 0.05 * np.cos(phase)])
joints = np.stack([hip, hip + swing - [0, 0.8], hip - swing - [0, 0.8]], axis=1)
joints += np.random.default_rng(0).normal(0, 0.02, joints.shape)

for method in "periodic", "autoregression":
    system, rate = fit_walk(times, joints, method)
    foot = system.simulate(10_000).reshape(100, 100, 3, 2)[:, :, 1, 0]
    swings = np.sqrt(2) * foot.std(axis=1)
    print(f"{method}: the foot's swing of 0.35 m stays in {swings.min():.2f} to {swings.max():.2f}")
    if system.periodic:
        angles = np.angle(np.linalg.eigvals(system.A[: system.periodic, : system.periodic]))
        print(f"  cycles a second: {np.sort(angles[angles > 0] * rate / (2 * np.pi)).round(3)}")
