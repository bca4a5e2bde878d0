from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag, subspace_angles

from kinopsis.core.dynamics.distances import chordal_distances, martin_distances
from kinopsis.core.dynamics.kernels import TraceKernel, repair_gram
from kinopsis.core.dynamics.non_gaussian import input_quantiles
from kinopsis.core.dynamics.system import LinearSystem
from kinopsis.core.errors import InputError
from kinopsis.core.synthetic.systems import random_system, rotation


def started(seed, order=4):
    random = np.random.default_rng(seed)
    system = random_system(seed, order)
    return replace(system, x0=random.standard_normal(order), mean=random.standard_normal(3))


def cycle(seed, phase=0.0):
    random = np.random.default_rng(seed)
    angle = random.uniform(0.15, 0.3)
    A = block_diag(rotation(angle), rotation(2 * angle))
    x0 = block_diag(rotation(phase), rotation(2 * phase)) @ [1, 0, 1, 0]
    system = LinearSystem.of(A, np.zeros((4, 1)), random.standard_normal((3, 4)))
    return replace(system, x0=x0, periodic=4)


def driven_by(draw):
    quantiles = input_quantiles(draw(np.random.default_rng(0), (50_000, 1)))
    return replace(LinearSystem.of(0.5, 1, 1), quantiles=quantiles)


def observability(system, rows=400):
    return np.vstack([system.C @ np.linalg.matrix_power(system.A, t) for t in range(rows)])


def test_martin_distance_is_the_weighted_distance_of_cepstra():
    a, b, n = 0.9, -0.4, np.arange(1, 500)
    found = martin_distances([LinearSystem.of(a, 1, 1)], [LinearSystem.of(b, 1, 2)])
    assert found[0, 0] == pytest.approx(np.sum((a**n - b**n) ** 2 / n))


def test_angles_are_those_of_long_observability_matrices_of_any_orders():
    systems = [started(0), started(1), started(2, order=6)]
    martin, chordal = martin_distances(systems), chordal_distances(systems)
    for i, j in np.ndindex(3, 3):
        angles = subspace_angles(observability(systems[i]), observability(systems[j]))
        unmatched = abs(systems[i].order - systems[j].order) / 2
        assert martin[i, j] == pytest.approx(-np.log(np.cos(angles) ** 2).sum(), abs=1e-8)
        assert chordal[i, j] == pytest.approx(np.sum(np.sin(angles) ** 2) + unmatched, abs=1e-8)


def test_unit_circle_modes_need_a_discount():
    with pytest.raises(InputError, match="discount"):
        martin_distances([cycle(0)])
    with pytest.raises(InputError, match="discount"):
        TraceKernel(discount=0).distances([cycle(0)])
    distances = martin_distances([cycle(0)], [cycle(0, phase=1), cycle(1)], discount=0.05)
    assert distances[0, 0] < 1e-9 and distances[0, 1] > 1


def test_models_of_different_signals_are_refused():
    with pytest.raises(InputError, match="outputs"):
        chordal_distances([random_system(0, outputs=2), random_system(0, outputs=3)])


def test_closed_form_equals_the_simulated_sum():
    first = started(0)
    second = replace(started(1), A=0.9 * first.A, B=first.B, C=first.C)
    first, second = (replace(s, B=s.B[:, :1], D=np.ones((3, 1))) for s in (first, second))
    weight, decay = np.diag([1.0, 2.0, 0.5]), np.exp(-0.2 * np.arange(50))
    sums = [
        decay @ np.sum(first.simulate(50, seed) @ weight * second.simulate(50, seed), axis=1)
        for seed in range(1500)
    ]
    found = TraceKernel(0.2, weight=weight).gram([first], [second])[0, 0]
    assert found == pytest.approx(np.mean(sums), abs=4 * np.std(sums) / np.sqrt(len(sums)))


def test_state_only_distance_is_that_of_the_free_responses():
    systems = [started(0), started(1, order=6)]
    first, second = ((observability(s) @ s.x0).reshape(-1, 3) for s in systems)
    expected = np.exp(-0.1 * np.arange(400)) @ np.sum((first - second) ** 2, axis=1)
    found = TraceKernel(0.1, inputs=False, mean=False).distances(systems)
    assert found[0, 1] == pytest.approx(expected)


def test_alignment_removes_the_phase_and_keeps_the_distance_sound():
    early, late = cycle(0), cycle(0, phase=2.0)
    unaligned = TraceKernel(align=False).distances([early], [late])
    assert TraceKernel().distances([early], [late]) < 0.003 * unaligned
    cycles = [cycle(seed, phase=seed) for seed in range(60)]
    distances = TraceKernel().distances(cycles, cycles)
    assert distances == pytest.approx(distances.T) and distances.min() >= 0
    assert distances == pytest.approx(TraceKernel().distances(cycles), abs=1e-9)
    gram = TraceKernel().gram(cycles)
    assert np.linalg.eigvalsh(gram)[0] < -1e-3 < np.linalg.eigvalsh(repair_gram(gram))[0]


def test_the_order_and_signs_of_inputs_do_not_matter():
    system = random_system(0)
    quantiles = input_quantiles(np.random.default_rng(0).gamma(np.arange(1, 8), size=(999, 7)))
    skewed, order = replace(system, quantiles=quantiles), np.roll(np.arange(7), 2)
    same = replace(
        system, B=-system.B[:, order], D=-system.D[:, order], quantiles=-quantiles[order, ::-1]
    )
    assert TraceKernel().distances([skewed], [same]) < 1e-9
    turn = np.linalg.qr(np.random.default_rng(1).standard_normal((7, 7)))[0]
    turned = replace(system, B=system.B @ turn, D=system.D @ turn)
    assert TraceKernel().distances([system], [turned]) < 1e-9


def test_input_term_is_the_optimal_transport_cost():
    gaussian, uniform = LinearSystem.of(0.5, 1, 1), driven_by(np.random.Generator.random)
    sampled_gaussian = driven_by(np.random.Generator.standard_normal)
    kernel = TraceKernel()
    squared_wasserstein = 2 - 2 * np.sqrt(3 / np.pi)
    expected = kernel.gram([gaussian])[0, 0] * squared_wasserstein
    found = kernel.distances([uniform], [gaussian, sampled_gaussian])[0]
    assert found == pytest.approx([expected, expected], rel=0.08)
    assert TraceKernel(inputs=False).distances([uniform], [gaussian]) == 0
