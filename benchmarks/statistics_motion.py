"""The covariance and bias of motion and depth from flow, and structure from motion by SIS.

python benchmarks/statistics_motion.py DATA [PART]...
"""

import argparse
import time
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from odometry_cases import load, score
from runs import table

from kinopsis.core.features.tracker import FeatureTracker
from kinopsis.core.geometry.rigid import inverse, rotation_matrix
from kinopsis.core.sfm import bias
from kinopsis.core.sfm.bootstrap import bootstrap_covariance
from kinopsis.core.sfm.estimator import StructureFromMotion
from kinopsis.core.sfm.flow import motion_from_flow
from kinopsis.core.sfm.sis import MotionPosterior
from kinopsis.core.sfm.sis_odometry import SisOdometry
from kinopsis.core.synthetic.flow import motion_field, point_cloud, seen_from

SPIN = np.array([0.004, -0.006, 0.002])
STEPS = {"forward": (0, 0, 0.1), "oblique": (0, 0.06, 0.08), "sideways": (0.1, 0, 0)}
# Each sequence, and the frames between two views that give it a usable baseline.
GAPS = {"kitti_00": 1, "uzh_parking": 1, "sevenscenes_kitchen": 8, "euroc_mh01": 2}


@cache
def tracked(folder):
    case, features = load(folder), FeatureTracker()
    corners = [features.update(image, i / case.rate) for i, image in enumerate(case.frames)]
    return case.camera, case.rate, case.truth, corners


def coverage(_):
    rng, rows = np.random.default_rng(0), []
    for (name, step), noise in product(STEPS.items(), ("equal", "per feature", "unweighted")):
        motions, depths = [], []
        for _ in range(2000):
            cloud = point_cloud(150, rng)
            points, flow = motion_field(cloud, step, SPIN)
            sigmas = 3e-4 * rng.lognormal(0, 0 if noise == "equal" else 0.5, flow.shape)
            noisy, weighted = rng.normal(flow, sigmas), noise != "unweighted"
            fit = motion_from_flow(points, noisy, sigmas, weighted=weighted)
            motions.append(fit.distance_squared(step, SPIN) < 11.07)
            errors = fit.inverse_depths - 0.1 / cloud[:, 2]
            depths.append(errors**2 < 3.84 * fit.inverse_depth_variances)
        rows.append([name, noise, f"{np.mean(motions):.1%}", f"{np.mean(depths):.1%}"])
    table(["motion", "noise", "95% regions cover the motion", "the inverse depths"], rows)


def speed(_):
    rng, counts, cells = np.random.default_rng(0), (100, 1000, 10_000, 100_000), []
    for count in counts:
        points, flow = motion_field(point_cloud(count, rng), STEPS["oblique"], SPIN)
        flow, began = rng.normal(flow, 3e-4), time.process_time()
        for _ in range(10):
            motion_from_flow(points, flow)
        cells.append(f"{100 * (time.process_time() - began):.1f}")
    table(["points", *map(str, counts)], [["CPU ms, with all covariances", *cells]])


def bootstrap(options):
    """On 20 pairs of frames in which the camera moves. Outliers go by the epipolar posterior."""
    rows = []
    for name, gap in GAPS.items():
        camera, _, truth, corners = tracked(options.data / "odometry" / name)
        steps = inverse(truth[:-gap]) @ truth[gap:]
        lengths = np.linalg.norm(steps[:, :3, 3], axis=1)
        moving = np.flatnonzero(lengths >= np.nanpercentile(lengths, 70))
        angles = []
        for i in moving[np.linspace(0, len(moving) - 1, 20).astype(int)]:
            both = corners[i], corners[i + gap]
            kept = np.intersect1d(both[0].ids, both[1].ids, return_indices=True)[1:]
            start, end = (camera.undistort(c.pixels[k]) for c, k in zip(both, kept, strict=True))
            posterior = MotionPosterior()
            mode = [posterior.update(start, end, 0.3 / camera.fx) for _ in range(3)][-1][0]
            misses = mode.misses(start, end)
            inliers = misses < 5 * np.median(misses)
            field = ((start + end) / 2)[inliers], (end - start)[inliers]
            fit = motion_from_flow(*field)
            # The flow gives the travel in the axes of the camera at mid-step.
            true = rotation_matrix(-fit.rotation / 2) @ steps[i, :3, 3] / lengths[i]
            resampled = bootstrap_covariance(*field)[:3, :3].trace() ** 0.5
            angles.append((fit.heading_sigma, resampled, np.arccos(fit.translation @ true)))
        ratio = np.median([resampled / formula for formula, resampled, _ in angles])
        medians = np.degrees(np.median(angles, axis=0))
        rows.append([name, *(f"{x:.2f}" for x in (*medians[:2], ratio, medians[2]))])
    table(["heading, degrees", "by (12)", "by bootstrap", "ratio", "from ground truth"], rows)


def depth_bias(_):
    """The share that is left of each bias over five standard errors, at the worst point."""
    rng, rows = np.random.default_rng(0), []
    cloud = point_cloud(30, rng, (2, 4))
    cloud = cloud[np.hypot(*cloud[:, :2].T) > 0.15 * cloud[:, 2]]  # the focus shows no depth
    depths = cloud[:, 2] / 0.1
    noises = {"positions": ((0.03, 0.006), 1e-5), "flow": (0, 1e-3), "both": (0.01, 1e-3)}
    for name, (noisy, sigmas) in product(("forward", "sideways"), noises.items()):
        points, flow = motion_field(cloud, STEPS[name], 3 * SPIN)
        noise = rng.standard_normal((2, 20_000, *flow.shape))
        noise = np.concatenate([noise, -noise], axis=1)  # cancels the first-order scatter
        trials = points + noise[0] * sigmas[0], flow + noise[1] * sigmas[1]
        fit = bias.depths_from_flow(*trials, STEPS[name], *sigmas)
        some = [trial[::10] for trial in trials]
        total = bias.total_least_squares(*bias.flow_system(*some, STEPS[name]))[:, :-3]
        cured = fit.inverse_depths - fit.inverse_depth_bias
        for what, *estimates in (
            ("h", fit.inverse_depths * depths, cured * depths, total * depths),
            ("z", 1 / fit.inverse_depths / depths, fit.depths / depths, 1 / total / depths),
        ):
            means = np.abs([estimate.mean(axis=0) - 1 for estimate in estimates])
            large = means[0] > 5 * estimates[0].std(axis=0) / len(cured) ** 0.5
            if large.any():
                left = (means[1] / means[0])[large].max()
                sizes = (f"{mean[large].mean():.3%}" for mean in means)
                rows.append([name, noisy, what, large.sum(), *sizes, f"{left:.0%}"])
    head = ["motion", "noise in", "of", "biased points", "least squares", "corrected", "TLS"]
    table([*head, "most left"], rows)


def ambiguity(_):
    direction, normal, rows = np.array([0.6, 0, 0.8]), np.array([-0.5, 0.1, 1]), []
    for name, relief in ("a wall", 0), ("a deep scene", 0.4):
        weights = []
        for seed in range(20):
            rng, posterior = np.random.default_rng(seed), MotionPosterior(seed)
            rays = point_cloud(80, rng, (1, 1))
            scene = (
                4 * rays / (rays @ normal)[:, None] * rng.uniform(1 - relief, 1 + relief, (80, 1))
            )
            first = rng.normal(rays[:, :2], 7e-4)
            for frame in range(1, 17):
                seen = seen_from(scene, rotation_matrix(2 * frame * SPIN), 0.04 * frame * direction)
                modes = posterior.update(first, rng.normal(seen, 7e-4), 1e-3)
            goals = direction, normal / np.linalg.norm(normal)
            weights.append(
                [sum(m.weight for m in modes if m.translation @ g > 0.98) for g in goals]
            )
        both = (np.min(weights, axis=1) > 0.05).sum()
        rows.append([name, *(f"{x:.2f}" for x in np.mean(weights, axis=0)), both])
    table(["20 runs", "weight of the true motion", "of its twin", "both over 0.05"], rows)


def odometry(options):
    rows = []
    for name in (*GAPS, "tum_fr1_rpy"):
        camera, rate, truth, corners = tracked(options.data / "odometry" / name)
        for method, kind in ("bundle", StructureFromMotion), ("sis", SisOdometry):
            runs, began = [], time.process_time()
            for seed in range(3):
                sfm = kind(camera, seed)
                poses = [sfm.update(each, i / rate) for i, each in enumerate(corners)]
                runs.append(score(poses, truth, rate))
            cost = 1000 * (time.process_time() - began) / 3 / len(corners)
            ate, posed, turn = (
                np.median([run[key] for run in runs]) for key in ("ate", "posed", "turn")
            )
            rows.append([name, method, f"{ate:.3g}", f"{posed:.1%}", f"{turn:.2f}", f"{cost:.1f}"])
    table(["sequence", "method", "ATE, m", "posed", "degrees a second", "CPU ms a frame"], rows)


def start_up(options):
    """From 10 places in each sequence's first third, until the first measured position."""
    rows = []
    for name in GAPS:
        camera, rate, truth, corners = tracked(options.data / "odometry" / name)
        row = [name]
        for kind in StructureFromMotion, SisOdometry:
            starts = []
            for first in np.linspace(0, len(corners) / 3, 10).astype(int):
                sfm = kind(camera)
                for last in range(first, len(corners)):
                    if (pose := sfm.update(corners[last], last / rate)).state == "tracking":
                        break
                got, true = (
                    pose.world_from_camera[:3, 3],
                    (inverse(truth[first]) @ truth[last])[:3, 3],
                )
                cosine = got @ true / np.linalg.norm(got) / np.linalg.norm(true)
                starts.append((last - first, np.degrees(np.arccos(cosine))))
            row.append("{:.0f} / {:.1f}".format(*np.median(starts, axis=0)))
        rows.append(row)
    table(["frames / degrees of error", "bundle", "sis"], rows)


if __name__ == "__main__":
    parts = coverage, speed, bootstrap, depth_bias, ambiguity, odometry, start_up
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in options.parts or parts:
        parts[name](options)
