"""The tracker as a user meets it: a real process, its commands and its files."""

import csv
import os
import signal

import cv2
import numpy as np
import pytest

from kinopsis.core.tracking.boxes import iou
from kinopsis.stream import Detections, Publisher, subscribe
from support.processes import eventually, kinopsis, refusal, started
from support.targets import box_of, picture, thing


def things(frame):
    return thing(40 + 3 * frame, 70), thing(280 - 3 * frame, 170, 1)


def typed(each):
    return ",".join(map(str, box_of(each)))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Two things, of which the second vanishes at frame 30."""
    folder = tmp_path_factory.mktemp("clip")
    for frame in range(45):
        cv2.imwrite(str(folder / f"{frame:03}.png"), picture(*things(frame)[: 1 + (frame < 30)]))
    return folder


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_tracks_are_written_as_a_table_and_in_the_mot_format(clip, tmp_path):
    boxes = [word for each in things(0) for word in ("--track", typed(each))]
    kinopsis("run", clip, *boxes, "--rate", 30, "--out", tmp_path)
    table = rows(tmp_path / "tracks.csv")
    assert ",".join(table[0]) == "frame,time,id,x,y,w,h,vx,vy,confidence,state"
    assert [(int(r["frame"]), int(r["id"])) for r in table] == [
        (frame, id) for frame in range(45) for id in (1, 2)
    ]
    seen = [row for row in table if row["state"] == "tracking"]
    assert len(seen) == 45 + 30
    found = [[float(row[key]) for key in "xywh"] for row in seen]
    assert iou(found, [box_of(things(int(r["frame"]))[int(r["id"]) - 1]) for r in seen]).min() > 0.8
    mot = np.loadtxt(tmp_path / "tracks_mot.txt", delimiter=",")
    assert mot[:, 0].tolist() == [int(row["frame"]) + 1 for row in seen]
    assert mot[:, 2:6] == pytest.approx(np.add(found, (1, 1, 0, 0)), abs=0.011)


def test_auto_finds_both_things(clip, tmp_path):
    kinopsis("run", clip, "--track", "auto", "--rate", 30, "--out", tmp_path)
    assert {row["id"] for row in rows(tmp_path / "tracks.csv")} == {"1", "2"}


@pytest.mark.parametrize("box", ["400,300,40,40", "50,50,0,0"])
def test_a_bad_box_is_refused_with_the_frame_size(clip, tmp_path, box):
    assert "320x240" in refusal("run", clip, "--track", box, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_commands_detections_and_a_restart(tmp_path):
    with (
        subscribe("status", timeout=200) as statuses,
        subscribe("tracks", timeout=0.3) as published,
        started("run", "bus", "--track", "detections", "--out", tmp_path) as run,
        Publisher("frames") as frames,
        Publisher("detections") as detections,
    ):
        sent = []

        def show(scene, until, detected=None):
            for _ in range(300):
                index, time = len(sent), len(sent) / 30
                sent.append(index)
                if detected is not None:
                    detections.send(Detections(index=index, time=time, boxes=detected))
                frames.send(picture(*scene), time)
                try:
                    tracks = next(published).tracks
                except TimeoutError:
                    continue
                if until({track.id: track for track in tracks if track.state == "tracking"}):
                    return tracks
            pytest.fail("it never happened")

        pid = next(
            s.nodes["tracker"].pid for s in statuses if s.nodes["tracker"].state != "starting"
        )
        show(things(0), lambda seen: not seen)
        assert kinopsis("add", typed(things(0)[0])).stdout == "1\n"
        assert "320x240" in refusal("add", "999,0,9,9")
        tracks = show(things(0), lambda seen: set(seen) == {1, 2}, [box_of(things(0)[1])])
        assert iou([t.box for t in tracks], list(map(box_of, things(0)))).min() > 0.9
        eventually(lambda: len(rows(tmp_path / "tracks.csv")) > 1)  # on disk while it runs

        os.kill(pid, signal.SIGKILL)
        truth = box_of(things(10)[0])
        show(things(10), lambda seen: set(seen) == {1, 2} and iou(seen[1].box, truth) > 0.7)
        show(things(10), lambda seen: set(seen) == {1}, [])
        assert "no target 2" in refusal("remove", 2)
        kinopsis("remove", 1)
        assert show(things(10), lambda seen: not seen) == ()
        assert kinopsis("add", typed(things(10)[0])).stdout == "3\n"
        frames.close()
        assert run.wait(60) == 0
