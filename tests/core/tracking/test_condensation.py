import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.synthetic.clutter import RATE, LeafFilm
from kinopsis.core.tracking.condensation import KalmanOutlineTracker, OutlineTracker
from kinopsis.core.tracking.outline import Dynamics, ShapeSpace, in_box, learn_dynamics
from kinopsis.core.tracking.reporting import bounds

BOX = (40, 30, 60, 40)


def errors(kind, film, step=1):
    """How far the tracked centre is from the true one, in each frame."""
    first = film.outlines[0]
    tracker = kind(film.image(0), bounds(first), outline=first)
    for frame in range(step, len(film.outlines), step):
        outline = tracker.update(film.image(frame), frame / RATE).outline
        yield np.linalg.norm(outline.mean(axis=0) - film.outlines[frame].mean(axis=0))


def held(kind, step=1, clutter=90):
    """The share of frames, in the median film."""
    films = [LeafFilm(60, seed, clutter) for seed in range(5)]
    return np.median([np.mean(np.array([*errors(kind, film, step)]) < 8) for film in films])


def test_particles_hold_an_outline_in_clutter_where_one_gaussian_loses_it():
    assert held(OutlineTracker) > 0.95
    assert held(KalmanOutlineTracker) < 0.7
    assert held(KalmanOutlineTracker, clutter=0) > 0.75


def test_dropped_frames_are_bridged():
    assert held(OutlineTracker, step=2) > 0.8


def test_the_shape_space_reaches_affine_images_and_its_keys():
    circle = in_box((0, 0, 80, 80))
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    clover = 40 + (circle - 40) * (1 + 0.1 * np.cos(4 * angles))[:, None]
    space = ShapeSpace(circle, keys=[clover])
    moved, lobed = space.fit([1.5 * (circle - 40) + (7, 9), clover])
    assert moved == pytest.approx([7, 9, space.radius / 2, 0, 0, 0, 0], abs=0.05)
    assert np.abs(space.curve(lobed) - clover[::2]).max() < 0.7
    assert space.fit([np.roll(clover[::-1], 1, axis=0)])[0] == pytest.approx(lobed)


def test_a_tracker_takes_key_outlines():
    film = LeafFilm(15, clutter=0)
    box = bounds(film.outlines[0])
    tracker = OutlineTracker(film.image(0), box, outline=film.outlines[0], keys=[in_box(box)])
    for frame in range(1, 15):
        outline = tracker.update(film.image(frame), frame / RATE).outline
    assert len(tracker.shape) == 7
    assert outline.mean(axis=0) == pytest.approx(film.outlines[-1].mean(axis=0), abs=4)


def test_dynamics_are_learnt_from_a_track():
    rng, gains = (
        np.random.default_rng(0),
        np.array([(-0.1, 0.02), (0, -0.05), (-0.3, 0), (0, -0.2)]),
    )
    true = Dynamics(np.array([5.0, 1]), gains, np.array([(1, 0.5), (0, 2)]), 0.04)
    state, track = np.array([50.0, 40, 0, 0]), []
    for _ in range(8000):
        state[2:] += true.offset + state @ true.gains + rng.standard_normal(2) @ true.noise
        state[:2] += state[2:]
        track.append(state[:2].copy())
    learnt = learn_dynamics(track, 0.04)
    assert learnt.gains == pytest.approx(gains, abs=0.03)
    assert learnt.noise.T @ learnt.noise == pytest.approx(true.noise.T @ true.noise, abs=0.15)
    once, twice = true.transition(0.04)[0], true.transition(0.08)[0]
    assert twice == pytest.approx(once @ once)
    assert once[2:] == pytest.approx(np.eye(2, 4, 2) + gains.T)


def test_it_says_when_the_target_has_gone_and_finds_it_again():
    film = LeafFilm(1, clutter=0)
    image, outline = film.image(0), film.outlines[0]
    tracker = OutlineTracker(image, bounds(outline), outline=outline)
    for frame in range(5):
        track = tracker.update(np.zeros_like(image), frame / RATE)
    assert track.state == "lost"
    for frame in range(5, 25):
        track = tracker.update(np.roll(image, 35, axis=1), frame / RATE)
    assert track.state == "tracking"
    assert track.box == pytest.approx(bounds(outline + np.array([35, 0])), abs=4)


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda image: OutlineTracker(image, BOX, outline=[(0, 0), (1, 1), (2, 2)]), "area"),
        (lambda image: OutlineTracker(image, BOX).update(image[:50], 1), "size changed"),
        (lambda image: OutlineTracker(image, BOX).update(image, np.nan), "time"),
        (lambda image: learn_dynamics(np.ones((9, 6)), 0.1), "28 frames"),
    ],
)
def test_bad_input_is_named(make, says):
    with pytest.raises(InputError, match=says):
        make(np.zeros((120, 160), np.uint8))
