from itertools import islice, repeat
from typing import get_args

import cv2
import numpy as np
import pytest

from kinopsis.core.dynamics.methods import Method
from kinopsis.core.errors import InputError
from kinopsis.core.synthetic.systems import pole_error, random_system
from kinopsis.core.texture import dynamic
from kinopsis.core.texture.dynamic import fit_dynamic_texture

SYSTEM = random_system(0, outputs=12 * 10 * 3, noise=0.3)


def clip(count=400, shape=(12, 10, 3)):
    values = 128 + 6 * SYSTEM.simulate(count)
    return values.round().clip(0, 255).astype(np.uint8).reshape(count, *shape)


def made(texture, count, seed=0):
    return np.array(list(islice(texture.frames(seed), count)))


@pytest.mark.parametrize("shape", [(12, 10, 3), (20, 18)])
@pytest.mark.parametrize("method", get_args(Method))
def test_a_known_texture_is_recovered_and_keeps_its_contrast(method, shape):
    original = clip(shape=shape)
    texture = fit_dynamic_texture(original, method, order=4, histogram=False)
    assert pole_error(texture.system.poles, SYSTEM.poles) < 0.06
    late = made(texture, 3000)[1000:]
    assert late.shape[1:] == shape and late.dtype == np.uint8
    assert late.std(axis=0).mean() == pytest.approx(original.std(axis=0).mean(), rel=0.2)


def test_a_clip_that_only_grows_gives_a_stable_model():
    pattern = np.random.default_rng(0).random((8, 8))
    growing = [(pattern * 1.09**t).astype(np.uint8) for t in range(60)]
    assert np.abs(fit_dynamic_texture(growing).system.poles).max() < 1


def test_each_pixel_gets_its_own_values_back():
    sparks = np.where(clip() > 140, 250, 10).astype(np.uint8)
    frames = made(fit_dynamic_texture(sparks), 2000)
    assert np.isin(frames, [10, 250]).mean() > 0.85
    assert np.abs(frames.mean(axis=0) - sparks.mean(axis=0)).mean() < 10


def test_large_frames_keep_their_size_and_still_detail(monkeypatch):
    monkeypatch.setattr(dynamic, "WORKING_PIXELS", 20 * 18)
    detail = 40 * (np.indices((80, 72)).sum(axis=0) % 2).astype(np.uint8)
    large = np.array([cv2.resize(frame, (72, 80)) + detail for frame in clip(100, (20, 18))])
    texture = fit_dynamic_texture(large)
    assert len(texture.loadings) == 20 * 18
    assert np.abs(made(texture, 1000).mean(axis=0) - large.mean(axis=0)).mean() < 2


def test_an_endless_source_is_read_only_so_far(caplog):
    endless = (frame for frames in repeat(clip(50)) for frame in frames)
    texture = fit_dynamic_texture(endless)
    assert "first 400 frames" in caplog.text
    assert (made(texture, 40, seed=3) == made(texture, 40, seed=3)).all()


@pytest.mark.parametrize("method", get_args(Method))
@pytest.mark.parametrize("count", [8, 13, 30])
def test_the_shortest_clips_and_a_single_flash(method, count):
    flash = np.zeros((count, 6, 6), np.uint8)
    flash[count // 2] = 255
    blinking = np.resize(flash[count // 2 - 1 : count // 2 + 1], flash.shape)
    for frames in clip(count), flash, blinking:
        system = fit_dynamic_texture(frames, method).system
        assert np.abs(system.simulate(500)).max() < 1e5


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([], "too short"),
        (clip(5), "too short"),
        ([clip(1)[0]] * 20, "constant"),
        (clip(20) % 2, "constant"),
        ([*clip(10), *clip(10, (20, 18))], "one size"),
    ],
)
def test_bad_clips(frames, cause):
    with pytest.raises(InputError, match=cause):
        fit_dynamic_texture(frames)
