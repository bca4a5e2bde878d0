from dataclasses import replace
from typing import get_args

import cv2
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.dynamics import methods as dynamics
from kinopsis.core.recognition.clips import Clip, classify
from kinopsis.core.recognition.model import Recogniser, fitting
from kinopsis.core.recognition.recipe import Fit, Method
from kinopsis.core.recognition.training import Score, train
from kinopsis.core.synthetic.walker import GAITS, JOINTS, Walker
from support import recognition as made
from support.recognition import KINDS, RATE, TIMES, texture


def answer(model, clip):
    return classify(Recogniser(model), clip).label


@pytest.mark.parametrize("rate", [25, 60, 30, 12.5, 8])
def test_a_model_serves_other_frame_rates(rate):
    for kind in KINDS:
        clip = Clip.of_images(texture(kind, 7, round(1.2 * rate) + 2, rate), rate)
        assert answer(made.texture_model(), clip) == kind


def test_a_model_serves_a_finer_camera():
    for kind in KINDS:
        large = [
            cv2.resize(image, (500, 500), interpolation=cv2.INTER_CUBIC)
            for image in texture(kind, 7)
        ]
        assert answer(made.texture_model(), Clip.of_images(large, RATE)) == kind


def test_a_texture_of_no_class_is_unknown():
    model = made.texture_model(("smoke", "waves"))
    assert answer(model, Clip.of_images(texture("flames"), RATE)) == "unknown"


def test_one_clip_a_class_is_enough_and_its_score_carries_a_warning():
    model, score = train(made.texture_clips(seeds=[0]), "texture")
    assert (score.accuracy, len(score.truths), score.lone_classes) == (1, 6, KINDS)
    assert "flatters" in score.report()
    assert [answer(model, clip) for clip in made.texture_clips(seeds=[7])] == list(KINDS)


def test_no_group_is_on_both_sides_of_the_score():
    # Each group is one texture, repeated, and the labels have nothing to do with the textures.
    labels = {"flames": "ab", "waves": "ba"}
    clips = [
        Clip.of_images(texture(kind, seed), RATE, labels[kind][seed], f"{kind}{seed}")
        for kind in labels
        for seed in (0, 0, 1, 1)
    ]
    assert train(clips, "texture")[1].accuracy == 0


def test_calibration_error():
    score = Score(
        ("a", "b"), np.zeros(4, int), np.array([0, 0, 1, 2]), np.array([1, 0.9, 0.6, 0.6])
    )
    assert score.calibration_error == pytest.approx((0.1 + 1.2) / 4)
    assert score.confusion.tolist() == [[2, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("images", "cause"),
    [(texture("smoke")[:5], "too short"), (texture("smoke")[:1] * 30, "constant")],
)
def test_useless_clips_are_named(images, cause):
    clip = Clip.of_images(images, RATE, "smoke", name="bad.mp4")
    with pytest.raises(InputError, match=rf"bad\.mp4: .*{cause}"):
        train([clip, *made.texture_clips()], "texture")
    with pytest.raises(InputError, match=rf"bad\.mp4: .*{cause}"):
        answer(made.texture_model(), clip)


def test_one_class_and_a_class_called_unknown_are_refused():
    clips = made.texture_clips(["smoke"])
    with pytest.raises(InputError, match="two classes"):
        train(clips, "texture")
    with pytest.raises(InputError, match="Unknown"):
        train([*clips, replace(clips[0], label="Unknown")], "texture")


@pytest.mark.parametrize("fit", get_args(Fit))
def test_every_fit_with_every_distance_tells_gaits_apart(fit):
    clips = [made.joint_clip(gait, seed) for gait in ("walk", "march") for seed in range(3)]
    model, score = train(clips, "joints", "martin", fit)
    assert score.accuracy > 0.8
    examples = [each.examples for each in model.classifiers]
    for method in get_args(Method)[1:]:
        *_, other = fitting(replace(model.recipe, method=method), model.names, examples)
        assert answer(other, made.joint_clip("march", 7)) == "march", method


def test_the_fits_on_offer_are_those_of_the_dynamics_package():
    assert get_args(Fit) == get_args(dynamics.Method)


def test_joints_in_other_units_axes_and_order_with_gaps():
    random = np.random.default_rng(0)
    times = np.sort(np.r_[0, 0, random.uniform(0, 3, 90)])
    turn = 1000 * cv2.Rodrigues(np.array([1.5, 0.4, 2.0]))[0]
    names = [name.replace("left_", "L ").title() for name in JOINTS[::-1]]
    for gait in GAITS:
        positions = Walker(gait, 7).joints(times)[:, ::-1] @ turn
        positions[random.random(positions.shape[:2]) < 0.03] = np.nan
        assert answer(made.joints_model(), Clip.of_joints(times, positions, names)) == gait
    with pytest.raises(InputError, match=r"lacks joints .*head"):
        answer(made.joints_model(), Clip.of_joints(times, positions[:, :-1], names[:-1]))


@pytest.mark.parametrize("copies", [1, 5])
def test_any_number_of_joints_in_a_plane_walking_either_way(copies):
    def clip(gait, seed, speed):
        positions = np.tile(Walker(gait, seed, speed).joints(TIMES)[..., ::2], (copies, 1))
        names = [f"p{n}" for n in range(positions.shape[1])]
        return Clip.of_joints(TIMES, positions, names, gait, str(seed))

    model, _ = train([clip(gait, seed, 1) for gait in GAITS for seed in range(3)], "joints")
    assert [answer(model, clip(gait, 7, -1)) for gait in GAITS] == list(GAITS)


@pytest.mark.parametrize("speed", [1.2, -1.0, 0.0])
def test_gait_from_video_does_not_depend_on_travel(speed):
    for gait in ("walk", "march"):
        assert answer(made.gait_model(), made.walker_clip(gait, 7, speed)) == gait
