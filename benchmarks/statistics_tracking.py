"""CONDENSATION, verification, the Zakai filter and shape-encoded tracking.

python benchmarks/statistics_tracking.py DATA [PART]... [--faces FOLDER]
"""

import argparse
import time
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from runs import table

from kinopsis.core import Camera, MultiTracker, Tracker
from kinopsis.core.filtering.zakai import ZakaiFilter, kalman_bucy, solve_on_grid
from kinopsis.core.geometry.rigid import rotation_vector
from kinopsis.core.synthetic import carton, clutter, crossing, head
from kinopsis.core.synthetic.diffusions import DOUBLE_WELL, SPRING
from kinopsis.core.tracking.boxes import iou
from kinopsis.core.tracking.condensation import KalmanOutlineTracker, OutlineTracker
from kinopsis.core.tracking.gallery import NOBODY, Gallery
from kinopsis.core.tracking.outline import ShapeSpace, in_box, learn_dynamics
from kinopsis.core.tracking.reporting import bounds
from kinopsis.core.tracking.shape import ShapeTracker
from kinopsis.core.tracking.verification import VerifyingTracker
from kinopsis.stream import open_source

FACES = ("girl", "david", "freeman1")
OUTLINES = OutlineTracker, KalmanOutlineTracker


@cache
def footage(folder):
    images = [frame.image for frame in open_source(folder / "video.mp4")]
    return images, np.loadtxt(folder / "groundtruth.txt", delimiter=",")


def follow(start, images, box):
    tracker = start(images[0], box)
    return [tracker.track] + [tracker.update(x, i / 30) for i, x in enumerate(images) if i]


def overlaps(tracks, boxes):
    return iou([track.box for track in tracks], boxes)


def outlines_in_clutter(_):
    def leaf(kind, film, dynamics=None):
        images, first = [film.image(i) for i in range(len(film.outlines))], film.outlines[0]
        return follow(partial(kind, outline=first, dynamics=dynamics), images, bounds(first))

    alone = clutter.LeafFilm(200, seed=50, clutter=0)
    outlines = [track.outline for track in leaf(OutlineTracker, alone)]
    learnt = learn_dynamics(ShapeSpace(alone.outlines[0]).fit(outlines), 1 / 30)
    rows = []
    for leaves, dynamics in (0, None), (90, None), (90, learnt):
        films = [clutter.LeafFilm(150, seed, leaves) for seed in range(10)]
        held = [
            [overlaps(leaf(kind, f, dynamics), [*map(bounds, f.outlines)]) > 0.6 for f in films]
            for kind in OUTLINES
        ]
        rows.append([leaves, "learnt" if dynamics else "default", *map(percent, held)])
    table(["other leaves", "dynamics", "held by CONDENSATION", "by the Kalman filter"], rows)


def outlines_on_footage(options):
    """Each half of a sequence is a trial. The second may learn its dynamics from the first."""

    def trial(images, boxes, seed):
        half, kinds = len(images) // 2, [partial(kind, seed=seed) for kind in OUTLINES]
        early = [follow(kind, images[:half], boxes[0]) for kind in kinds]
        shapes = ShapeSpace(in_box(boxes[half])).fit(track.outline for track in early[0])
        kinds.append(partial(kinds[0], dynamics=learn_dynamics(shapes, 1 / 30)))
        late = [follow(kind, images[half:], boxes[half]) for kind in kinds]
        return [overlaps(tracks, boxes[:half]).mean() for tracks in early] + [
            overlaps(tracks, boxes[half:]).mean() for tracks in late
        ]

    scores = {}
    for video in sorted(options.data.glob("tracking/*/video.mp4")):
        clip = footage.__wrapped__(video.parent)
        scores[video.parent.name] = np.mean([trial(*clip, seed) for seed in range(3)], axis=0)
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    table(
        ["mean IoU", "first half", "Kalman", "second half", "Kalman", "learnt dynamics"],
        [[name, *(f"{x:.2f}" for x in row)] for name, row in scores.items()],
    )


def crossing_heads(_):
    def chances(film, images, claims):
        gallery = Gallery({name: [film.template(i)] for i, name in enumerate(crossing.NAMES)})
        left = iter(claims)
        both = MultiTracker(lambda *a: VerifyingTracker(*a, gallery=gallery, claim=next(left)))
        for person in range(2):
            both.add(film.box(person, 0))
        frames = [both.update(image, i / 30) for i, image in enumerate(images)]
        return [[tracks[i].identities[claims[i]] for tracks in frames] for i in range(2)]

    right, swapped = [], []
    for film in map(crossing.CrossingFilm, range(10)):
        images = [film.image(i) for i in range(crossing.FRAMES)]
        right += chances(film, images, crossing.NAMES)
        swapped += chances(film, images, crossing.NAMES[::-1])
    rows = [
        [
            name,
            *(f"{np.mean(c, 0)[i]:.2f}" for i in (0, 10, 37, -1)),
            (np.array(c)[:, -1] > 0.5).sum(),
        ]
        for name, c in (("right", right), ("swapped", swapped))
    ]
    table(["20 claims", "posterior at first", "frame 10", "hidden", "at the end", "survive"], rows)


def faces(options):
    """Templates come from a sequence's first two fifths, and tracks from its last two."""

    def crop(name, share):
        images, boxes = footage(options.data / "tracking" / name)
        x, y, w, h = boxes[int(share * len(boxes))].astype(int)
        return images[int(share * len(boxes))][max(y, 0) : y + h, max(x, 0) : x + w]

    def answers(name, shares, names):
        images, boxes = footage(options.data / "tracking" / name)
        gallery = Gallery({each: [crop(each, share) for share in shares] for each in names})
        late = slice(len(images) * 3 // 5, None)
        tracks = follow(partial(VerifyingTracker, gallery=gallery), images[late], boxes[late][0])
        best = np.array([max(track.identities, key=track.identities.get) for track in tracks])
        return best[overlaps(tracks, boxes[late]) > 0.5]

    rows = []
    for name in FACES:
        for shares in (0,), (0, 0.1, 0.2, 0.3, 0.4):
            known = answers(name, shares, FACES)
            stranger = answers(name, shares, [other for other in FACES if other != name])
            wrong = (known != name) & (known != NOBODY)
            rows.append(
                [name, len(shares), *map(percent, (known == name, wrong, stranger == NOBODY))]
            )
    table(["face", "templates a name", "named", "misnamed", "`none` when left out"], rows)


def studio_faces(options):
    """A folder for each person. One picture is the template, and the last is shown for 0.3 s."""
    if not options.faces:
        return
    people = {
        folder.name: [cv2.imread(str(file)) for file in sorted(folder.iterdir())]
        for folder in sorted(options.faces.iterdir())
        if folder.is_dir()
    }

    def answer(name, names):
        image, gallery = people[name][-1], Gallery({each: people[each][:1] for each in names})
        start = partial(VerifyingTracker, gallery=gallery)
        identities = follow(start, [image] * 10, (0, 0, *image.shape[1::-1]))[-1].identities
        return max(identities, key=identities.get)

    rows, ring = [], [*people] * 2
    for count in 1, 5, len(people) - 1:
        known = np.array([answer(name, ring[i : i + count]) for i, name in enumerate(people)])
        strangers = [answer(name, ring[i + 1 : i + 1 + count]) for i, name in enumerate(people)]
        right = known == list(people)
        shares = right, ~right & (known != NOBODY), np.array(strangers) == NOBODY
        rows.append([count, *map(percent, shares)])
    table(["names in the gallery", "named", "misnamed", "`none` for a stranger"], rows)


def zakai(_):
    def error(system, increments, means, count, seed):
        start = np.random.default_rng(seed).normal(0, 0.5, (count, means.shape[1]))
        particles, squares = ZakaiFilter(system, start, seed + 100), []
        for increment, mean in zip(increments, means, strict=True):
            particles.step(increment, increment.duration)
            squares.append((particles.mean - mean) ** 2)
        return np.mean(squares)

    counts, grid, squares, extended = (10, 100, 1000, 10000), np.linspace(-3, 3, 241), [], []
    for seed in range(10):
        swings = SPRING.simulate((0.5, 0), 1000, 0.002, seed)[1]
        rolls = DOUBLE_WELL.simulate(-1, 1000, 0.002, seed)[1]
        linear = kalman_bucy(SPRING, (0, 0), 0.25 * np.eye(2), swings)[0]
        exact = solve_on_grid(DOUBLE_WELL, grid, np.exp(-2 * grid**2), rolls) @ grid[:, None]
        cases = (SPRING, swings, linear), (DOUBLE_WELL, rolls, exact)
        squares.append([[error(*case, count, seed) for case in cases] for count in counts])
        extended.append((kalman_bucy(DOUBLE_WELL, 0, 0.25, rolls)[0] - exact) ** 2)
    errors = np.mean(squares, axis=0) ** 0.5
    rows = [[n, f"{a:.4f}", f"{b:.4f}"] for n, (a, b) in zip(counts, errors, strict=True)]
    rows.append(["extended Kalman-Bucy", "", f"{np.mean(extended) ** 0.5:.4f}"])
    table(["particles", "RMS from Kalman-Bucy (spring)", "from the grid (double well)"], rows)


def poses(options):
    camera, rows = Camera(320, 240, 330, 330, 159.5, 119.5), []
    truth = np.array([head.nodding(i / 30) for i in range(150)])
    for shape, size, box in (
        ("ellipsoid", head.SIZE, head.head_box(camera, truth[0])),
        ("cuboid", carton.SIZE, (109.2, 84.5, 101.6, 71)),
    ):
        found = []
        for seed in range(5):
            draw = head.Head(seed).draw if shape == "ellipsoid" else carton.draw_carton
            images = [head.backdrop(camera, seed) for _ in truth]
            for image, pose in zip(images, truth, strict=True):
                draw(image, camera, pose)
            start = partial(ShapeTracker, seed=seed, shape=shape, camera=camera, size=size)
            found.append([track.pose for track in follow(start, images, box)])
        turns = truth[:, :3, :3].swapaxes(1, 2) @ np.array(found)[..., :3, :3]
        angles = np.degrees(np.linalg.norm(rotation_vector(turns), axis=-1))
        shifts = 1000 * np.linalg.norm((found - truth)[..., :3, 3], axis=-1)
        rows.append(
            [
                shape,
                *("{:.1f} / {:.1f}".format(*np.percentile(e, (50, 95))) for e in (angles, shifts)),
            ]
        )
    table(["model", "degrees, median / 95%", "mm at 0.7 m, median / 95%"], rows)

    rows = []
    for name in FACES:
        images, boxes = footage(options.data / "tracking" / name)
        tracks = follow(ShapeTracker, images, boxes[0])
        scores, held = overlaps(tracks, boxes), np.array([t.state == "tracking" for t in tracks])
        rows.append([name, f"{scores.mean():.2f}", percent(held), f"{scores[held].mean():.2f}"])
    table(["ellipsoid on", "mean IoU", "`tracking`", "mean IoU while `tracking`"], rows)


def speed(options):
    images, boxes = footage(options.data / "tracking" / "david")
    rng = np.random.default_rng(0)
    pictures = rng.integers(0, 255, (1000, 40, 40, 3), np.uint8)
    starts = {"box": Tracker, "outline": OutlineTracker, "ellipsoid": ShapeTracker}
    for count in 10, 1000:
        gallery = Gallery({str(i): [pictures[i]] for i in range(count)})
        starts[f"box, {count} templates"] = partial(VerifyingTracker, gallery=gallery)
    rows = [[name] for name in starts]
    for zoom in 1, 12:
        frames = [cv2.resize(image, None, fx=zoom, fy=zoom) for image in images[150:175]]
        for row, start in zip(rows, starts.values(), strict=True):
            began = time.process_time()
            count = len(follow(start, (frames + frames[::-1]) * 2, zoom * boxes[150]))
            row.append(f"{1000 * (time.process_time() - began) / count:.1f}")
    table(["CPU ms a frame", "320x240", "3840x2880"], rows)


def percent(flags):
    return f"{np.mean(flags):.0%}"


if __name__ == "__main__":
    parts = outlines_in_clutter, outlines_on_footage, crossing_heads, faces, studio_faces
    parts = {part.__name__: part for part in (*parts, zakai, poses, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--faces", type=Path, help="a folder of pictures for each person")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in options.parts or parts:
        parts[name](options)
