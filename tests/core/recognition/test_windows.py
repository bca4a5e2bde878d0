import cv2
import numpy as np
import pytest

from kinopsis.core.recognition import patches
from kinopsis.core.recognition.gaits import rhythm
from kinopsis.core.recognition.pacing import Thinner
from kinopsis.core.recognition.windows import PatchWindow, SignalWindow
from support.recognition import texture


def described(images, seconds=100.0, times=None):
    window = PatchWindow(10.0, seconds)
    for number, image in enumerate(images):
        window.add(image, times[number] if times else number / 10)
    return window.descriptor()


def drifting(speed, count=8):
    noise = np.random.default_rng(0).normal(size=(96, 128))
    field = 128 + 400 * cv2.GaussianBlur(noise, (0, 0), 2.5)
    moves = (np.array([[1, 0, speed * n], [0, 1, 0]], float) for n in range(count))
    images = (cv2.warpAffine(field, move, (128, 96), flags=cv2.INTER_CUBIC) for move in moves)
    return [image[:, 32:].clip(0, 255).astype(np.uint8) for image in images]


def commonest_speed(descriptor):
    votes = descriptor[: patches.SPEED_BINS]
    return np.exp(patches.SLOWEST + patches.SPEED_STEP * votes.argmax())


@pytest.mark.parametrize("speed", [0.25, 0.6, 1.6])
def test_patches_vote_for_the_true_speed(speed):
    assert commonest_speed(described(drifting(speed))) == pytest.approx(speed, rel=0.4)


def test_speed_is_measured_by_capture_time():
    slow_camera = described(drifting(1.2), times=[n / 5 for n in range(8)])
    assert commonest_speed(slow_camera) == commonest_speed(described(drifting(0.6)))


def test_repeated_frames_do_not_count_as_standing_still():
    images = drifting(0.4, 20)
    stuttering = [images[n - (n % 5 == 4)] for n in range(20)]
    speeds = np.s_[: patches.SPEED_BINS]
    np.testing.assert_allclose(described(stuttering)[speeds], described(images)[speeds], atol=0.1)


def test_sensor_noise_does_not_pass_for_motion():
    noise = np.random.default_rng(0).normal(0, 2, (12, 96, 96))
    images = (drifting(0, 1)[0] + noise).round().clip(0, 255).astype(np.uint8)
    assert described(images)[0] ** 2 > 0.75


def test_the_correlations_of_a_known_autoregression():
    random, pole, field, images = np.random.default_rng(0), 0.5, 0, []
    for _ in range(60):
        field = pole * field + random.normal(0, 2, (64, 64))
        images.append((128 + field).round().astype(np.uint8))
    first = patches.SPEED_FEATURES
    found = dict(zip(patches.LAGS, described(images)[first:], strict=False))
    variance = found[0, 0, 0] ** 2
    unshrunk = (variance + patches.FAINT_VARIANCE) / variance
    # The difference of an AR(1) has the correlation (pole - 1) pole^(lag - 1) / 2.
    assert unshrunk * found[1, 0, 0] == pytest.approx(-0.25, abs=0.03)
    assert unshrunk * found[2, 0, 0] == pytest.approx(-0.125, abs=0.03)
    assert found[1, 1, 0] == pytest.approx(0, abs=0.01)


def test_running_sums_equal_a_fresh_fit_to_the_window():
    images = [image[..., 1] for image in texture("flames") + texture("waves")]
    np.testing.assert_allclose(described(images, 2.0), described(images[-20:]), atol=1e-5)


def test_a_clock_that_jumps_starts_the_window_afresh():
    images = [image[..., 1] for image in texture("flames")[:10] + texture("waves")[:10]]
    for jump in (-50, 50):
        times = [n / 10 + jump * (n >= 10) for n in range(20)]
        np.testing.assert_allclose(
            described(images, times=times), described(images[10:]), atol=1e-5
        )


@pytest.mark.parametrize(("source", "stride"), [(10, 1), (12, 1), (20, 2), (29.97, 3), (60, 6)])
def test_thinning_takes_the_nearest_frames_despite_jitter(source, stride):
    thinner, jitter = Thinner(10.0), np.random.default_rng(0).uniform(-0.1, 0.1, 120)
    taken = [n for n in range(120) if thinner.take((n + jitter[n]) / source)]
    assert taken == list(range(0, 120, stride))


def test_a_signal_with_gaps_and_repeated_times_comes_out_even():
    window = SignalWindow(10.0, 1.0, lambda signal: signal)
    for time in (0, 0.1, 0.2, 0.2, 0.31, 0.7, 0.8, 0.89, 1.0, 1.2):
        window.add(np.array([time]), time)
    np.testing.assert_allclose(window.signal()[:, 0], np.arange(3, 13) / 10)


@pytest.mark.parametrize("frequency", [0.9, 1.7, 3.1])
def test_rhythm(frequency):
    phase = 2 * np.pi * frequency * np.arange(75)[:, None] / 25 + np.arange(6)
    noise = np.random.default_rng(0).normal(size=phase.shape)
    cycles, periodicity = rhythm(np.sin(phase) + 0.4 * np.sin(2 * phase) + 0.1 * noise, 25)
    assert cycles == pytest.approx(frequency, rel=0.02)
    assert periodicity > 0.9
    assert rhythm(noise, 25)[1] < 0.3
    assert rhythm(0 * noise, 25) == (None, 0)
