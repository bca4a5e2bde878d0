import numpy as np
import pytest
from scipy.linalg import subspace_angles

from kinopsis.core.dynamics.factor_model import fit_factor_model, lagged_loadings
from kinopsis.core.dynamics.realization import (
    CovarianceModel,
    diagonalizing_covariance,
    split_noise,
)
from kinopsis.core.dynamics.reduction import principal_components
from kinopsis.core.synthetic.systems import (
    pole_error,
    random_system,
    relative_error,
    through_noisy_pixels,
)


def test_lagged_loadings_converge_under_unequal_noise_and_principal_components_do_not():
    factors = random_system(0, outputs=2, inputs=1, noise=0).simulate(32_000)
    y, L = through_noisy_pixels(factors, np.geomspace(0.1, 4, 40), seed=1)
    lagged = [subspace_angles(lagged_loadings(y[:n], 2), L).max() for n in (2000, 32_000)]
    assert lagged[1] < min(0.1, 0.4 * lagged[0])
    assert subspace_angles(principal_components(y, 2).loadings, L).max() > 1


@pytest.mark.parametrize(
    ("factors", "order", "inputs"), [(4, 4, 1), (4, 4, 2), (2, 4, 1), (6, 6, 3)]
)
def test_the_model_and_its_three_dimensions_are_recovered(factors, order, inputs):
    system = random_system(0, order, factors, inputs, noise=0)
    spread = np.geomspace(0.1, 1.5, 40)
    y, L = through_noisy_pixels(system.simulate(6000), spread, seed=1)
    model = fit_factor_model(y)
    assert model.dimensions == (factors, order, inputs)
    assert pole_error(model.factors.poles, system.poles) < 0.015
    assert model.noise == pytest.approx(spread**2, rel=0.2)
    found = model.factors.lifted(model.reduction.loadings, model.reduction.mean)
    assert relative_error(found.covariance(), L @ system.covariance() @ L.T) < 0.12


def test_dimensions_that_are_given_are_kept():
    assert fit_factor_model(random_system(0, 6, 8).simulate(500), 5, 4, 2).dimensions == (5, 4, 2)


@pytest.mark.parametrize(("order", "outputs", "inputs"), [(4, 5, 2), (6, 3, 1), (6, 4, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_exact_covariances_give_the_fewest_inputs_and_the_noise(seed, order, outputs, inputs):
    system = random_system(seed, order, outputs, inputs)
    A, C, true = system.A, system.C, system.state_covariance()
    model = CovarianceModel(A, C, C @ true @ A.T, system.covariance())
    P = diagonalizing_covariance(model)
    assert relative_error(P, true) < 0.01
    assert np.linalg.matrix_rank(P - A @ P @ A.T, tol=0.01) == inputs
    B, D, noise = split_noise(model, P, inputs)
    assert relative_error(B @ B.T, system.B @ system.B.T) < 0.01 and np.abs(D).max() < 0.02
    assert noise == pytest.approx(0.25 * np.eye(outputs), abs=0.02)
