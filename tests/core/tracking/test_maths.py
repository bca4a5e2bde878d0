"""The tracker's parts, each against a plain statement of what it computes."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from kinopsis.core.tracking import hermitian
from kinopsis.core.tracking.boxes import Placement
from kinopsis.core.tracking.correlation import CorrelationFilter, correlate
from kinopsis.core.tracking.extent import Extent
from kinopsis.core.tracking.flow import flow
from kinopsis.core.tracking.fourier import Fourier
from kinopsis.core.tracking.maps import standing_out
from kinopsis.core.tracking.panning import Panning
from kinopsis.core.tracking.posterior import FLOOR, SHARPNESS, Dynamics, Posterior
from kinopsis.core.tracking.window import MAP, Window, shape_in_window
from support.targets import picture, thing

TARGET = Placement(160, 120, 36, 36)
SHAPE = shape_in_window(TARGET)


def test_the_transform_is_numpys():
    grids = np.random.default_rng(0).normal(size=(3, 13, 13)).astype(np.float32)
    real, imaginary = spectrum = Fourier(13, 6).forward(grids)
    expected = np.fft.fftshift(np.fft.fft2(grids), 2)[:, :7].reshape(3, -1)
    assert real + 1j * imaginary == pytest.approx(expected, abs=1e-4)
    assert Fourier(13, 6).inverse(spectrum) == pytest.approx(grids, abs=1e-5)


def test_the_solver_is_numpys():
    samples = np.random.default_rng(0).normal(size=(7, 2, 4, 5)).astype(np.float32)
    matrix, vector = np.zeros((4, 4, 5), np.float32), samples[0].copy()
    for count, sample in enumerate(samples, 1):
        hermitian.blend_outer(matrix, sample, 1 / count)
    hermitian.factorise(matrix, 0.5)
    hermitian.solve(matrix, vector)
    x = samples[:, 0] + 1j * samples[:, 1]
    dense = np.einsum("nif,njf->fij", x, x.conj()) / 7 + 0.5 * np.eye(4)
    expected = np.linalg.solve(dense, x[0].T[..., None])[..., 0].T
    assert vector[0] + 1j * vector[1] == pytest.approx(expected, abs=1e-4)


def test_the_filter_peaks_where_the_target_has_gone():
    fourier, rng = Fourier(24, 9), np.random.default_rng(0)
    features = rng.normal(size=(4, 24, 24)).astype(np.float32)
    learner = CorrelationFilter(fourier, 4, np.array([8.0, 8.0]))
    learner.learn(fourier.forward(features), np.zeros(2), 1.0)
    moved = fourier.forward(np.roll(features, (2, -3), axis=(1, 2)))
    response = correlate(fourier, learner.solve(8)[1], moved)
    assert divmod(response.argmax(), 48) == (24 + 4, 24 - 6)


def test_standing_out_is_a_difference_of_box_means():
    values = np.random.default_rng(0).random((30, 40), np.float32)
    inner, outer = (ndimage.uniform_filter(values, s, mode="constant") for s in ((4, 8), (6, 12)))
    found = standing_out(values, np.array([8.0, 4.0]), 1.5, 0.9)
    assert found == pytest.approx(inner - 0.9 * outer, abs=1e-4)


def test_the_posterior_gives_two_modes_the_mass_that_a_grid_does():
    window = Window(picture(), TARGET, SHAPE)
    rows, columns = np.mgrid[:MAP, :MAP]
    scores = sum(
        height * np.exp(-((columns - column) ** 2 + (rows - 36) ** 2) / 18)
        for column, height in ((40, 0.6), (20, 0.72))
    ).astype(np.float32)
    x, y = np.tensordot(window.image_from_map, [columns, rows, np.ones_like(rows)], 1)
    prior = (1 + ((x - 160) ** 2 + (y - 120) ** 2) / (2 * (0.22 * 36) ** 2)) ** -2
    grid = prior * np.exp((SHARPNESS * (scores - FLOOR)).clip(0))
    masses = []
    for seed in range(40):
        posterior = Posterior(TARGET.centre, np.random.default_rng(seed))
        posterior.update(window, scores, Dynamics(0.22, 0.6, 0.3, 0.9), 36, 1 / 30, np.zeros(2))
        masses.append(posterior.particles.weights @ (posterior.particles.states[:, 0] < 150))
    truth = grid[x < 150].sum() / grid.sum()
    assert 0.1 < truth < 0.9 and np.mean(masses) == pytest.approx(truth, abs=0.05)


def test_flow_measures_a_turn_and_shows_what_moves():
    images = picture(thing(160, 120)), picture(thing(164, 118, degrees=-4))
    before, after = (Window(image, TARGET, SHAPE) for image in images)
    found = flow(before, TARGET, after, TARGET.centre, np.zeros(2), SHAPE)
    assert found.centre == pytest.approx((164, 118), abs=0.5)
    assert np.degrees(found.turn) == pytest.approx(4, abs=1)
    assert after.peak(found.moving)[1][:2] == pytest.approx((162, 119), abs=6)


def test_the_box_grows_toward_the_edge_of_its_colours():
    owned, centre = np.zeros((MAP, MAP), np.float32), np.array([36.0, 36.0])
    owned[27:45, 27:45] = 1
    extent = Extent(owned, centre, SHAPE)
    owned[27:45, 45:49] = 1
    fitted = extent.fitted(owned, centre, TARGET, 1.0)
    assert fitted.x > 160.5 and fitted.width > 36.5
    assert (fitted.y, fitted.height) == pytest.approx((120, 36), abs=0.2)


def test_panning_is_measured_to_a_pixel():
    panning, scene = Panning(), cv2.resize(picture(), (400, 300))
    panning.update(scene[20:260, 20:340])
    assert panning.update(scene[29:269, 3:323]) == pytest.approx((17, -9), abs=1)
