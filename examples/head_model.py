"""Reconstruct a turning head by sequential importance sampling, and draw it from new sides."""

import cv2
import numpy as np
from scipy.interpolate import griddata

from kinopsis.core import Camera
from kinopsis.core.features.tracker import FeatureTracker
from kinopsis.core.geometry.rigid import rigid, rotation_matrix
from kinopsis.core.sfm.sis import MotionPosterior
from kinopsis.core.synthetic.head import Head

camera, head = Camera(320, 320, 480, 480, 159.5, 159.5), Head(seed=1)
features, posterior = FeatureTracker(), MotionPosterior()
for frame in range(14):
    image, turn = np.zeros((320, 320, 3), np.uint8), frame * np.array([0.008, 0.025, 0])
    depth = head.draw(image, camera, rigid(rotation_matrix(turn), np.array([0, 0, 0.45])))
    corners = features.update(image, frame / 30)
    if frame == 0:
        first, photo, truth = corners, image, depth
        continue
    _, then, now = np.intersect1d(first.ids, corners.ids, return_indices=True)
    tracks = camera.undistort(first.pixels[then]), camera.undistort(corners.pixels[now])
    posterior.update(*tracks, sigma=0.3 / camera.fx)

nearness, sigmas = posterior.inverse_depths(*tracks)
inner = cv2.erode(photo.max(axis=2), np.ones((19, 19))) > 0  # corners on the outline slide
sure = (sigmas < 2 * np.median(sigmas)) & inner[*first.pixels[then].astype(int).T[::-1]]
pixels, depths = first.pixels[then][sure], 1 / nearness[sure]
true = truth[*np.rint(pixels.T[::-1]).astype(int)]
depths *= np.median(true / depths)  # one camera cannot tell the scale
print(f"{len(depths)} points; median depth error {1000 * np.median(abs(depths - true)):.1f} mm")

grid = np.mgrid[:320:0.5, :320:0.5][::-1].reshape(2, -1).T
surface = np.insert(camera.undistort(grid), 2, 1, axis=1) * griddata(pixels, depths, grid)[:, None]
seen = np.isfinite(surface[:, 2])
surface, colours = surface[seen] - (0, 0, 0.4), photo[*grid[seen].astype(int).T[::-1]]
views = [photo]
for yaw in -0.7, 0.7:
    turned = surface @ rotation_matrix(np.array([0, yaw, 0])).T + (0, 0, 0.4)
    order = np.argsort(-turned[:, 2])  # the nearest are painted last
    views.append(np.zeros_like(photo))
    views[-1][*camera.project(turned[order]).astype(int).clip(0, 319).T[::-1]] = colours[order]
cv2.imwrite("head_model.png", cv2.morphologyEx(np.hstack(views), cv2.MORPH_CLOSE, np.ones((2, 3))))
