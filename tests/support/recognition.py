"""Synthetic textures and walkers, and models trained on them."""

from functools import cache

import numpy as np

from kinopsis.core.recognition.clips import Clip
from kinopsis.core.recognition.training import train
from kinopsis.core.synthetic.patterns import Pattern
from kinopsis.core.synthetic.walker import GAITS, JOINTS, Walker

RATE = 25
KINDS = ("flames", "smoke", "waves")
TIMES = np.arange(75) / RATE


@cache
def texture(kind, seed=0, count=36, rate=RATE):
    pattern = Pattern(kind, seed)
    return [pattern.picture(n / rate)[:64, :64].astype(np.uint8) for n in range(count)]


def texture_clips(kinds=KINDS, seeds=(0, 1, 2)):
    return [Clip.of_images(texture(k, seed), RATE, k, str(seed)) for k in kinds for seed in seeds]


@cache
def texture_model(kinds=KINDS):
    return train(texture_clips(kinds), "texture")[0]


def joint_clip(gait, seed, times=TIMES):
    return Clip.of_joints(times, Walker(gait, seed).joints(times), JOINTS, gait, str(seed))


@cache
def joints_model(gaits=tuple(GAITS)):
    return train([joint_clip(gait, seed) for gait in gaits for seed in range(3)], "joints")[0]


def walker_clip(gait, seed, speed=1.0):
    return Clip.of_images(Walker(gait, seed, speed).video(TIMES[:60]), RATE, gait, str(seed))


@cache
def gait_model():
    clips = [walker_clip(gait, seed) for gait in ("walk", "march") for seed in range(3)]
    return train(clips, "gait")[0]


def joint_rows(gait="walk", seed=0):
    """A header and rows of text, in milliseconds and millimetres."""
    header = ["t_ms", *(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz")]
    positions = Walker(gait, seed).joints(TIMES).reshape(len(TIMES), -1)
    table = (1000 * np.column_stack([TIMES, positions])).round().astype(int)
    return [header, *table.astype(str).tolist()]


def write_rows(path, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding="utf-8")
    return path
