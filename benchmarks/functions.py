"""Each public function on a small and a large input, to show what grows faster than its job.

    python benchmarks/functions.py [WORD]...      # only the rows whose names hold these words

A case takes a size, prepares its input, and returns the call to time. Trackers, odometry and the
classifier on footage have benchmarks of their own.
"""

import argparse
import itertools
import os
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from typing import get_args

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import cv2
import numpy as np
from runs import table

from kinopsis.core import MultiTracker, Odometry
from kinopsis.core.calibration.boards import Charuco, Chessboard
from kinopsis.core.calibration.calibrator import Calibrator
from kinopsis.core.dynamics.distances import chordal_distances, martin_distances
from kinopsis.core.dynamics.kernels import TraceKernel
from kinopsis.core.dynamics.methods import Method, fit_system
from kinopsis.core.dynamics.walks import fit_walk
from kinopsis.core.filtering.markov_field import label_field
from kinopsis.core.filtering.modes import mean_shift
from kinopsis.core.filtering.zakai import ZakaiFilter, kalman_bucy, solve_on_grid
from kinopsis.core.recognition.clips import Clip
from kinopsis.core.recognition.live import SkeletonLabeller, TextureLabeller
from kinopsis.core.recognition.systems import describe_system
from kinopsis.core.recognition.training import train
from kinopsis.core.sfm.bias import depths_from_flow, intersect_lines
from kinopsis.core.sfm.bootstrap import bootstrap_covariance
from kinopsis.core.sfm.flow import motion_from_flow
from kinopsis.core.sfm.sis import MotionPosterior
from kinopsis.core.synthetic.board import board_views
from kinopsis.core.synthetic.diffusions import DOUBLE_WELL, SPRING
from kinopsis.core.synthetic.flow import motion_field, point_cloud
from kinopsis.core.synthetic.patterns import Pattern
from kinopsis.core.synthetic.scene import Scene, look_at, pinhole, pixel_rays
from kinopsis.core.synthetic.systems import random_system
from kinopsis.core.synthetic.walker import GAITS, JOINTS, Walker
from kinopsis.core.texture.dynamic import fit_dynamic_texture
from kinopsis.core.texture.reciprocal import fit_reciprocal
from kinopsis.core.texture.still import fit_still_texture
from kinopsis.core.tracking.condensation import OutlineTracker
from kinopsis.core.tracking.gallery import Gallery
from kinopsis.core.tracking.outline import learn_dynamics
from kinopsis.core.tracking.shape import ShapeTracker
from kinopsis.stream import VideoWriter, load_map, open_source, save_map
from kinopsis.stream.joints import read_joints
from kinopsis.stream.models import load_model, save_model
from kinopsis.stream.synthesis import write_walk

SIZES = (320, 240), (3840, 2160)
DISTANCES = martin_distances, chordal_distances, TraceKernel().distances
CASES = {}
FOLDER = tempfile.TemporaryDirectory()
NAMES = (Path(FOLDER.name, str(number)) for number in itertools.count())


def case(name, unit, small, large, **variants):
    def register(make):
        for key, values in variants.items() or [(None, [None])]:
            for value in values:
                chosen = partial(make, **{key: value}) if key else make
                title = name.format(getattr(value, "__qualname__", value))
                CASES[title] = chosen, unit, small, large

    return register


def noise(*shape):
    return np.random.default_rng(7).standard_normal(shape)


def flames(count, size=None, kind="flames", seed=7):
    pattern = Pattern(kind, seed)
    for n in range(count):
        picture = pattern.picture(n / 30).astype(np.uint8)
        yield cv2.resize(picture, size) if size else picture


def grain(size):
    picture = cv2.GaussianBlur(noise(*size[::-1], 3).astype(np.float32), (0, 0), 2)
    return (128 + 250 * picture).clip(0, 255).astype(np.uint8)


def flow(count):
    cloud = point_cloud(count, np.random.default_rng(7))
    points, field = motion_field(cloud, (0.05, 0.01, 0.1), (0.01, -0.02, 0.005))
    return points, field + 5e-4 * noise(count, 2)


def walk(frames, size=(320, 240)):
    scene, rays = Scene(7), pixel_rays(pinhole(*size))
    poses = (look_at((n / 50 - 2, 0, -2), (n / 50 - 2, 0, 5)) for n in range(frames))
    return [scene.render(rays, pose) for pose in poses]


def follow(estimator, images):
    for n, image in enumerate(images):
        estimator.update(image, n / 30)
    return estimator


def gait_clips(count):
    times, gaits = np.arange(120) / 30, itertools.cycle(GAITS)
    return [
        Clip.of_joints(times, Walker(gait, n).joints(times), JOINTS, gait, str(n // 3))
        for n, gait in zip(range(count), gaits, strict=False)
    ]


@case("label_field, {}", "sites", (40, 30), (400, 300), method=("icm", "anneal"))
def _(size, method):
    return partial(label_field, noise(*size, 4), 0.7, method)


@case("mean_shift", "points", 1000, 100_000)
def _(count):
    return partial(mean_shift, noise(count, 4), np.full(count, 1 / count), 1.0)


@case("ZakaiFilter, 100 steps", "particles", 1000, 100_000)
def _(count):
    increments = SPRING.simulate((0.5, 0), 100, 0.005)[1]

    def call():
        particles = ZakaiFilter(SPRING, noise(count, 2))
        return [particles.step(each, each.duration) for each in increments]

    return call


@case("kalman_bucy", "steps", 100, 10_000)
def _(count):
    return partial(kalman_bucy, SPRING, (0, 0), np.eye(2), SPRING.simulate((1, 0), count, 0.005)[1])


@case("solve_on_grid", "steps", 100, 10_000)
def _(count):
    grid, increments = np.linspace(-3, 3, 121), DOUBLE_WELL.simulate(-1, count, 0.005)[1]
    return partial(solve_on_grid, DOUBLE_WELL, grid, np.exp(-(grid**2)), increments)


@case("{}", "points", 100, 10_000, function=(motion_from_flow, bootstrap_covariance))
def _(count, function):
    return partial(function, *flow(count))


@case("depths_from_flow", "points", 100, 100_000)
def _(count):
    return partial(depths_from_flow, *flow(count), (0.05, 0.01, 0.1), 1e-3, 1e-3)


@case("intersect_lines", "points", 100, 100_000)
def _(count):
    return partial(intersect_lines, *noise(2, count, 2), 0.1)


@case("MotionPosterior, update and depths", "points", 100, 10_000)
def _(count):
    (points, field), posterior = flow(count), MotionPosterior()
    return lambda: (
        posterior.update(points, points + field, 1e-3),
        posterior.inverse_depths(points, points + field),
    )


@case("learn_dynamics", "frames", 100, 10_000)
def _(count):
    return partial(learn_dynamics, noise(count, 6).cumsum(axis=0), 1 / 30)


@case("{}, start and 10 frames", "pixels", *SIZES, kind=(OutlineTracker, ShapeTracker))
def _(size, kind):
    image, box = grain(size), np.multiply((0.3, 0.3, 0.3, 0.4), 2 * size)
    return lambda: follow(kind(image, tuple(box)), [image] * 10)


@case("MultiTracker, start and 10 frames", "targets", 2, 20)
def _(count):
    image = grain((1280, 720))

    def call():
        tracker = MultiTracker()
        for n in range(count):
            tracker.add((40 + 240 * (n % 5), 40 + 170 * (n // 5), 90, 90))
        follow(tracker, [image] * 10)

    return call


@case("Gallery", "templates", 20, 2000)
def _(count):
    return partial(Gallery, {str(n): [grain((96, 128))] for n in range(count)})


@case("save_map, load_map and refined_map", "frames", 20, 200)
def _(count):
    sfm, path = follow(Odometry(pinhole(320, 240)), walk(count)).sfm, next(NAMES)
    return lambda: (save_map(path, sfm.atlas, True), load_map(path), sfm.refined_map())


@case("Calibrator.add, {}", "pixels", *SIZES, board=(Chessboard, Charuco))
def _(size, board):
    board = Charuco(7, 5) if board is Charuco else board()
    (image,) = board_views(board.picture(), pinhole(640, 360), 1, tilt=0.3, roam=0.1)
    return partial(Calibrator(board).add, cv2.resize(image, size))


@case("fit_system, {}", "samples", 200, 20_000, method=get_args(Method))
def _(count, method):
    return partial(fit_system, random_system(7, 6, 10).simulate(count), method, 6)


@case("a window of `train --fit {}`", "frames", 60, 600, fit=get_args(Method))
def _(count, fit):
    clip = np.array(list(flames(count, (24, 18))))[..., 1] + 2 * noise(count, 18, 24)
    return partial(describe_system, clip, fit)


@case("{}", "pairs", (10, 10), (100, 100), function=DISTANCES)
def _(size, function):
    return partial(function, [random_system(seed, 8, 100, 4, 0) for seed in range(size[0])])


@case("fit_walk", "rows", 300, 30_000)
def _(count):
    times = np.arange(count) / 30
    return partial(fit_walk, times, Walker().joints(times))


@case("fit_reciprocal", "rows", 200, 20_000)
def _(count):
    return partial(fit_reciprocal, random_system(7, 6, 10).simulate(count), None)


@case("fit_still_texture, {}", "pixels", *SIZES, method=("reciprocal", "field"))
def _(size, method):
    return partial(fit_still_texture, grain(size), method)


@case("StillTexture.synthesize, {}", "pixels", *SIZES, method=("reciprocal", "field"))
def _(size, method):
    return partial(fit_still_texture(grain((256, 256)), method).synthesize, *size[::-1])


@case("fit_dynamic_texture, 100 frames", "pixels", *SIZES)
def _(size):
    return lambda: fit_dynamic_texture(flames(100, size))


@case("DynamicTexture.frames, 96", "pixels", *SIZES)
def _(size):
    texture = fit_dynamic_texture(flames(100, size))
    return lambda: sum(1 for _ in itertools.islice(texture.frames(), 96))


@case("train, joints", "clips", 12, 1200)
def _(count):
    return partial(train, gait_clips(count), "joints")


@case("train, joints, {}", "clips", 12, 240, method=("martin", "binet-cauchy"))
def _(count, method):
    return partial(train, gait_clips(count), "joints", method)


@case("save_model and load_model", "clips", 12, 1200)
def _(count):
    model, path = train(gait_clips(count), "joints")[0], next(NAMES)
    return lambda: (save_model(model, path, True), load_model(path))


@case("SkeletonLabeller, 200 frames", "people", 1, 20)
def _(count):
    model, poses = train(gait_clips(12), "joints")[0], Walker().joints(np.arange(200) / 30)

    def call():
        labeller = SkeletonLabeller(model)
        for n, pose in enumerate(poses):
            labeller.update_joints(JOINTS, dict.fromkeys(range(count), pose), n / 30)

    return call


@case("TextureLabeller, 60 frames", "regions", 1, 20)
def _(count):
    clips = [Clip.of_images(list(flames(60, kind=k)), 30, k) for k in ("flames", "smoke")]
    model, images = train(clips, "texture")[0], list(flames(60, (640, 480)))
    regions = [(128 * (n % 5), 96 * (n // 5), 128, 96) for n in range(count)]
    return lambda: follow(TextureLabeller(model, regions), images)


@case("read_joints", "rows", 500, 50_000)
def _(count):
    path, poses = next(NAMES), Walker().joints(np.arange(count) / 30)
    write_walk(path, JOINTS, poses.reshape(count, -1), 30, True)
    return partial(read_joints, path)


@case("VideoWriter, 30 frames", "pixels", *SIZES)
def _(size):
    images = list(flames(30, size))

    def call():
        with VideoWriter(next(NAMES)) as writer:
            for image in images:
                writer.write(image)

    return call


@case("open_source, a folder's first frame", "images", 200, 20_000)
def _(count):
    (folder := next(NAMES)).mkdir()
    picture = cv2.imencode(".jpg", grain((32, 24)))[1].tobytes()
    for n in range(count):
        (folder / f"{n}.jpg").write_bytes(picture)
    return lambda: next(iter(open_source(folder)))


def seconds(call):
    """The least CPU time of as many calls as fit in a quarter of a second."""
    times = []
    while sum(times) < 0.25:
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return min(times)


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def row(name, memory):
    make, unit, *sizes = CASES[name]
    calls = [make(size) for size in sizes]
    calls[0]()  # imports
    small, large = map(seconds, calls)
    inputs = " to ".join("x".join(f"{side:,}" for side in np.ravel(size)) for size in sizes)
    growth = f"{np.prod(sizes[1]) / np.prod(sizes[0]):.0f}", f"{large / small:.0f}"
    times = (f"{1000 * each:,.{int(each < 0.01)}f}" for each in (small, large))
    peak = [f"{megabytes(calls[1]):.0f}"] if memory else []
    return name, f"{inputs} {unit}", *times, *growth, *peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--memory", action="store_true", help="trace the large input's arrays too")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    names = [name for name in CASES if any(word in name for word in options.words or [""])]
    head = "function", "input", "small, CPU ms", "large", "input grows by", "time grows by"
    table((*head, *["peak MB"][: options.memory]), (row(name, options.memory) for name in names))


if __name__ == "__main__":
    main()
