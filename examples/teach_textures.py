"""Teach three dynamic textures from nothing, then label and segment a scene that shows them all."""

import numpy as np

from kinopsis.core.recognition.live import TextureLabeller
from kinopsis.core.synthetic.patterns import Pattern

RATE, KINDS = 25, ("waves", "flames", "smoke")
taught, unseen = ({kind: Pattern(kind, seed) for kind in KINDS} for seed in (0, 1))

learner = TextureLabeller()
frame = 0
for kind in KINDS:
    learner.teach(kind, seconds=2)
    while learner.teaching:
        learner.update(taught[kind].picture(frame / RATE).astype(np.uint8), frame / RATE)
        frame += 1

labeller = TextureLabeller(learner.model, grid=(3, 1), segment=True)
for frame in range(RATE + 5):
    scene = np.hstack([unseen[kind].picture(frame / RATE) for kind in KINDS]).astype(np.uint8)
    labels = labeller.update(scene, frame / RATE)

for label in labels:
    print(f"{label.target}: {label.label} ({label.confidence:.2f})")
for row in labeller.segmentation.patches:
    print("".join(labeller.segmentation.names[index][0] for index in row))
