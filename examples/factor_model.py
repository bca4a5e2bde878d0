"""Recover a few factors from pixels of unequal noise, where principal components find the noise."""

import numpy as np
from scipy.linalg import subspace_angles

from kinopsis.core.dynamics.factor_model import fit_factor_model
from kinopsis.core.dynamics.reduction import principal_components
from kinopsis.core.synthetic.systems import random_system, through_noisy_pixels

factors = random_system(seed=0, order=4, outputs=3, inputs=1, noise=0).simulate(16_000)
spread = np.geomspace(0.1, 4, 60)
signal, loadings = through_noisy_pixels(factors, spread, seed=1)

for samples in 1000, 4000, 16_000:
    model = fit_factor_model(signal[:samples])
    lagged, principal = (
        np.degrees(subspace_angles(reduction.loadings, loadings).max())
        for reduction in (model.reduction, principal_components(signal[:samples], 3))
    )
    print(f"{samples:5} samples: loadings off by {lagged:.0f} degrees, by PCA {principal:.0f}")
print(f"Factors, states and inputs: {model.dimensions}, truly (3, 4, 1)")
print(f"Noise variances off by {np.median(np.abs(model.noise / spread**2 - 1)):.1%}")
