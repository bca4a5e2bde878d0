"""Train on joint positions, then label a new walker frame by frame, with their cadence."""

import numpy as np

from kinopsis.core.recognition.clips import Clip
from kinopsis.core.recognition.live import SkeletonLabeller
from kinopsis.core.recognition.training import train
from kinopsis.core.synthetic.walker import GAITS, JOINTS, Walker

times = np.arange(120) / 30
clips = [
    Clip.of_joints(times, Walker(gait, person).joints(times), JOINTS, gait, group=str(person))
    for gait in GAITS
    for person in range(4)
]
model, score = train(clips, "joints")
print(score.report())

walker, labeller = Walker("limp", seed=9), SkeletonLabeller(model)
for time, positions in zip(times, walker.joints(times), strict=True):
    label = labeller.update_joints(JOINTS, {0: positions}, time)[0]
print(f"A new walker: {label.label} ({label.confidence:.2f})")
print(f"{label.cadence:.0f} steps a minute (truly {walker.cadence:.0f})")
