"""The box tracker's accuracy and cost, beside OpenCV's CSRT.

    python benchmarks/tracking.py DATA [--peer-python PYTHON] [--tables sequences cost auto cases]

DATA/tracking holds <name>/video.mp4 and groundtruth.txt. A tracker starts on the first box and is
never reset. AUC is the mean, over IoU thresholds from 0 to 1, of the share of frames above the
threshold; frames without the target are not scored. CPU time is that of `update`, on one thread.
"""

import argparse
import json
import logging
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import cv2
import numpy as np
import tracking_cases as cases
from csrt_peer import frames
from tracking_baselines import Kalman, Maximum

from kinopsis.core import MultiTracker, Tracker
from kinopsis.core.tracking.boxes import iou
from kinopsis.core.tracking.posterior import Posterior

RATE = 30
CASE_FRAMES = 170
ORDERS = {
    "reversed": lambda count: np.arange(count)[::-1],
    "started midway": lambda count: np.arange(count // 2, count),
}
DROPS = {
    "every second frame dropped": lambda count: np.arange(0, count, 2),
    "every third frame dropped": lambda count: np.flatnonzero(np.arange(count) % 3 != 2),
}
CASES = [
    cases.grey,
    cases.shaken,
    cases.rotated,
    cases.look_alikes,
    cases.occluded,
    cases.returning,
]
FILTERS = {"posterior": Posterior, "maximum": Maximum, "Kalman": Kalman}


def load(folder):
    truth = np.loadtxt(folder / "groundtruth.txt", delimiter=",")
    return list(zip(frames(str(folder / "video.mp4")), truth, strict=True))


def sequences(folder):
    return sorted(path.parent for path in folder.glob("*/video.mp4"))


def scored(clip, boxes, lost, cpu_ms):
    truth, lost = np.array([box for _, box in clip]), np.array(lost)
    present = ~np.isnan(truth[:, 0])
    overlaps = np.where(present, iou(boxes, truth).clip(max=1), 0)
    return {
        "auc": (overlaps[present, None] > np.linspace(0, 1, 21)).mean(),
        "ms": cpu_ms,
        "absent": lost[~present],
        "right": lost[overlaps > 0.5],
    }


def ours(clip, seed=0, order=None, posterior=Posterior):
    order = np.arange(len(clip)) if order is None else order
    clip = [clip[index] for index in order]
    tracker = Tracker(*clip[0], seed, posterior)
    start, tracks = time.process_time(), [tracker.track]
    for (image, _), index in zip(clip[1:], order[1:], strict=True):
        tracks.append(tracker.update(image, abs(index - order[0]) / RATE))
    cpu_ms = 1000 * (time.process_time() - start) / (len(clip) - 1)
    return scored(clip, [t.box for t in tracks], [t.state == "lost" for t in tracks], cpu_ms)


def csrt(clip, python):
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, [image for image, _ in clip])
        box = ",".join(map(str, clip[0][1]))
        command = [python, Path(__file__).with_name("csrt_peer.py"), file.name, box]
        return scored(clip, **json.loads(subprocess.check_output(command)))


def mean(runs, key, form=".3f"):
    """Each run counts once; but the shares of frames that are called lost are pooled."""
    values = np.hstack([run[key] for run in runs] or [[]])
    return format(values.mean(), form) if len(values) else ""


def table(header, rows):
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def sequence_tables(options):
    own, peer, rows = defaultdict(list), defaultdict(list), []
    for group, root in (
        ("mean", options.data / "tracking"),
        ("exit", options.data / "tracking/exit"),
    ):
        for folder in sequences(root):
            clip, name = load(folder), str(folder.relative_to(options.data / "tracking"))
            own[name] = [ours(clip, seed) for seed in range(options.seeds)]
            peer[name] = [csrt(clip, options.peer_python)] if options.peer_python else []
            own[group] += own[name]
            peer[group] += peer[name]
            rows.append(name)
            for drop, order in DROPS.items() if group == "mean" else ():
                own[drop] += [ours(clip, seed, order(len(clip))) for seed in range(options.seeds)]
        rows += [group, *DROPS] if group == "mean" else [group]
    columns = [("auc", ".3f"), ("ms", ".2f"), ("absent", ".1%"), ("right", ".1%")]
    table(
        ["sequence", "AUC", "ms", "lost if absent", "lost if right", "CSRT AUC", "CSRT ms"],
        [
            [name]
            + [mean(own[name], *column) for column in columns]
            + [mean(peer[name], *column) for column in columns[:2]]
            for name in rows
        ],
    )


def case_table(options):
    runs = defaultdict(list)
    for number, folder in enumerate(sequences(options.data / "tracking")):
        whole = load(folder)
        for case in (*ORDERS, *CASES):
            if case in ORDERS:
                name, clip = case, [whole[i] for i in ORDERS[case](len(whole))[:CASE_FRAMES]]
            else:
                name = case.__name__.replace("_", "-")
                clip = list(case(whole[:CASE_FRAMES], np.random.default_rng(number)))
            for kind, posterior in FILTERS.items():
                runs[name, kind].append(ours(clip, number, posterior=posterior))
            if options.peer_python:
                runs[name, "CSRT"].append(csrt(clip, options.peer_python))
    names, kinds = (list(dict.fromkeys(axis)) for axis in zip(*runs, strict=True))
    for kind in kinds:
        runs["mean", kind] = [run for name in names for run in runs[name, kind]]
    rows = [[name, *(mean(runs[name, kind], "auc") for kind in kinds)] for name in [*names, "mean"]]
    table(["AUC", *kinds], rows)


def cost(images, boxes=(), auto=False):
    """CPU milliseconds a frame. The images are made as they are needed, which is not timed."""
    many, spent = MultiTracker(auto=auto), []
    for box in boxes:
        many.add(box)
    for index, image in enumerate(images):
        start = time.process_time()
        many.update(image, index / RATE)
        spent.append(time.process_time() - start)
    return 1000 * np.mean(spent[1:])


def cost_table(options):
    images, truth = zip(*load(options.data / "tracking/basketball")[:150], strict=True)
    box, (height, width) = truth[0], images[0].shape[:2]
    ten = [box, *((60 + 100 * (i % 5), 90 + 150 * (i // 5), *box[2:]) for i in range(9))]
    elsewhere = [image for image, _ in load(options.data / "tracking/coke")[:150]]
    zoom = np.tile([3840 / width, 2160 / height], 2)

    def large():
        return (cv2.resize(image, (3840, 2160)) for image in images[:60])

    costs = {
        "one target": cost(images, [box]),
        "a target that fills the frame": cost(images, [(0, 0, width, height)]),
        "one target, 4K": cost(large(), [zoom * box]),
        "a target that fills the frame, 4K": cost(large(), [(0, 0, 3840, 2160)]),
        "one target, lost": cost([images[0], *elsewhere], [box]),
        "ten targets": cost(images, ten),
        "auto, nothing moving": cost([images[0]] * 60, auto=True),
        "auto, nothing moving, 4K": cost([next(large())] * 60, auto=True),
    }
    one = costs["one target"]
    table(["cost", "ms", "times"], [[k, f"{ms:.2f}", f"{ms / one:.1f}"] for k, ms in costs.items()])


def auto_table(options):
    counts = []
    for path in sorted(options.data.glob("gait/weizmann/*/*.avi")):
        many, images = MultiTracker(auto=True), frames(str(path))
        counts.append(
            len({t.id for i, each in enumerate(images) for t in many.update(each, i / 25)})
        )
    table(
        ["`--track auto`", "clips", "with exactly one id"],
        [["weizmann", len(counts), counts.count(1)]],
    )


TABLES = {"sequences": sequence_tables, "cost": cost_table, "auto": auto_table, "cases": case_table}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", help="one with opencv-contrib-python-headless")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES)[:3])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if not sequences(options.data / "tracking"):
        parser.error(f"no sequences in {options.data / 'tracking'}")
    cv2.setNumThreads(1)
    logging.disable(logging.WARNING)
    for name in options.tables:
        TABLES[name](options)
