import signal

import cv2
import numpy as np
import pytest

from kinopsis.stream import open_source
from kinopsis.stream.joints import read_joints
from support.clips import write_clip
from support.processes import eventually, kinopsis, refusal, started


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8)
    picture = cv2.blur(noise, (3, 3))
    cv2.imwrite("still.png", picture)
    write_clip("clip.mp4", images=[np.roll(picture, step, axis=1) for step in range(40)])
    return tmp_path


def frames(path):
    with open_source(path) as source:
        return np.array([frame.image for frame in source]), source.rate


def test_a_clip_gives_a_longer_film(folder):
    kinopsis("synthesize", "clip.mp4", "--out", "new/film.mp4", "--seconds", 4)
    (film, rate), (clip, _) = frames("new/film.mp4"), frames("clip.mp4")
    assert film.shape == (100, 64, 96, 3) and rate == pytest.approx(25)
    assert film[50:].std(axis=0).mean() == pytest.approx(clip.std(axis=0).mean(), rel=0.25)


def test_a_picture_is_replaced_only_when_asked(folder):
    (folder / "new.png").write_text("mine")
    assert "--overwrite" in refusal("synthesize", "still.png", "--out", "new.png")
    assert (folder / "new.png").read_text() == "mine"
    options = ("--height", 100, "--width", 50, "--lags", 2, "--logarithm", "--overwrite")
    kinopsis("synthesize", "still.png", "--out", "new.png", *options)
    assert cv2.imread("new.png").shape == (100, 50, 3)


def test_a_walk_goes_on(folder):
    rows = (f"{40 * t};{t};0;{t + 30 * np.sin(t / 4):.0f};90" for t in range(99))
    (folder / "walk.csv").write_text("\n".join(["t_ms;hip_x;hip_y;foot_x;foot_y", *rows]))
    kinopsis("synthesize", "walk.csv", "--out", "long.csv", "--seconds", 400)
    table = read_joints(folder / "long.csv")
    assert table.names == ("hip", "foot") and table.times[-1] == pytest.approx(399.96)
    hip, foot = table.positions[-500:, :, 0].T
    assert np.ptp(foot - hip) == pytest.approx(60, rel=0.1)


def test_an_endless_film_is_finished_on_ctrl_c(folder):
    with started("synthesize", "clip.mp4", "--out", "film.mp4", "--seconds", "inf") as process:
        eventually(lambda: any(path.stat().st_size > 1000 for path in folder.glob(".*.partial")))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert len(frames("film.mp4")[0]) > 1 and not list(folder.glob(".*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("still.png --out a.mp4", "a.mp4: the input is a picture"),
        ("still.png --out still.png --overwrite", "it is the input"),
        ("clip.mp4 --out a.mp4 --lags 2", "--lags does not apply to a clip"),
        ("clip.mp4 --out a.mp4 --end 0.1", "clip.mp4: too short"),
        ("missing.mp4 --out a.mp4", "missing.mp4: there is no such file"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(folder, arguments, cause):
    assert cause in refusal("synthesize", *arguments.split())
    assert sorted(path.name for path in folder.iterdir()) == ["clip.mp4", "still.png"]
