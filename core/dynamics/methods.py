"""Each model by name, for signals with any number of outputs."""

from typing import Literal, get_args

from numpy.typing import ArrayLike

from kinopsis.core.dynamics.autoregression import fit_autoregression
from kinopsis.core.dynamics.factor_model import fit_factor_model
from kinopsis.core.dynamics.non_gaussian import fit_non_gaussian
from kinopsis.core.dynamics.periodic import fit_periodic
from kinopsis.core.dynamics.reduction import (
    Reduction,
    checked_count,
    checked_signal,
    principal_components,
)
from kinopsis.core.dynamics.subspace import identify_subspace
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError

Method = Literal["autoregression", "subspace", "factor", "periodic", "non-gaussian"]


def fit_system(
    signal: ArrayLike,
    method: Method = "autoregression",
    order: int | None = None,
    components: int | None = None,
) -> LinearSystem:
    """Fit a model whose outputs are the signal's own, so that models can be compared."""
    reduction, system = fit_reduced(signal, method, order, components)
    return system.lifted(reduction.loadings.astype(float), reduction.mean)


def fit_reduced(
    signal: ArrayLike, method: Method, order: int | None = None, components: int | None = None
) -> tuple[Reduction, LinearSystem]:
    """Return the step down to a few components, and the model of those components.

    "non-gaussian" is the paper's full model: a periodic part, and independent inputs to the rest.
    """
    check_choices(method, order, components)
    series = checked_signal(signal)
    if method == "factor":
        model = fit_factor_model(series, components, order)
        return model.reduction, model.factors
    if method == "autoregression":
        # More components keep more detail. With nearly one for each sample, A only replays them.
        usual = min(120, 3 * len(series) // 4)
        reduction = principal_components(series, order or components or usual)
        return reduction, fit_autoregression(reduction.scores)
    reduction = principal_components(series, components or order or min(30, len(series) // 6))
    if method == "subspace":
        return reduction, identify_subspace(reduction.scores, order)
    stochastic = identify_subspace if method == "periodic" else fit_non_gaussian
    return reduction, fit_periodic(reduction.scores, order, fit_stochastic=stochastic)


def check_choices(method: Method, order: int | None, components: int | None) -> None:
    if method not in get_args(Method):
        names = ", ".join(get_args(Method))
        raise InputError(f"{method!r} is no method for a clip or signal: choose from {names}")
    checked_count("the order", order)
    checked_count("the number of components", components)
