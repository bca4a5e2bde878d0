"""Accuracy, calibration and cost of recognition, always leaving one group out.

    python benchmarks/recognition.py DATA [PART]...

DATA holds textures/{traffic,scenes,kinds} and gait/{weizmann,weizmann_inplace,gist}. `unknown`
counts as wrong. With no part named, all run but `methods`.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import mode

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import cv2
import numpy as np

from kinopsis.core import MultiTracker
from kinopsis.core.recognition.clips import Clip, classify
from kinopsis.core.recognition.label import Label
from kinopsis.core.recognition.live import GaitLabeller, SkeletonLabeller, TextureLabeller
from kinopsis.core.recognition.model import Recogniser, fitting
from kinopsis.core.recognition.people import People
from kinopsis.core.recognition.training import Score, train
from kinopsis.stream.models import save_model
from kinopsis.stream.training import open_folder


@cache
def trained(folder, kind):
    began = time.process_time()
    clips, kind = open_folder(folder, kind)
    model, score = train(clips, kind)
    return clips, model, score, time.process_time() - began


@cache
def without(folder, kind, group):
    """The model, fitted and tuned again without one group."""
    clips, model, *_ = trained(folder, kind)
    number = sorted({clip.group for clip in clips}).index(group)
    kept = [each.examples[each.examples.groups != number] for each in model.classifiers]
    return Recogniser([*fitting(model.recipe, model.names, kept)][-1])


def row(name, score, note=""):
    right, unknown = score.confusion.trace(), score.confusion[:, -1].sum()
    accuracy = f"{score.accuracy:.1%} ({right} of {len(score.truths)})"
    print(f"| {name} | {accuracy} | {unknown} | {score.calibration_error:.3f} | {note} |")


def scored(names, pairs):
    truths, labels = zip(*pairs, strict=True)
    answers = [(*names, "unknown").index(label.label) for label in labels]
    confidences = [label.confidence for label in labels]
    return Score(names, *map(np.array, ([names.index(t) for t in truths], answers, confidences)))


def altered(folder, kind, change):
    clips, model, *_ = trained(folder, kind)
    labels = (classify(without(folder, kind, clip.group), change(clip)) for clip in clips)
    return scored(model.names, zip((clip.label for clip in clips), labels, strict=True))


def thinned(stride):
    return lambda clip: replace(
        clip, read=lambda: list(clip.read())[::stride], rate=clip.rate / stride
    )


def redrawn(change):
    return lambda clip: Clip.of_images(change([image for _, image in clip.read()]), clip.rate)


def enlarged(images):
    return [cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC) for image in images]


def dim_and_noisy(images):
    random = np.random.default_rng(0)
    noisy = (0.7 * each + random.normal(0, 2, each.shape[:2])[..., None] for each in images)
    return [each.round().clip(0, 255).astype(np.uint8) for each in noisy]


def stuttering(images):
    return [images[n - (n % 6 == 5)] for n in range(len(images))]


def each_image(change):
    return redrawn(lambda images: [change(image) for image in images])


def on_treadmill(images):
    """Cut the person out, take away their steady travel, and paste them on the empty scene."""
    scene = np.median(images, axis=0).astype(np.uint8)
    found = []
    for image in images:
        changed = (cv2.absdiff(image, scene).max(axis=2) > 22).astype(np.uint8)
        changed = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((5, 5)))
        count, parts, boxes, centres = cv2.connectedComponentsWithStats(changed)
        part = 1 + boxes[1:, 4].argmax() if count > 1 else 0
        x, _, width, _, area = boxes[part]
        mask = cv2.dilate((parts == part).astype(np.uint8), np.ones((3, 3)))[..., None]
        found.append((mask, centres[part, 0], area * (0 < x < scene.shape[1] - width)))
    masks, places, areas = map(np.array, zip(*found, strict=True))
    whole = np.flatnonzero(areas > 0.6 * np.median(areas))
    travel = np.polyval(np.polyfit(whole, places[whole], 1), range(len(images)))
    shifts = np.round(scene.shape[1] / 2 - travel).astype(int)
    return [
        np.where(np.roll(masks[n], shifts[n], 1), np.roll(images[n], shifts[n], 1), scene)
        for n in range(whole[0], whole[-1] + 1)
    ]


def live_textures(folder):
    """Every answer that the node would give, from a third of a window on."""
    clips, model, *_ = trained(folder, "texture")
    pairs = []
    for clip in clips:
        labeller = TextureLabeller(without(folder, "texture", clip.group).model)
        labels = [labeller.update(image, when)[0] for when, image in clip.read()]
        pairs += [(clip.label, label) for label in labels if label.confidence]
    return scored(model.names, pairs)


def textures(data):
    for name in ("traffic", "scenes", "kinds"):
        *_, score, seconds = trained(data / "textures" / name, "texture")
        row(name, score, f"trained in {seconds:.1f} s")
    traffic, scenes = data / "textures/traffic", data / "textures/scenes"
    row("traffic, half rate", altered(traffic, "texture", thinned(2)))
    row("traffic, a third of the rate", altered(traffic, "texture", thinned(3)))
    row("traffic, 3 times the size", altered(traffic, "texture", redrawn(enlarged)))
    row("traffic, dimmer and noisy", altered(traffic, "texture", redrawn(dim_and_noisy)))
    row("traffic, a frame in 6 repeated", altered(traffic, "texture", redrawn(stuttering)))
    row("traffic, each live answer", live_textures(traffic))
    row("scenes, half rate", altered(scenes, "texture", thinned(2)))
    clips = trained(scenes, "texture")[0]
    others = [clip for clip in clips if clip.group != "t0"]
    single = Recogniser(train(clips[::8], "texture")[0])
    pairs = ((clip.label, classify(single, clip)) for clip in others)
    row("scenes, from one clip a class", scored(single.model.names, pairs))
    half = Recogniser(train(clips[: len(clips) // 2], "texture")[0])
    refused("6 scenes, by a model of the other 6", [classify(half, c) for c in clips[48:]])


def refused(name, labels):
    count = sum(label.label == "unknown" for label in labels)
    print(f"| {name} | | {count} of {len(labels)} | | |")


def segmentation(data):
    """Mosaics of four held-out scenes."""
    folder, random, right, total = data / "textures/scenes", np.random.default_rng(0), 0, 0
    clips = trained(folder, "texture")[0]
    for group in sorted({clip.group for clip in clips}):
        held = [clip for clip in clips if clip.group == group]
        for four in random.permutation(len(held)).reshape(-1, 4):
            labeller = TextureLabeller(without(folder, "texture", group).model, segment=True)
            for (when, a), (_, b), (_, c), (_, d) in zip(
                *(held[n].read() for n in four), strict=True
            ):
                labeller.update(np.vstack([np.hstack([a, b]), np.hstack([c, d])]), when)
            found = labeller.segmentation
            truth = np.reshape([found.names.index(held[n].label) for n in four], (2, 2))
            right += (found.patches == truth.repeat(4, 0).repeat(4, 1)).sum()
            total += found.patches.size
    print(f"| scenes, cells of 2x2 mosaics | {right / total:.1%} ({right} of {total}) | | | |")


def gait(data):
    videos, tables = data / "gait/weizmann", data / "gait/gist"
    *_, score, seconds = trained(videos, "gait")
    row("weizmann", score, f"trained in {seconds:.1f} s")
    row("weizmann, on a treadmill", altered(videos, "gait", redrawn(on_treadmill)))
    row("weizmann, half rate", altered(videos, "gait", thinned(2)))
    mirrored = redrawn(lambda images: enlarged(image[:, ::-1] for image in images))
    row("weizmann, mirrored, 3 times the size", altered(videos, "gait", mirrored))
    row("weizmann, dimmer and noisy", altered(videos, "gait", redrawn(dim_and_noisy)))
    narrowed = each_image(lambda image: cv2.resize(image, None, fx=0.8, fy=1))
    row("weizmann, narrowed as from 37 degrees", altered(videos, "gait", narrowed))
    others = open_folder(data / "gait/weizmann_inplace", "gait")[0]
    refused("weizmann_inplace", [classify(without(videos, "gait", c.group), c) for c in others])
    *_, score, seconds = trained(tables, "gait")
    row("gist", score, f"trained in {seconds:.1f} s")
    row("gist, half rate", altered(tables, "gait", thinned(2)))
    turn = 1e-3 * cv2.Rodrigues(np.array([1.5, 0.4, 2.0]))[0]
    turned = lambda clip: replace(clip, read=lambda: [(t, p @ turn) for t, p in clip.read()])  # noqa: E731
    row("gist, in metres and other axes", altered(tables, "gait", turned))


def pipeline(data):
    """`kinopsis run CLIP --classify MODEL`: the last answer for the person seen longest."""
    videos, pairs, cadences = data / "gait/weizmann", [], {}
    clips, model, *_ = trained(videos, "gait")
    for clip in clips:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder)
            save_model(without(videos, "gait", clip.group).model, out / "model")
            command = [Path(sys.executable).with_name("kinopsis"), "run", clip.name]
            command += ["--classify", out / "model", "--out", out, "--name", out.name]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                sys.exit(done.stderr)
            labels, rhythms = (
                list(csv.DictReader((out / name).read_text().splitlines()))
                for name in ("labels.csv", "gait.csv")
            )
        person = mode(each["target"] for each in rhythms)
        last, rhythm = (
            [r for r in rows if r["target"] == person][-1] for rows in (labels, rhythms)
        )
        pairs.append((clip.label, Label(label=last["label"], confidence=float(last["confidence"]))))
        cadences.setdefault(clip.label, []).append(rhythm["cadence"].partition(".")[0] or "none")
    note = "; ".join(f"{name} {' '.join(values)}" for name, values in cadences.items())
    row("weizmann, through `run`", scored(model.names, pairs), f"steps a minute: {note}")


def methods(data):
    for name in ("textures/traffic", "textures/scenes", "gait/weizmann", "gait/gist"):
        clips, kind = open_folder(data / name, "gait" if "gait" in name else "texture")
        for method in ("martin", "chordal", "binet-cauchy"):
            began = time.process_time()
            score = train(clips, kind, method)[1]
            took = f"trained in {time.process_time() - began:.0f} s"
            row(f"{Path(name).name}, `--method {method}`", score, took)


def cost(name, step, items, rate):
    began = time.process_time()
    for number, item in enumerate(items):
        step(item, number / rate)
    print(f"| {name} | {(time.process_time() - began) / len(items) * 1000:.2f} |")


def tracked(images, zoom):
    """Frames with their first track, from when there is one, forth and back."""
    tracker = MultiTracker(auto=True)
    images = [cv2.resize(image, None, fx=zoom, fy=zoom) for image in images]
    found = [(image, tracker.update(image, n / 25)) for n, image in enumerate(images)]
    found = [(image, tracks[0]) for image, tracks in found if tracks]
    return (found + found[::-1]) * 3


def gait_step(model, count):
    people, labeller = People(), GaitLabeller(model)

    def step(item, when):
        tracks = [replace(item[1], id=n) for n in range(count)]
        labeller.update(people.update(item[0], when, tracks), when)

    return step


def speed(data):
    print("\n| work | CPU ms a frame |\n| --- | --- |")
    clips, model, *_ = trained(data / "textures/traffic", "texture")
    grey = [image for clip in clips[::12] for _, image in clip.read()]
    grey = [cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) if each.ndim == 3 else each for each in grey]
    cost("texture, 160x120", TextureLabeller(model).update, grey, 10)
    pairs = list(pairwise(grey[:201]))
    flow = lambda pair, _: cv2.calcOpticalFlowFarneback(*pair, None, 0.5, 3, 15, 3, 5, 1.2, 0)  # noqa: E731
    cost("OpenCV's Farneback flow alone, 160x120", flow, pairs, 10)
    for width, height in ((640, 480), (1920, 1080), (3840, 2160)):
        sized = (cv2.resize(each, (width, height)) for each in grey[:10])
        images = [cv2.cvtColor(each, cv2.COLOR_GRAY2BGR) for each in sized] * 12
        cost(f"texture, {width}x{height} in colour", TextureLabeller(model).update, images, 10)
        both = TextureLabeller(model, segment=True)
        cost("the same, with segmentation", both.update, images, 10)
        cost("the same, as a 4x3 grid", TextureLabeller(model, grid=(4, 3)).update, images, 10)

    clips, model, *_ = trained(data / "gait/weizmann", "gait")
    walk = on_treadmill([image for _, image in clips[-1].read()])  # so that they stay in view
    cost("gait from video, nobody in view", gait_step(model, 0), tracked(walk, 1), 25)
    cost("gait from video, one person", gait_step(model, 1), tracked(walk, 1), 25)
    cost("gait from video, five people", gait_step(model, 5), tracked(walk, 1), 25)
    cost("gait from video, one person, 2700x2160", gait_step(model, 1), tracked(walk[:30], 15), 25)
    clips, model, *_ = trained(data / "gait/gist", "gait")
    poses, skeletons = (
        [pose for clip in clips[:8] for _, pose in clip.read()],
        SkeletonLabeller(model),
    )
    names = clips[0].joints
    cost(
        "gait from joints", lambda pose, t: skeletons.update_joints(names, {0: pose}, t), poses, 30
    )


def scaling(data):
    """Traffic clips, used over and over."""
    print("\n| clips | CPU s to train | ms a clip |\n| --- | --- | --- |")
    clips = open_folder(data / "textures/traffic", "texture")[0]
    for count in (10, 100, 500, 2000):
        began = time.process_time()
        train([clips[17 * n % len(clips)] for n in range(count)], "texture")
        took = time.process_time() - began
        print(f"| {count} | {took:.1f} | {took / count * 1000:.0f} |")


def main():
    parts = {
        p.__name__: p for p in (textures, segmentation, gait, pipeline, methods, speed, scaling)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--peer-python", help="unused: the peer here is OpenCV's optical flow")
    arguments = parser.parse_intermixed_args()
    cv2.setNumThreads(1)
    chosen = arguments.parts or parts.keys() - {"methods"}
    if set(chosen) - {"speed", "scaling"}:
        print("| set | accuracy | unknown | calibration error | |\n" + "| --- " * 5 + "|")
    for name in sorted(chosen, key=list(parts).index):
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
