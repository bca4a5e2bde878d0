"""Train on two walks, then find, follow and label somebody else, who is on a treadmill."""

import numpy as np

from kinopsis.core import MultiTracker
from kinopsis.core.recognition.clips import Clip
from kinopsis.core.recognition.live import GaitLabeller
from kinopsis.core.recognition.people import People
from kinopsis.core.recognition.training import train
from kinopsis.core.synthetic.walker import Walker

RATE = 25
times = np.arange(60) / RATE
clips = [Clip.of_images(Walker(gait).video(times), RATE, gait) for gait in ("walk", "march")]
model, _ = train(clips, "gait")

walker = Walker("march", seed=7, speed=0)
tracker, people, labeller = MultiTracker(auto=True), People(), GaitLabeller(model)
for time, image in zip(times, walker.video(times), strict=True):
    silhouettes = people.update(image, time, tracker.update(image, time))
    labels = labeller.update(silhouettes, time)
for track, label in labels.items():
    print(f"track {track}: {label.label} ({label.confidence:.2f})")
    if label.cadence:
        print(f"{label.cadence:.0f} steps a minute (truly {walker.cadence:.0f})")
