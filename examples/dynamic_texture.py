"""Learn three seconds of ripples, and write ten seconds of new ones."""

from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from kinopsis.core.texture.dynamic import fit_dynamic_texture
from kinopsis.stream.synthesis import write_film

waves = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((280, 128)), (0, 0), 3)
water = ((1 + 0.2 * waves / waves.std())[..., None] * [160, 120, 60]).clip(0, 255).astype(np.uint8)
clip = [water[2 * step : 2 * step + 96] for step in range(90)]

texture = fit_dynamic_texture(clip)  # or "subspace", "factor", "periodic", "non-gaussian"
write_film(Path("ripples.mp4"), texture.frames(seed=0), rate=30, seconds=10, overwrite=True)

late = list(islice(texture.frames(), 1000, 1300))
print(f"{texture.system.order} states, largest pole {np.abs(texture.system.poles).max():.3f}")
print(f"Contrast {np.std(clip, axis=0).mean():.1f}, and {np.std(late, axis=0).mean():.1f} later")
print("Wrote ripples.mp4")
