"""Follow a box in one process. The camera is covered for a while, and the tracker says so."""

from kinopsis.core import Tracker
from kinopsis.core.synthetic.film import RATE, Film
from kinopsis.core.tracking.boxes import iou

film = Film(320, 240)  # with a video of your own: `for frame in open_source("clip.mp4")`
tracker = Tracker(film.image(0), film.ball_box(0))
for frame in range(1, 61):
    time = frame / RATE
    image = film.image(time)
    if 25 <= frame < 40:
        image[:] = 20
    track = tracker.update(image, time)
    if frame % 10 == 0:
        box = ",".join(f"{number:.0f}" for number in track.box)
        spread = track.covariance.trace() ** 0.5
        overlap = iou(track.box, film.ball_box(time))
        print(f"{time:.2f} s {track.state:8} {box:14} +-{spread:5.1f} px, IoU {overlap:.2f}")
