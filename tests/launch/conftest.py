from types import SimpleNamespace

import cv2
import numpy as np
import pytest


def _greys(folder, count):
    for index in range(count):
        cv2.imwrite(str(folder / f"{index:05}.png"), np.full((24, 32), index % 251, np.uint8))
    return folder


@pytest.fixture(scope="session")
def short_clip(tmp_path_factory):
    """Frames whose every pixel is their number."""
    return _greys(tmp_path_factory.mktemp("short"), 200)


@pytest.fixture(scope="session")
def long_clip(tmp_path_factory):
    return _greys(tmp_path_factory.mktemp("long"), 5000)


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    """A small rendered film with its truth, a calibration file and a model of its textures."""
    from kinopsis.core.synthetic.film import RATE, Film
    from kinopsis.stream import VideoWriter
    from kinopsis.stream.training import train_clips

    folder, truth = tmp_path_factory.mktemp("film"), Film(320, 240)
    with VideoWriter(folder / "film.mp4", RATE, quality=16) as writer:
        for index in range(75):
            writer.write(truth.image(index / RATE))
    clips = {
        truth.kind(start): [[truth.image(start + n / RATE, truth.screen_region) for n in range(60)]]
        for start in (0, 3)
    }
    train_clips(clips, RATE, folder / "textures.model", 0.5)
    lens = truth.camera
    (folder / "camera.yaml").write_text(
        "image_width: 320\nimage_height: 240\ncamera_matrix:\n"
        f"  data: [{lens.fx}, 0, {lens.cx}, 0, {lens.fy}, {lens.cy}, 0, 0, 1]\n"
        "distortion_model: plumb_bob\ndistortion_coefficients:\n  data: [0, 0, 0, 0, 0]\n"
    )
    box, region = (",".join(map(str, each)) for each in (truth.ball_box(0), truth.screen_region))
    flags = ["--camera", folder / "camera.yaml", "--track", box]
    flags += ["--classify", folder / "textures.model", "--region", region]
    return SimpleNamespace(truth=truth, folder=folder, video=folder / "film.mp4", flags=flags)
