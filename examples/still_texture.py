"""Fit a reciprocal process and a four-neighbour field to a picture, and make tiles of each."""

import cv2
import numpy as np

from kinopsis.core.texture.reciprocal import fit_reciprocal
from kinopsis.core.texture.still import fit_still_texture

noise = np.random.default_rng(0).standard_normal((256, 256))
grain = cv2.GaussianBlur(noise, (0, 0), sigmaX=0.7, sigmaY=3)
wood = (np.exp(grain / grain.std() / 4)[..., None] * [50, 90, 130]).clip(0, 255).astype(np.uint8)

for method in "reciprocal", "field":
    tile = fit_still_texture(wood, method, logarithm=True).synthesize(height=150)
    cv2.imwrite(f"{method}.png", np.tile(tile, (2, 2, 1)))
    print(f"Wrote {method}.png: four copies of one tile")

# The model of the rows, by itself. Here the third component is the first one, delayed.
rows = np.column_stack([grain[:, 0], noise[:, 99], np.roll(grain[:, 0], 1)])
rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
process = fit_reciprocal(rows, lags=None)
print(f"Rank {len(process.indices)} of 3, with {process.indices} lags")
print(f"The model's lags are within {process.misfit():.0e} of the sample's")

# With full rank, a sample is the process z itself, and e is its conjugate process.
process = fit_reciprocal(rows[:, :2], lags=[2, 1])
z = process.sample(50_000)
print(f"Log-likelihood of a new sample: {process.log_likelihood(z) / len(z):.2f} a row")
print(f"E z e', which should be I: {(z.T @ process.conjugate(z) / len(z)).round(1).tolist()}")
