"""Learn how a leaf swings, then hold its outline in clutter where a Kalman filter loses it."""

import cv2
import numpy as np

from kinopsis.core.synthetic.clutter import RATE, LeafFilm
from kinopsis.core.tracking.condensation import KalmanOutlineTracker, OutlineTracker
from kinopsis.core.tracking.outline import learn_dynamics
from kinopsis.core.tracking.reporting import bounds

FRAMES = 120


def follow(kind, film, dynamics=None):
    first = film.outlines[0]
    tracker = kind(film.image(0), bounds(first), outline=first, dynamics=dynamics)
    for frame in range(1, FRAMES):
        tracker.update(film.image(frame), frame / RATE)
        yield tracker, film.outlines[frame]


alone = LeafFilm(FRAMES, seed=50, clutter=0)
dynamics = learn_dynamics([each.shape for each, _ in follow(OutlineTracker, alone)], 1 / RATE)

heap = LeafFilm(FRAMES, seed=1)
picture = heap.image(FRAMES - 1)
for kind, colour in (OutlineTracker, (255, 255, 255)), (KalmanOutlineTracker, (0, 0, 255)):
    steps = [(each.track.outline, truth) for each, truth in follow(kind, heap, dynamics)]
    held = np.mean([np.hypot(*(got.mean(0) - truth.mean(0))) < 8 for got, truth in steps])
    print(f"{kind.__name__} holds the leaf in {held:.0%} of the frames")
    cv2.polylines(picture, [steps[-1][0].astype(np.int32)], True, colour)
cv2.imwrite("condensation.png", picture)
