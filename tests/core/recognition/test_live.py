import cv2
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.recognition.live import SkeletonLabeller, TextureLabeller
from kinopsis.core.synthetic.walker import JOINTS, Walker
from support import recognition as made
from support.recognition import KINDS, RATE, TIMES, texture


def scene(count=36):
    """The three textures side by side."""
    return [np.hstack(row) for row in zip(*(texture(k, 7, count) for k in KINDS), strict=True)]


class Player:
    def __init__(self, labeller, rate=RATE):
        self.labeller, self.rate, self.frame = labeller, rate, 0

    def play(self, images):
        for image in images:
            labels = self.labeller.update(image, self.frame / self.rate)
            self.frame += 1
        return {label.target: label.label for label in labels}


def test_regions_grid_and_segmentation():
    labeller = TextureLabeller(made.texture_model(), [(130, -5, 100, 60)], (3, 1), segment=True)
    found = Player(labeller).play(scene())
    assert found == {"region1": "waves"} | {f"row1_column{n + 1}": k for n, k in enumerate(KINDS)}
    truth = np.repeat(range(3), 4)
    assert np.mean(labeller.segmentation.patches == truth) > 0.9


def test_the_label_follows_the_scene_and_starts_as_unknown():
    player = Player(TextureLabeller(made.texture_model()))
    assert player.play(texture("smoke", 7)[:3]) == {"frame": "unknown"}
    assert player.play(texture("smoke", 7)[3:]) == {"frame": "smoke"}
    assert player.play(texture("waves", 7)) == {"frame": "waves"}
    assert player.play([np.zeros((64, 64, 3), np.uint8)] * 45) == {"frame": "unknown"}


def test_a_slower_stream_gets_the_model_for_its_rate():
    for kind in KINDS:
        player = Player(TextureLabeller(made.texture_model()), RATE / 3)
        assert player.play(texture(kind, 7)[::3]) == {"frame": kind}


def test_teaching_from_nothing_in_regions():
    labeller = TextureLabeller(segment=True)
    player, images = Player(labeller), scene(120)
    for place, kind in enumerate(KINDS):
        labeller.teach(kind, (64 * place, 0, 64, 64), seconds=1.0)
        with pytest.raises(InputError, match="still being taught"):
            labeller.teach("more")
        found = player.play(images[40 * place : 40 * place + 40])
    assert [found[f"region{n}"] for n in (1, 2, 3)] == list(KINDS)
    assert np.mean(labeller.segmentation.patches == np.repeat(range(3), 4)) > 0.9


def test_what_a_fine_camera_taught_is_known_through_a_coarse_one():
    def filmed(seed, side):
        return [cv2.resize(image, (side, side)) for image in texture("waves", seed)]

    labeller = TextureLabeller()
    labeller.teach("waves", seconds=1.0)
    Player(labeller).play(filmed(0, 600))
    labeller.finish()
    assert Player(TextureLabeller(labeller.model)).play(filmed(7, 150)) == {"frame": "waves"}


def test_teaching_adds_to_a_trained_model():
    labeller = TextureLabeller(made.texture_model(("smoke", "waves")))
    player = Player(labeller)
    assert player.play(texture("flames", 7)) == {"frame": "unknown"}
    labeller.teach("flames", seconds=1.0)
    player.play(texture("flames"))
    assert [player.play(texture(kind, 7))["frame"] for kind in KINDS] == list(KINDS)


def test_a_still_picture_teaches_nothing_and_loses_nothing():
    labeller = TextureLabeller(made.texture_model())
    labeller.teach("wall", seconds=1.0)
    Player(labeller).play(texture("smoke")[:1] * 30)
    assert "constant" in labeller.outcomes[0].problem
    assert labeller.model is made.texture_model()


def test_a_lesson_that_the_stream_cuts_short_still_counts():
    labeller = TextureLabeller()
    labeller.teach("smoke", seconds=60)
    Player(labeller).play(texture("smoke"))
    labeller.finish()
    assert labeller.model.names == ("smoke",)


@pytest.mark.parametrize(
    "lesson", [("unknown",), ("",), ("a\nb",), ("a", (60, 0, 30, 30)), ("a", None, -1.0)]
)
def test_bad_lessons_are_refused(lesson):
    labeller = TextureLabeller()
    labeller.fit_to((64, 64))
    with pytest.raises(InputError):
        labeller.teach(*lesson)
    assert labeller.teaching is None


def test_each_skeleton_gets_its_label_and_cadence_and_can_teach():
    labeller = SkeletonLabeller(made.joints_model(("walk", "limp")))
    walkers = {3: Walker("limp", 7), 5: Walker("march", 8)}

    def play(times):
        for time in times:
            people = {n: walker.joints(np.array([time]))[0] for n, walker in walkers.items()}
            found = labeller.update_joints(JOINTS, people, time)
        return found

    found = play(TIMES)
    assert (found[3].label, found[5].label) == ("limp", "unknown")
    for number, walker in walkers.items():
        assert found[number].cadence == pytest.approx(walker.cadence, rel=0.03)
        assert found[number].periodicity > 0.9
    for nobody in (None, 4):
        with pytest.raises(InputError, match=r"\[3, 5\]"):
            labeller.teach("march", nobody)
    labeller.teach("march", person=5, seconds=2.5)
    found = play(TIMES + 3)
    assert (found[3].label, found[5].label) == ("limp", "march")
