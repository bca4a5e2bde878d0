"""The bootstrap (Efron): the covariance of a flow's motion with no model of the noise."""

import numpy as np
from numpy.typing import ArrayLike

from kinopsis.core.arrays import Doubles
from kinopsis.core.sfm.flow import motion_from_flow, noise_variances


def bootstrap_covariance(
    points: ArrayLike,
    flow: ArrayLike,
    sigma: ArrayLike | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> Doubles:
    """(6, 6), as `FlowMotion.covariance`: the scatter of fits to points drawn with replacement."""
    whole = motion_from_flow(points, flow, sigma)
    count, rng = len(whole.inverse_depths), np.random.default_rng(seed)
    sigmas = np.sqrt(noise_variances(1.0 if sigma is None else sigma, count))
    where, how = np.asarray(points), np.asarray(flow)
    draws = (rng.integers(count, size=count) for _ in range(resamples))
    fits = (
        motion_from_flow(where[rows], how[rows], sigmas[rows], start=whole.translation)
        for rows in draws
    )
    return np.cov([[*fit.translation, *fit.rotation] for fit in fits], rowvar=False)
