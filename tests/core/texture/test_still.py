import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from kinopsis.core.errors import InputError
from kinopsis.core.texture.still import fit_still_texture


def grain(colour=False):
    """Streaks that run down the picture, whose edges do not meet."""
    noise = np.random.default_rng(0).standard_normal((200, 110, 2))
    planes = gaussian_filter(noise, (3, 1, 0))[4:-4, 7:-7]
    planes = 128 + 30 * planes / planes.std()
    mixed = planes @ [[1, 0.7, 0.2], [0, 0.3, 0.6]] if colour else planes[..., 0]
    return mixed.clip(0, 255).astype(np.uint8)


def steps(picture, axis):
    """The mean step from each line to the next; the last one crosses the seam."""
    lines = np.moveaxis(picture.astype(float), axis, 0)
    return np.abs(np.roll(lines, -1, axis=0) - lines).reshape(len(lines), -1).mean(axis=1)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("method", ["reciprocal", "field"])
@pytest.mark.parametrize("size", [(192, 96), (301, 96), (150, 217)])
def test_a_new_picture_has_the_grain_and_no_seam(method, colour, size):
    original = grain(colour)
    picture = fit_still_texture(original, method).synthesize(*size)
    assert picture.shape == (*size, *original.shape[2:]) and picture.dtype == np.uint8
    assert picture.std(axis=(0, 1)) == pytest.approx(original.std(axis=(0, 1)), rel=0.02)
    down, across = steps(picture, 0), steps(picture, 1)
    assert down[-1] < 1.6 * down.mean() and across[-1] < 1.6 * across.mean()
    true = np.array([steps(original, axis)[:-1].mean() for axis in (0, 1)])
    assert across.mean() / down.mean() == pytest.approx(true[1] / true[0], rel=0.25)
    if method == "reciprocal":  # four neighbours cannot be this smooth and this contrasted
        assert [down.mean(), across.mean()] == pytest.approx(true, rel=0.25)


def test_the_logarithm_recovers_a_log_normal_texture():
    original = np.exp(3.5 + (grain() - 128.0) / 60).astype(np.uint8)

    def skew(**options):
        picture = fit_still_texture(original, histogram=False, **options).synthesize(2000)
        return (picture.mean() - np.median(picture)) / picture.std()

    assert skew() < 0.08 and skew(logarithm=True) == pytest.approx(0.22, abs=0.07)


def test_the_svd_step_finds_the_span_of_the_rows():
    random = np.random.default_rng(0)
    basis = np.cos(np.outer([2, 5, 9], np.linspace(0, 2 * np.pi, 64)))
    rows = 128 + 15 * random.standard_normal((200, 3)) @ basis
    rows[-1] = rows[0]
    loadings = fit_still_texture(rows.round().astype(np.uint8)).reduction.loadings
    assert loadings.shape == (64, 3)
    assert basis @ loadings @ loadings.T == pytest.approx(basis, abs=0.01)


def test_the_seed_decides():
    texture = fit_still_texture(grain())
    assert (texture.synthesize(seed=1) == texture.synthesize(seed=1)).all()
    assert (texture.synthesize(seed=1) != texture.synthesize(seed=2)).mean() > 0.9


Y, X = np.indices((48, 64))
PATTERNS = {
    "chequers": 255 * ((X // 8 + Y // 8) % 2),
    "pixel chequers": 255 * ((X + Y) % 2),
    "stripes": 200 * (Y // 3 % 2),
    "ramp": 2 * (X + Y),
    "dot": 255 * ((X == 30) & (Y == 20)),
    "waves": 128 + 100 * np.sin(X / 3 + Y / 2),
}


@pytest.mark.parametrize("method", ["reciprocal", "field"])
@pytest.mark.parametrize("name", PATTERNS)
def test_drawn_patterns_have_no_density_and_still_fit(name, method):
    original = PATTERNS[name].astype(np.uint8)
    texture = fit_still_texture(original, method)
    for size in (48, 64), (1, 1), (2, 64), (49, 33):
        picture = texture.synthesize(*size)
        assert picture.shape == size and np.isin(picture, original).all()


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((40, 40), np.uint8), {}, "constant"),
        (grain()[:10], {}, "too small"),
        (grain() / 255, {}, "uint8"),
        (grain(), {"method": "factor"}, "no method for a picture"),
        (grain(), {"lags": 100}, "too short"),
        (grain()[:1].repeat(30, axis=0), {}, "rows are the same"),
    ],
)
def test_bad_pictures(image, options, cause):
    with pytest.raises(InputError, match=cause):
        fit_still_texture(image, **options)
