from dataclasses import replace

import cv2
import numpy as np
import pytest

from kinopsis.core.synthetic.film import Film
from kinopsis.core.synthetic.scene import Scene, look_at, pinhole, pixel_rays


@pytest.mark.parametrize("position", [(0, 0, 0), (0.7, -0.3, 0.5)])
def test_the_ball_is_drawn_in_its_box(position):
    camera, pose = pinhole(320, 240), look_at(position, (0, 0, 6))
    scene, rays = Scene(ball=lambda time: (0.6, 0.2, 3.0)), pixel_rays(camera)
    changed = scene.render(rays, pose) != replace(scene, ball=None).render(rays, pose)
    drawn = cv2.boundingRect(changed.any(axis=2).astype(np.uint8))
    assert drawn == pytest.approx(scene.ball_box(camera, pose, 0.0), abs=1.01)


def test_a_step_sideways_shifts_the_far_wall_by_its_parallax():
    camera, scene = pinhole(320, 240), Scene(blocks=())
    step = 5 * scene.room[1][2] / camera.fx
    left, right = (
        scene.render(pixel_rays(camera), look_at((x, 0, 0), (x, 0, 1))).astype(int)
        for x in (0, step)
    )
    assert left[80:160, 105:205].std() > 15
    assert np.abs(left[80:160, 105:205] - right[80:160, 100:200]).max() <= 1


def test_the_screen_region_shows_only_the_screen():
    film = Film(160, 120)
    x, y, w, h = film.screen_region
    for time in np.linspace(0, 18, 40):
        blue, _, red = film.image(time)[y : y + h, x : x + w].astype(int).transpose(2, 0, 1)
        low, high = {"waves": (100, 120), "flames": (-150, -105), "smoke": (-7, -3)}[
            film.kind(time)
        ]
        assert low <= (blue - red).min() <= (blue - red).max() <= high
