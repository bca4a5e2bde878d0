"""Rotations and 4x4 poses. Every function also takes stacks of them."""

import numpy as np

from kinopsis.core.arrays import Doubles

_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)


def cross_matrix(vector: Doubles) -> Doubles:
    """The matrix that takes x to vector x x."""
    return (vector @ _GENERATORS).reshape(*vector.shape, 3)


def rotation_matrix(vector: Doubles) -> Doubles:
    """The rotation about a vector by its length in radians."""
    cross = cross_matrix(vector)
    angle = np.sqrt((vector * vector).sum(-1) + 1e-30)[..., None, None]
    half = np.sin(angle / 2) / angle
    return np.asarray(np.eye(3) + np.sin(angle) / angle * cross + 2 * half * half * cross @ cross)


def quaternion(rotation: Doubles) -> Doubles:
    """x y z w, with w >= 0."""
    flat = rotation.reshape(-1, 3, 3)
    trace = np.trace(flat, axis1=1, axis2=2)
    outer = np.empty((len(flat), 4, 4))  # 4 q q', whose largest row gives q best
    outer[:, :3, :3] = flat + flat.transpose(0, 2, 1) + (1 - trace)[:, None, None] * np.eye(3)
    outer[:, 3, :3] = outer[:, :3, 3] = flat.reshape(-1, 9) @ _GENERATORS.T
    outer[:, 3, 3] = 1 + trace
    rows = outer[np.arange(len(flat)), outer.diagonal(axis1=1, axis2=2).argmax(1)]
    rows /= np.copysign(np.sqrt((rows * rows).sum(1)), rows[:, 3])[:, None]
    return np.asarray(rows.reshape(*rotation.shape[:-2], 4))


def rotation_vector(rotation: Doubles) -> Doubles:
    q = quaternion(rotation)
    sine = np.sqrt((q[..., :3] ** 2).sum(-1, keepdims=True) + 1e-30)
    return np.asarray(q[..., :3] * (2 * np.arctan2(sine, q[..., 3:]) / sine))


def rigid(rotation: Doubles, translation: Doubles) -> Doubles:
    pose = np.zeros((*rotation.shape[:-2], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, translation, 1
    return pose


def inverse(pose: Doubles) -> Doubles:
    back = pose[..., :3, :3].swapaxes(-1, -2)
    return rigid(back, -(back @ pose[..., :3, 3:])[..., 0])


def orthonormal(pose: Doubles) -> Doubles:
    """Remove the rounding errors that a long product of poses gathers."""
    rotation = pose[..., :3, :3]
    return rigid(
        1.5 * rotation - 0.5 * rotation @ rotation.swapaxes(-1, -2) @ rotation, pose[..., :3, 3]
    )


def pose_row(pose: Doubles) -> Doubles:
    """tx ty tz qx qy qz qw."""
    return np.concatenate([pose[..., :3, 3], quaternion(pose[..., :3, :3])], axis=-1)


def pose_matrix(row: Doubles) -> Doubles:
    """The inverse of `pose_row`."""
    q = row[..., 3:] / np.linalg.norm(row[..., 3:], axis=-1, keepdims=True)
    cross = cross_matrix(q[..., :3])
    return rigid(np.eye(3) + 2 * (q[..., 3:, None] * cross + cross @ cross), row[..., :3])
