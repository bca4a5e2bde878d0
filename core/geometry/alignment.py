"""The similarity that best takes one set of points to another (Umeyama, 1991)."""

import numpy as np

from kinopsis.core.arrays import Doubles


def similarity(source: Doubles, target: Doubles) -> Doubles:
    """The 4x4 `target_from_source`, scale included, of least squared error. Points are (n, 3)."""
    source_mean, target_mean = source.mean(0), target.mean(0)
    left, values, right = np.linalg.svd((target - target_mean).T @ (source - source_mean))
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    scale = values @ signs / max(((source - source_mean) ** 2).sum(), 1e-300)
    matrix = np.eye(4)
    matrix[:3, :3] = scale * (left * signs) @ right
    matrix[:3, 3] = target_mean - matrix[:3, :3] @ source_mean
    return matrix
