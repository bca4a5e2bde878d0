"""Bundle adjustment: Levenberg-Marquardt on a Cauchy loss, with the points eliminated.

The unknowns are the free keyframes' poses, the three numbers that `Optics` learns, and every
point that a free keyframe sees. A weak prior on each inverse distance keeps the system regular
when the camera only turns.
"""

import math
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import (
    Doubles,
    Doubles1,
    Doubles2,
    Doubles3,
    Floats2,
    Ints,
    Ints1,
    Mutable,
)
from kinopsis.core.compiled import kernel
from kinopsis.core.geometry.linear import cross, dot, invert, mix, tangents, unit
from kinopsis.core.geometry.rigid import rotation_matrix
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.optics import Optics
from kinopsis.core.sfm.reprojection import CAUCHY, OUTLIER, UNSEEN, columns, reproject

_MAX_ZOOM = 0.05  # of the focal length, in one step


class _Problem(NamedTuple):
    starts: Ints1  # (points + 1,): each point's range of sightings, free keyframes first
    keyframes: Ints1  # (sightings,)
    sightings: Floats2
    priors: Doubles2  # (points, 2): mean and standard deviation of the inverse distance
    errors: Doubles1  # (sightings,): squared
    couplings: Doubles3  # (points, 3, unknowns): with the poses and the optics
    covariances: Doubles3  # (points, 3, 3): given the poses
    gradients: Doubles2  # (points, 3)


def _problem(atlas: Atlas, free: Ints, fixed: Ints) -> tuple[Ints, Ints, _Problem]:
    """The points that free keyframes see, the corner of each sighting, and space to work in."""
    window = np.concatenate([free, fixed])
    rows, keyframes, corners, starts = atlas.tracks(window, len(free))
    problem = _Problem(
        starts,
        keyframes,
        atlas.sightings[window[keyframes], corners],
        atlas.priors[rows],
        np.empty(len(keyframes)),
        np.zeros((len(rows), 3, 6 * len(free) + 3)),
        np.empty((len(rows), 3, 3)),
        np.empty((len(rows), 3)),
    )
    return rows, corners, problem


def survey(atlas: Atlas, optics: Optics, window: Ints) -> None:
    """Teach the optics what these keyframes say when all of them may move.

    An adjustment cannot: its fixed keyframes were placed with the old optics, and vouch for them.
    """
    free, fixed = window[1:], window[:1]
    rows, _, problem = _problem(atlas, free, fixed)
    size, poses = 6 * len(free) + 3, atlas.poses[np.roll(window, -1)].reshape(-1, 16)
    hessian, gradient = np.zeros((size, size)), np.zeros(size)
    _linearise(optics.packed, poses, atlas.points[rows], problem, hessian, gradient)
    hessian += _gauge(atlas, free, fixed) + np.diag(1e-9 * hessian.diagonal())
    gains = np.linalg.solve(hessian[:-3, :-3], hessian[:-3, -3:]).T
    optics.learn(
        hessian[-3:, -3:] - gains @ hessian[:-3, -3:],
        gradient[-3:] - gains @ gradient[:-3],
        bool(atlas.held[window[-1]]),
    )


def adjust(atlas: Atlas, optics: Optics, free: Ints, fixed: Ints, iterations: int) -> None:
    """Improve the atlas and the optics in place, and forget the sightings that stay wrong."""
    rows, corners, problem = _problem(atlas, free, fixed)
    if not len(rows):
        return
    window, size = np.concatenate([free, fixed]), 6 * len(free) + 3
    gauge = _gauge(atlas, free, fixed)
    poses, points = atlas.poses[window], atlas.points[rows]
    expected, information = optics.expected

    def linearise() -> tuple[float, Doubles, Doubles]:
        hessian, gradient = np.zeros((size, size)), np.zeros(size)
        cost = _linearise(optics.packed, poses.reshape(-1, 16), points, problem, hessian, gradient)
        surprise = optics.learnt - expected
        hessian[-3:, -3:] += information
        gradient[-3:] -= information @ surprise
        return cost + surprise @ information @ surprise, hessian, gradient

    damping = 1e-7
    cost, hessian, gradient = linearise()
    for _ in range(iterations):
        last = poses.copy(), points.copy(), optics.learnt, cost
        damped = hessian + gauge + damping * np.diag(hessian.diagonal())
        step = np.linalg.solve(damped, gradient).astype(float)
        zoom = abs(step[-3])
        step *= _MAX_ZOOM / max(zoom, _MAX_ZOOM)
        _move_points(problem, step, points)
        moves = step[:-3].reshape(-1, 6)
        poses[: len(free), :3, 3] += moves[:, :3]
        poses[: len(free), :3, :3] = rotation_matrix(moves[:, 3:]) @ poses[: len(free), :3, :3]
        optics.set(optics.learnt + step[-3:])
        cost, hessian, gradient = linearise()
        # The valley along the focal length is curved: a step leaves it, and the next comes back.
        if not cost < (1.01 + 20 * min(zoom, _MAX_ZOOM)) * last[3]:
            poses, points, damping = last[0], last[1], damping * 1000
            optics.set(last[2])
            cost, hessian, gradient = linearise()
        elif cost > 0.995 * last[3] and zoom < 0.002:
            break

    atlas.poses[free], atlas.points[rows] = poses[: len(free)], points
    atlas.covariances[rows] = problem.covariances
    settled = rows[atlas.has_depth(rows)]
    atlas.priors[settled] = atlas.points[settled, 6:]
    wrong = problem.errors > OUTLIER
    atlas.forget(window[problem.keyframes[wrong]], corners[wrong])


def _gauge(atlas: Atlas, free: Ints, fixed: Ints) -> Doubles:
    """Stiff springs on what the images leave open: unmeasured positions, and a young map's size."""
    centres, stiffness = atlas.poses[free, :3, 3], (1e6 * atlas.nearness[free[-1]]) ** 2
    held, outward = np.zeros((2, 6 * len(free) + 3))
    held[:-3].reshape(-1, 6)[atlas.held[free], :3] = stiffness
    if len(fixed) == 1:  # keep the length of the way already published
        older = max(len(free) - 1, 1)
        outward[:-3].reshape(-1, 6)[:older, :3] = centres[:older] - atlas.poses[fixed, :3, 3]
    return np.asarray(
        np.diag(held + 1e-6) + stiffness * np.outer(outward, outward) / (outward @ outward + 1e-30)
    )


@kernel
def _linearise(
    optics: Doubles1,
    poses: Doubles2,
    points: Doubles2,
    problem: _Problem,
    hessian: Mutable[Doubles2],
    gradient: Mutable[Doubles1],
) -> float:
    """Add the Schur complement to `hessian` and `gradient`, and return the cost."""
    starts, keyframes, sightings, priors, errors, couplings, covariances, gradients = problem
    size = len(gradient)
    lens = size - 3  # where the optics' unknowns begin
    block, cost = np.empty((3, 3)), 0.0
    for p in range(len(points)):
        first, second = tangents((points[p, 3], points[p, 4], points[p, 5]))
        for m in range(3):
            gradients[p, m] = 0.0
            for n in range(3):
                block[m, n] = couplings[p, m, lens + n] = 0.0
        surprise = (points[p, 6] - priors[p, 0]) / priors[p, 1]
        pull = 1 / (1 + surprise * surprise)  # a Cauchy prior, too
        block[0, 0], block[1, 1], block[2, 2] = 1.0, 1.0, pull / priors[p, 1] ** 2
        gradients[p, 2] = -pull * surprise / priors[p, 1]
        product, begin = 1.0, lens
        for i in range(starts[p], starts[p + 1]):
            at = 6 * keyframes[i]
            pose = columns(poses, keyframes[i])
            eu, ev, du, dv, line, baseline = reproject(optics, pose, points, p, sightings, i)
            errors[i] = eu * eu + ev * ev
            if math.isnan(eu):
                errors[i], eu, ev = UNSEEN, 0.0, 0.0
            weight = 1 / (1 + errors[i] / CAUCHY)
            product *= weight
            pu = dot(du, first), dot(du, second), dot(du, baseline)
            pv = dot(dv, first), dot(dv, second), dot(dv, baseline)
            a, b = sightings[i, 2] / optics[12], sightings[i, 3] / optics[12]
            d = sightings[i, 4] / optics[12]
            # The predicted pixel: the measured one shares the error, and would inflate the lens.
            x = sightings[i, 0] - optics[2] + (eu - b * ev / d) / a
            y = sightings[i, 1] - optics[3] + ev / d
            radius2 = (x * x + y * y) / (optics[0] * optics[1])
            ou = a * x + b * y, (a * x + b * y) * radius2, a * sightings[i, 5] + b * sightings[i, 6]
            ov = d * y, d * y * radius2, d * sightings[i, 6]
            for m in range(3):
                gradients[p, m] -= weight * (pu[m] * eu + pv[m] * ev)
                gradient[lens + m] -= weight * (ou[m] * eu + ov[m] * ev)
                for n in range(3):
                    block[m, n] += weight * (pu[m] * pu[n] + pv[m] * pv[n])
                    couplings[p, m, lens + n] += weight * (pu[m] * ou[n] + pv[m] * ov[n])
                    hessian[lens + m, lens + n] += weight * (ou[m] * ou[n] + ov[m] * ov[n])
            if at >= lens:
                continue
            begin, q = min(begin, at), -points[p, 6]
            ju = (q * du[0], q * du[1], q * du[2], *cross(du, line))
            jv = (q * dv[0], q * dv[1], q * dv[2], *cross(dv, line))
            for m in range(6):
                wu, wv, row = weight * ju[m], weight * jv[m], np.uint32(at + m)
                gradient[row] -= wu * eu + wv * ev
                for n in range(6):
                    hessian[row, np.uint32(at + n)] += wu * ju[n] + wv * jv[n]
                for n in range(3):
                    couplings[p, n, row] = wu * pu[n] + wv * pv[n]
                    hessian[row, np.uint32(lens + n)] += wu * ou[n] + wv * ov[n]
        cost -= CAUCHY * math.log(product + 1e-300) + math.log(pull)
        invert(block)
        for m in range(3):
            for n in range(3):
                covariances[p, m, n] = block[m, n]
        for m in range(begin, size):
            coupling = couplings[p, 0, m], couplings[p, 1, m], couplings[p, 2, m]
            if dot(coupling, coupling) == 0.0:
                continue
            g0 = dot(coupling, (block[0, 0], block[0, 1], block[0, 2]))
            g1 = dot(coupling, (block[1, 0], block[1, 1], block[1, 2]))
            g2 = dot(coupling, (block[2, 0], block[2, 1], block[2, 2]))
            gradient[m] -= g0 * gradients[p, 0] + g1 * gradients[p, 1] + g2 * gradients[p, 2]
            for n in range(m, size):
                k = np.uint32(n)
                hessian[m, k] -= (
                    g0 * couplings[p, 0, k] + g1 * couplings[p, 1, k] + g2 * couplings[p, 2, k]
                )
    for m in range(size):
        for n in range(m):
            hessian[m, n] = hessian[n, m]
    return cost


@kernel
def _move_points(problem: _Problem, step: Doubles1, points: Mutable[Doubles2]) -> None:
    left, move = np.empty(3), np.empty(3)
    for p in range(len(points)):
        for m in range(3):
            total = problem.gradients[p, m]
            for n in range(len(step)):
                total -= problem.couplings[p, m, n] * step[n]
            left[m] = total
        for m in range(3):
            move[m] = 0.0
            for n in range(3):
                move[m] += problem.covariances[p, m, n] * left[n]
        direction = points[p, 3], points[p, 4], points[p, 5]
        first, second = tangents(direction)
        direction = unit(mix(1.0, direction, 1.0, mix(move[0], first, move[1], second)))
        points[p, 3], points[p, 4], points[p, 5] = direction
        points[p, 6] += move[2]
