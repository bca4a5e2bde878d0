"""Spreading the error of a loop over the keyframes.

Every edge of the keyframe graph holds already, and only the new one does not. So each keyframe's
share of the rotation and scale is the graph's harmonic function that is 0 at the old end and 1 at
the new. The positions are then the least-squares fit to the edges, turned and scaled.
"""

import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.geometry.rigid import rigid, rotation_matrix, rotation_vector
from kinopsis.core.sfm.atlas import Atlas

_MAX_DRIFT = 0.35  # of the way travelled; more means a place that only looks the same
_MAX_TURN = 0.6  # radians


def plausible(atlas: Atlas, old: int, new: int, pose: Doubles) -> bool:
    """Could drift since keyframe `old` have taken keyframe `new` so far from `pose`?"""
    keyframes = atlas.keyframes(atlas.maps[new])
    since = keyframes[atlas.serials[keyframes] >= atlas.serials[old]]
    way = np.linalg.norm(np.diff(atlas.poses[since, :3, 3], axis=0), axis=1).sum()
    gap = np.linalg.norm(pose[:3, 3] - atlas.poses[new, :3, 3])
    turn = np.linalg.norm(rotation_vector(pose[:3, :3] @ atlas.poses[new, :3, :3].T))
    return bool(gap < _MAX_DRIFT * way and turn < _MAX_TURN)


def close_loop(atlas: Atlas, old: int, new: int, pose: Doubles, gain: float) -> None:
    """Bend the map so that keyframe `new` gets this pose, and its surroundings grow by `gain`."""
    keyframes = atlas.keyframes(atlas.maps[new])
    count, poses = len(keyframes), atlas.poses[keyframes]
    places = np.full(len(atlas.serials) + 1, -1)
    places[keyframes] = order = np.arange(count)
    # A weak edge to the keyframe before keeps the graph in one piece.
    heads = np.column_stack([places[atlas.neighbours[keyframes]], order - 1]).ravel()
    tails, weights = order.repeat(3), np.tile([1, 1, 1e-4], count)
    heads, tails, weights = heads[heads >= 0], tails[heads >= 0], weights[heads >= 0]
    laplacian = np.zeros((count, count))
    np.subtract.at(
        laplacian, (np.append(heads, tails), np.append(tails, heads)), np.tile(weights, 2)
    )
    laplacian[order, order] -= laplacian.sum(1)
    ends = np.union1d(places[[old, new]], np.flatnonzero(atlas.serials[keyframes] <= atlas.loaded))
    laplacian[ends] = 0
    laplacian[ends, ends] = 1

    shares = np.linalg.solve(laplacian, order == places[new])
    turns = rotation_matrix(
        shares[:, None] * rotation_vector(pose[:3, :3] @ atlas.poses[new, :3, :3].T)
    )
    similarities = turns * (gain**shares)[:, None, None]
    edges = (
        (similarities[heads] + similarities[tails]) @ (poses[heads] - poses[tails])[:, :3, 3:] / 2
    )
    pulls = np.zeros((count, 3))
    np.add.at(pulls, heads, weights[:, None] * edges[..., 0])
    np.subtract.at(pulls, tails, weights[:, None] * edges[..., 0])
    pulls[ends] = poses[ends, :3, 3]
    pulls[places[new]] = pose[:3, 3]
    atlas.move(
        keyframes,
        rigid(turns @ poses[:, :3, :3], np.linalg.solve(laplacian, pulls).astype(float)),
        gain**shares,
    )


def carry(atlas: Atlas, keyframes: Ints, pivot: Doubles, pose: Doubles, gain: float) -> None:
    """Move keyframes as one, taking the pose `pivot` to `pose`, and grow them by `gain`."""
    relative = np.linalg.inv(pivot) @ atlas.poses[keyframes]
    relative[:, :3, 3] *= gain
    atlas.move(keyframes, pose @ relative, np.full(len(keyframes), gain))
