"""Tell apart two systems with one spectrum, by the phase that makes their inputs independent."""

import numpy as np
from scipy.signal import lfilter
from scipy.stats import skew

from kinopsis.core.dynamics.non_gaussian import fit_non_gaussian, system_zeros
from kinopsis.core.dynamics.subspace import identify_subspace

random = np.random.default_rng(0)
for numerator in [2, 1], [1, 2]:  # a zero at -0.5, and its mirror image at -2
    signal = lfilter(numerator, [1, -0.6], random.exponential(size=3000) - 1)
    system = fit_non_gaussian(signal, order=1)
    print(
        f"True zero {np.roots(numerator)[0]:.2f}:"
        f" by the spectrum {system_zeros(identify_subspace(signal, 1))[0].real:.2f},"
        f" by higher orders {system_zeros(system)[0].real:.2f};"
        f" the input's skew is {abs(skew(system.quantiles[0])):.1f}, truly 2"
    )
