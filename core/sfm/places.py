"""Finding the camera among old points: near where they are expected, or anywhere in the atlas."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.geometry.rigid import inverse, rigid, rotation_matrix
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.matching import match, match_near
from kinopsis.core.sfm.optics import Optics, View
from kinopsis.core.sfm.pose import fit_pose

_MIN_MATCHES = 10
_MIN_INLIERS = 30
_SURE_INLIERS, _SURE_TILES = 90, 8  # of twelve tiles
_RADIUS = 0.015  # of the search around a projected point, as a share of the image's size
_KEYFRAMES = 8


@dataclass(frozen=True)
class Place:
    keyframe: int
    pose: Doubles
    corners: Ints
    points: Ints  # one for each of `corners`
    sure: bool  # so much of the view agrees that it is no mere repeat of a pattern


def rematch(
    atlas: Atlas, optics: Optics, view: View, pose: Doubles, keyframes: Ints, skipped: Ints
) -> tuple[Ints, Ints]:
    """Corners and the points of these keyframes that they show, apart from `skipped` points."""
    keyframes = keyframes[np.argsort(atlas.view_distances(keyframes, pose))[:_KEYFRAMES]]
    points, first = np.unique(atlas.links[keyframes], return_index=True)
    wanted = (points >= 0) & ~np.isin(points, skipped)
    points, (places, corners) = points[wanted], np.divmod(first[wanted], atlas.links.shape[1])
    expected = optics.camera.project(atlas.lines_of_sight(points, pose))
    radius = _RADIUS * math.sqrt(math.prod(optics.camera.size))
    pixels = view.sightings[:, :2].astype(float)
    rows, found = match_near(
        atlas.descriptors[keyframes[places], corners], expected, view.descriptors, pixels, radius
    )
    return found, points[rows]


def locate(atlas: Atlas, optics: Optics, view: View, keyframe: int) -> Place | None:
    """The pose of a view that looks like a keyframe, if their geometry agrees too."""
    linked = np.flatnonzero(atlas.links[keyframe] >= 0)
    rows, corners = match(atlas.descriptors[keyframe, linked], view.descriptors)
    points = atlas.links[keyframe, linked[rows]]
    pose = resect(atlas, optics, points, optics.rays(view.sightings[corners]), keyframe)
    if pose is None:
        return None
    around = np.flatnonzero(atlas.shared(atlas.links[keyframe]) >= _MIN_MATCHES)
    loose = optics.loosened(view.sightings)
    for _ in range(2):
        corners, points = rematch(atlas, optics, view, pose, around, around[:0])
        hold = atlas.has_depth(points).sum() < _MIN_MATCHES
        pose = rigid(pose[:3, :3], atlas.poses[keyframe, :3, 3]) if hold else pose
        fit = fit_pose(optics, atlas, points, loose[corners], pose, bool(hold))
        pose = fit.pose
    good = fit.errors < 6
    if good.sum() < max(_MIN_INLIERS, 0.5 * len(good)):
        return None
    tiles = (view.sightings[corners[good], :2] * (4, 3) // optics.camera.size) @ (1, 4)
    covered = np.count_nonzero(np.unique(tiles, return_counts=True)[1] >= 2)
    sure = bool(good.sum() >= _SURE_INLIERS or covered >= _SURE_TILES)
    return Place(keyframe, pose, corners[good], points[good], sure)


def resect(
    atlas: Atlas, optics: Optics, points: Ints, rays: Doubles, keyframe: int
) -> Doubles | None:
    """A rough pose from matches of which most may be wrong, by RANSAC."""
    usable = (rays[:, 2] > 0.2) & (atlas.points[points, 6] > 0.02 * atlas.nearness[keyframe])
    if usable.sum() < _MIN_MATCHES:
        return None
    centre, nearness = atlas.poses[keyframe, :3, 3], atlas.nearness[keyframe]
    found, turn, shift, inliers = cv2.solvePnPRansac(
        (atlas.positions(points[usable]) - centre) * nearness,
        rays[usable, :2] / rays[usable, 2:],
        np.eye(3),
        np.zeros(5),
        iterationsCount=100,
        reprojectionError=0.01 * optics.camera.width / optics.camera.fx,
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not found or len(inliers) < _MIN_MATCHES or not np.isfinite([turn, shift]).all():
        return None
    pose = inverse(rigid(rotation_matrix(np.ravel(turn).astype(float)), np.ravel(shift) / nearness))
    pose[:3, 3] += centre
    return pose
