"""Accuracy and CPU of the live poses, beside ORB-SLAM3.

    python benchmarks/odometry.py DATA --peer-python PYTHON_WITH_PYORBSLAM3
    python benchmarks/odometry.py DATA --tables variants doubts

DATA/odometry/<name>/ holds video.mp4, camera.yaml and groundtruth.txt (TUM format). CPU time is
that of features and sfm on one thread, without decoding.
"""

import argparse
import json
import math
import os
import subprocess
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import cv2
import numpy as np
import psutil
from odometry_cases import VARIANTS, load, picked, rescaled, score, trajectory_error

from kinopsis.core import Odometry
from kinopsis.core.sfm.estimates import PoseEstimate
from kinopsis.core.synthetic.scene import Scene, look_at, pinhole, pixel_rays

TURNING = "tum_fr1_rpy"  # it hardly moves, so it is judged by its orientation
HEIGHTS = {"kitti_00": 1.65}
WALK_FRAMES = 10_000


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def run(case, odometry=None):
    """The poses, and the milliseconds that each took."""
    odometry, poses, costs = odometry or Odometry(case.camera), [], []
    for index, image in enumerate(case.frames):
        began = time.process_time()
        poses.append(odometry.update(image, index / case.rate))
        costs.append(1000 * (time.process_time() - began))
    return poses, np.array(costs)


def run_peer(python, folder, case):
    command = [python, Path(__file__).with_name("orbslam3_peer.py"), folder]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    result = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    poses = [
        PoseEstimate(state="tracking", map=number, world_from_camera=np.array(pose))
        if pose
        else PoseEstimate(state="lost", map=number)
        for number, pose in zip(result["maps"], result["poses"], strict=True)
    ]
    return score(poses, case.truth, case.rate) | {"cpu": result["cpu_ms"]}


def cell(name, scores):
    if name == TURNING:
        return f"{scores['turn']:.2f}°/s, {scores['oriented']:.1%}"
    return f"{scores['ate']:.3g} m, {scores['posed']:.1%}"


def headline(folders, options):
    header(
        "sequence",
        "error, posed",
        "ms a frame",
        "99th percentile",
        "ORB-SLAM3",
        "its ms",
        "error ratio",
    )
    ratios, costs = [], []
    for folder in folders:
        case, name = load(folder), folder.name
        poses, spent = run(case)
        ours = score(poses, case.truth, case.rate)
        cells = name, cell(name, ours), f"{spent.mean():.1f}", f"{np.percentile(spent, 99):.1f}"
        if not options.peer_python:
            row(*cells, "", "", "")
            continue
        runs = [run_peer(options.peer_python, folder, case) for _ in range(options.rounds)]
        peer = {key: np.median([each[key] for each in runs]) for key in runs[0]}
        error = "turn" if name == TURNING else "ate"
        row(*cells, cell(name, peer), f"{peer['cpu']:.1f}", f"{ours[error] / peer[error]:.2f}")
        costs.append((spent.mean(), peer["cpu"]))
        ratios += [] if name == TURNING else [max(ours["ate"] / peer["ate"], 0.25)]
    if ratios:
        ours, peer = np.mean(costs, axis=0)
        mean = np.exp(np.log(ratios).mean())
        print(f"\nGeometric mean of the ATE ratios, each at least 0.25: {mean:.2f}.")
        print(f"CPU: {ours:.1f} ms against {peer:.1f} ms, which is 1/{peer / ours:.1f}.")


def variants(folders, _):
    header("sequence", *VARIANTS, "uncalibrated", "its focal length")
    for folder in folders:
        plain, cells = load(folder), []
        for alter in VARIANTS.values():
            case = alter(plain)
            cells.append(cell(folder.name, score(run(case)[0], case.truth, case.rate)))
        poses, _ = run(plain, Odometry())
        cells.append(cell(folder.name, score(poses, plain.truth, plain.rate)))
        row(folder.name, *cells, f"{poses[-1].focal_length / plain.camera.fx - 1:+.1%}")


def metres(folders, _):
    """Only the search for the ground depends on the seed."""
    header("sequence, given the camera's height", "seed", "error of the path's length")
    for folder in (each for each in folders if each.name in HEIGHTS):
        case = load(folder)
        for seed in range(3):
            poses, _ = run(case, Odometry(case.camera, seed, camera_height=HEIGHTS[folder.name]))
            rows = [i for i, pose in enumerate(poses) if pose.state == "tracking"]
            paths = np.array([[poses[i].world_from_camera for i in rows], case.truth[rows]])
            got, want = np.linalg.norm(np.diff(paths[..., :3, 3], axis=1), axis=2).sum(1)
            row(folder.name, seed, f"{got / want - 1:+.1%}")


def doubts(folders, _):
    """Aligned at the first frame, and scaled by the first third of the way."""
    header("sequence", "median error of position, in standard deviations")
    for folder in (each for each in folders if each.name != TURNING):
        case = load(folder)
        poses, truth = run(case)[0], np.linalg.inv(case.truth[0]) @ case.truth
        rows = [i for i, pose in enumerate(poses) if pose.state == "tracking"]
        got, want = np.array([poses[i].world_from_camera[:3, 3] for i in rows]), truth[rows, :3, 3]
        early = slice(len(rows) // 3)
        unit = (got[early] * want[early]).sum() / (got[early] ** 2).sum()
        sigmas = np.sqrt([poses[i].covariance[:3, :3].trace() for i in rows])
        row(folder.name, f"{np.median(np.linalg.norm(got - want / unit, axis=1) / sigmas):.1f}")


def sizes(folders, _):
    header("colour frames", "ms a frame", "error, posed")
    folder = next(each for each in folders if each.name == "sevenscenes_kitchen")
    plain = picked(load(folder), range(150))
    for factor in (0.5, 1, 2.25, 4.5):
        case = rescaled(plain, factor)
        case.frames[:] = (cv2.cvtColor(each, cv2.COLOR_GRAY2BGR) for each in case.frames)
        poses, spent = run(case)
        scores = score(poses, case.truth, case.rate)
        row("{}x{}".format(*case.camera.size), f"{spent.mean():.1f}", cell(folder.name, scores))


def walk(*_):
    """Down a rendered corridor, never to return, so that the map fills up."""
    header("frames", "ms a frame", "worst", "posed", "error of these", "keyframes kept", "MB grown")
    camera, part = pinhole(320, 240), WALK_FRAMES // 5
    scene, rays = (
        Scene(room=((-3, -2, -4), (3, 1.5, WALK_FRAMES / 20 + 30)), blocks=()),
        pixel_rays(camera),
    )
    before = psutil.Process().memory_info().rss
    odometry = Odometry(camera)
    for first in range(0, WALK_FRAMES, part):
        pairs, spent = [], []
        for index in range(first, first + part):
            place = np.array([1.5 * math.sin(index / 70), 0.05 * math.sin(index / 5), index / 20])
            image = scene.render(
                rays, look_at(place, place + np.array([math.sin(index / 45), 0.3, 2]))
            )
            began = time.process_time()
            pose = odometry.update(image, index / 30)
            spent.append(1000 * (time.process_time() - began))
            if pose.state == "tracking" and pose.map == 0:
                pairs.append((pose.world_from_camera[:3, 3], place))
        got, want = np.array(pairs).transpose(1, 0, 2)
        way = np.linalg.norm(np.diff(want, axis=0), axis=1).sum()
        row(
            f"to {first + part}",
            *(f"{each:.1f}" for each in (np.mean(spent), max(spent))),
            f"{len(pairs) / part:.1%}",
            f"{trajectory_error(got, want) / way:.2%}",
            len(odometry.sfm.atlas.keyframes()),
            f"{(psutil.Process().memory_info().rss - before) / 1e6:.0f}",
        )


def main():
    tables = {table.__name__: table for table in (walk, headline, metres, sizes, variants, doubts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--rounds", type=int, default=1, help="of the peer, whose median counts")
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables)[:4])
    options = parser.parse_args()
    cv2.setNumThreads(1)
    folders = sorted(path.parent for path in options.data.glob("odometry/*/groundtruth.txt"))
    if not folders:
        parser.error(f"{options.data} has no odometry/<name>/groundtruth.txt")
    for name in options.tables:
        tables[name](folders, options)


if __name__ == "__main__":
    main()
