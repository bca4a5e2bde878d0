"""The demo: render a film with known truth, run the real pipeline on it, and score the results."""

import csv
import itertools
import os
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tomli_w

from kinopsis.core.arrays import Box, Doubles, Image
from kinopsis.core.errors import InputError
from kinopsis.core.geometry.alignment import similarity
from kinopsis.core.synthetic.film import KINDS, RATE, SECONDS_PER_KIND, Film
from kinopsis.core.tracking.boxes import iou
from kinopsis.launch.display import console
from kinopsis.launch.pipeline import Pipeline
from kinopsis.launch.plan import Plan, validated
from kinopsis.launch.session import run_pipeline
from kinopsis.launch.supervisor import Outcome
from kinopsis.nodes.base import Port, Producer, Settings
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.results.folder import check_folder, clear_folder
from kinopsis.stream.sources.opening import open_source
from kinopsis.stream.training import train_clips
from kinopsis.stream.video_writer import VideoWriter

FRAMES = round(len(KINDS) * SECONDS_PER_KIND * RATE)

_WINDOW_SECONDS = 1.0  # of the classifier; labels lag a change of texture by up to this
_TRAINING_SEED = 1  # other surfaces and textures than the film's


def run_demo(out: Path, seed: int, view: bool) -> int:
    """Return the exit status."""
    check_folder(out, [], overwrite=True)
    if any(out.glob("*")):
        raise InputError(f"{out} is not empty: choose another --out")
    clear_folder(out, [])
    film = Film(seed=seed)
    nodes = _prepare(film, out)
    (out / "demo.toml").write_text(tomli_w.dumps({"nodes": nodes}), encoding="utf-8")
    video = {"video": {"path": "annotated.mp4"}}
    outcome = _run({"name": f"demo-{os.getpid()}", "out": ".", "nodes": nodes | video}, out)
    if outcome.state == "done":
        score = Score(film, out)
        score.draw(out / "annotated.mp4", out / "demo.png")
        print(*score.lines(), f"picture:     {out / 'demo.png'}", sep="\n", flush=True)
    if outcome.state == "done" and view:
        camera = {"kind": f"{__name__}:LoopNode", "source": "film.mp4"}
        console.print("Playing the film until Ctrl-C.")
        outcome = _run({"nodes": nodes | {"capture": camera, "view": {}}}, out)
        if outcome.state == "interrupted":
            return 0
    if outcome.problem:
        console.print(f"kinopsis: {outcome.problem}", soft_wrap=True)
    return outcome.exit_status


def _run(table: dict[str, Any], folder: Path) -> Outcome:
    return run_pipeline(Pipeline(validated(Plan, table, folder), folder))


def _prepare(film: Film, folder: Path) -> dict[str, Any]:
    """Write the film and a model of its textures, and return the nodes of a launch file."""
    console.print(f"Rendering {FRAMES} frames, and teaching three textures from another scene.")
    with VideoWriter(folder / "film.mp4", RATE, quality=16) as writer:
        for index in range(FRAMES):
            writer.write(film.image(index / RATE))
    other, per_kind = (
        Film(film.camera.width, film.camera.height, _TRAINING_SEED),
        FRAMES // len(KINDS),
    )
    with VideoWriter(folder / "lesson.mp4", RATE, quality=16) as writer:
        for index in range(FRAMES):
            writer.write(other.image(index / RATE, film.screen_region))
    seen = [frame.image for frame in open_source(folder / "lesson.mp4")]
    (folder / "lesson.mp4").unlink()
    clips = {kind: [seen[n * per_kind : (n + 1) * per_kind]] for n, kind in enumerate(KINDS)}
    train_clips(
        {str(kind): clips[kind] for kind in clips}, RATE, folder / "textures.model", _WINDOW_SECONDS
    )
    return {
        "capture": {"source": "film.mp4"},
        "features": {},
        "sfm": {"intrinsics": asdict(film.camera)},
        "tracker": {"boxes": [film.ball_box(0.0)]},
        "classifier": {"models": ["textures.model"], "regions": [film.screen_region]},
    }


class LoopSettings(Settings):
    source: Path


class LoopNode(Producer[LoopSettings]):
    """A camera that plays the film forwards and backwards for ever."""

    publishes = (Frame,)
    live = True

    def run(self, port: Port) -> None:
        stills = []
        for frame in open_source(self.settings.source):
            stills.append(cv2.imencode(".jpg", frame.image)[1])
            port.idle()
        began = time.monotonic()
        for index, still in enumerate(itertools.cycle(stills + stills[-2:0:-1])):
            image: Any = cv2.imdecode(still, cv2.IMREAD_COLOR)
            while (delay := began + index / RATE - time.monotonic()) > 0:
                port.idle(delay)
            port.send(Frame(index=index, time=index / RATE, image=image))


class Score:
    """The results in a run's folder, beside the film's truth."""

    def __init__(self, film: Film, out: Path) -> None:
        self._film, self._out = film, out
        self.tracks, self.labels = _table(out / "tracks.csv"), _table(out / "labels.csv")
        self.overlaps = np.array(
            [iou(_box(row), film.ball_box(float(row["time"]))) for row in self.tracks]
        )
        self.truth = np.array([film.world_from_camera(n / RATE)[:3, 3] for n in range(FRAMES)])
        posed = np.loadtxt(out / "trajectory.txt", ndmin=2).reshape(-1, 8)
        target = self.truth[np.round(posed[:, 0] * RATE).astype(int)]
        self.true_from_map = similarity(posed[:, 1:4], target) if len(posed) else np.eye(4)
        self.path = self.moved(posed[:, 1:4])
        self.error = float(np.sqrt(((self.path - target) ** 2).sum(1).mean()))
        settled = [r for r in self.labels if float(r["time"]) % SECONDS_PER_KIND > _WINDOW_SECONDS]
        self.accuracy = np.mean([r["label"] == film.kind(float(r["time"])) for r in settled])

    def moved(self, points: Doubles) -> Doubles:
        return np.asarray(points @ self.true_from_map[:3, :3].T + self.true_from_map[:3, 3])

    def lines(self) -> list[str]:
        length = np.linalg.norm(np.diff(self.truth, axis=0), axis=1).sum()
        return [
            f"camera path: error {1000 * self.error:.1f} mm, {self.error / length:.2%} of "
            f"{length:.1f} m; {len(self.path) / FRAMES:.0%} of frames posed",
            f"ball:        mean overlap with the true box {self.overlaps.mean():.2f}, "
            f"least {self.overlaps.min():.2f}",
            f"texture:     {self.accuracy:.0%} right, from {_WINDOW_SECONDS:g} s after each change",
        ]

    def draw(self, video: Path, picture: Path) -> None:
        from matplotlib.figure import Figure

        with open_source(video, start=1.8 * SECONDS_PER_KIND) as frames:
            shown: Image = next(iter(frames)).image
        cloud = (self._out / "map.ply").read_bytes().partition(b"end_header\n")[2]
        points = self.moved(np.frombuffer(cloud, "<f4").reshape(-1, 4)[:, :3].astype(float))
        figure = Figure(figsize=(12, 4.8), layout="constrained")
        view, plan = figure.subplots(1, 2, width_ratios=(4, 3))
        view.imshow(shown[..., ::-1])
        view.set(title="Corners, the ball and the screen's texture")
        view.set_axis_off()
        plan.scatter(points[:, 0], points[:, 2], 2, "0.6", label="map")
        plan.plot(self.truth[:, 0], self.truth[:, 2], "k", linewidth=4, label="true path")
        plan.plot(self.path[:, 0], self.path[:, 2], "orange", linewidth=1.5, label="live estimate")
        plan.set(title="From above, in metres", xlim=(-5, 5), ylim=(-1.5, 7), aspect="equal")
        plan.legend(loc="lower right")
        figure.savefig(picture, dpi=100)


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _box(row: dict[str, str]) -> Box:
    return float(row["x"]), float(row["y"]), float(row["w"]), float(row["h"])
