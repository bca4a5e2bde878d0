import numpy as np
import pytest

from kinopsis.core import InputError, MultiTracker
from kinopsis.core.synthetic.crossing import FRAMES, NAMES, RATE, CrossingFilm
from kinopsis.core.tracking.boxes import iou
from kinopsis.core.tracking.gallery import Gallery
from kinopsis.core.tracking.tracker import Company
from kinopsis.core.tracking.verification import FADE, VerifyingTracker

FILM = CrossingFilm(seed=1)
GALLERY = Gallery({name: [FILM.template(person)] for person, name in enumerate(NAMES)})


@pytest.fixture(scope="module")
def images():
    return [FILM.image(frame) for frame in range(FRAMES)]


def crossing(images, claims):
    """(frames, people): the posterior of each claim."""
    left = iter(claims)
    both = MultiTracker(lambda *given: VerifyingTracker(*given, gallery=GALLERY, claim=next(left)))
    for person in range(2):
        both.add(FILM.box(person, 0))
    frames = [both.update(image, frame / RATE) for frame, image in enumerate(images)]
    assert all(iou(frames[-1][who].box, FILM.box(who, FRAMES - 1)) > 0.5 for who in range(2))
    return np.array(
        [[tracks[who].identities[claims[who]] for who in range(2)] for tracks in frames]
    )


def test_right_claims_survive_the_occlusion(images):
    assert crossing(images, NAMES).min() > 0.8


def test_swapped_claims_are_rejected(images):
    chances = crossing(images, NAMES[::-1])
    assert chances[0].min() > 0.9 and chances[20:].max() < 0.1


def test_a_stranger_is_none_of_them(images):
    gallery = Gallery({"near": [FILM.template(1)], "wall": [images[0][:60, :50]]})
    tracker = VerifyingTracker(images[0], FILM.box(0, 0), gallery=gallery)
    for frame in range(1, 25):
        identities = tracker.update(images[frame], frame / RATE).identities
    assert identities["none"] > 0.6 and sum(identities.values()) == pytest.approx(1)


@pytest.mark.parametrize("rate", [10, 60])
def test_a_hidden_target_s_name_fades_by_the_second_at_any_frame_rate(images, rate):
    tracker, log_odds = VerifyingTracker(images[0], FILM.box(0, 0), gallery=GALLERY), []
    for frame in range(1, 6 + rate):
        cover = Company(np.zeros(2), [tracker.track]) if frame > 5 else None
        chances = tracker.update(images[0], frame / rate, cover).identities
        log_odds.append(np.log(len(NAMES) * chances[NAMES[0]] / chances["none"]))
    assert log_odds[4] > 1
    assert log_odds[-1] / log_odds[4] == pytest.approx(np.exp(-1 / FADE))


@pytest.mark.parametrize(
    ("templates", "says"),
    [
        ({}, "a template or more"),
        ({"ann": []}, "a template or more"),
        ({"none": [FILM.template(0)]}, "none of them"),
        ({"ann": [np.zeros((40, 40), np.uint8)]}, "blank"),
    ],
)
def test_bad_templates_are_named(templates, says):
    with pytest.raises(InputError, match=says):
        Gallery(templates)
