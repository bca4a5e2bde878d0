import csv
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from kinopsis.core.synthetic.walker import GAITS, JOINTS, Walker
from kinopsis.stream import Publisher, subscribe
from kinopsis.stream.messages.labels import Joints, Skeleton
from kinopsis.stream.models import load_model, save_model
from support import recognition as made
from support.clips import write_clip
from support.processes import kinopsis, refusal, started
from support.recognition import KINDS, RATE, texture


def table(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder of clips, and the model that `train` makes of it. One label looks like a formula."""
    folder = tmp_path_factory.mktemp("textures")
    for kind, label in zip(KINDS, ("=flames", "smoke, grey", "waves"), strict=True):
        (folder / "clips" / label).mkdir(parents=True)
        (folder / "clips" / label / ".DS_Store").touch()
        for seed in range(2):
            write_clip(folder / f"clips/{label}/g{seed}_0.mp4", images=texture(kind, seed))
        write_clip(folder / f"{kind}.mp4", images=texture(kind, 7))
    done = kinopsis("train", "clips", "--kind", "texture", "--out", "a.model", cwd=folder)
    assert "leaving one group out: 100.0% (6 of 6; 2 groups)" in done.stdout
    return folder


def test_train_draws_its_confusion_and_overwrites_nothing(folder):
    assert (folder / "a.model.confusion.png").read_bytes().startswith(b"\x89PNG")
    assert "exists already" in refusal("train", "clips", "--out", "a.model", cwd=folder)


def test_classify_answers_for_good_files_and_names_bad_ones(folder):
    (folder / "broken.mp4").write_bytes(b"no video" * 100)
    files = "flames.mp4", "broken.mp4", "smoke.mp4"
    done = kinopsis("classify", "a.model", *files, status=2, cwd=folder)
    found = [(row["file"], row["label"]) for row in table(done.stdout)]
    assert found == [("flames.mp4", "'=flames"), ("smoke.mp4", "smoke, grey")]
    assert done.stderr.startswith("kinopsis: broken.mp4: ")


def test_a_folder_with_one_class_is_refused(tmp_path):
    (tmp_path / "clips/sea").mkdir(parents=True)
    assert "only the class 'sea'" in refusal("train", "clips", "--out", "a.model", cwd=tmp_path)
    assert not (tmp_path / "a.model").exists()


def test_two_runs_write_the_same_labels(folder):
    for out in ("one", "two"):
        kinopsis("run", "waves.mp4", "--classify", "a.model", "--segment", "--out", out, cwd=folder)
    text = (folder / "one/labels.csv").read_text()
    assert text == (folder / "two/labels.csv").read_text()
    assert text.startswith("frame,time,target,label,confidence\n0,0.000000,frame,unknown,0.000\n")
    assert [row["frame"] for row in table(text)] == [str(n) for n in range(36)]
    assert table(text)[-1]["label"] == "waves"
    assert table((folder / "one/segments.csv").read_text())[-1]["label"] == "waves"


def test_a_region_outside_the_frame_is_refused(folder):
    line = refusal(
        "run", "waves.mp4", "--classify", "a.model", "--region", "70,0,30,30", cwd=folder
    )
    assert "64x64" in line


def test_the_node_loads_neither_scikit_learn_nor_a_decoder(folder):
    program = (
        "import sys; from kinopsis.nodes.classifier import *;"
        "ClassifierNode(ClassifierSettings(models=['a.model']));"
        "assert not {'sklearn', 'av', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)


def test_a_running_node_is_taught_and_the_model_is_kept(tmp_path):
    images, stop = texture("waves", 0, 60), threading.Event()

    def film():
        with Publisher("frames") as camera:
            number = 0
            while not stop.wait(0.02):
                camera.send(images[number % len(images)], number / RATE)
                number += 1

    camera = threading.Thread(target=film)
    with started("run", "bus", "--region", "0,0,64,64", "--out", "out", cwd=tmp_path) as run:
        camera.start()
        try:
            with subscribe("labels", timeout=100) as labels:
                assert next(labels).labels[0].label == "unknown"
                assert "called 'unknown'" in refusal("teach", "unknown")
                kinopsis("teach", "sea", "--seconds", 1, "--save", "a.model", cwd=tmp_path)
                assert any(each.labels[0].label == "sea" for each in labels)
            kinopsis("teach", "--save", "b.model", cwd=tmp_path)
        finally:
            stop.set()
            camera.join()
        assert run.wait(60) == 0
    for name in ("a.model", "b.model", "out/taught_texture.model"):
        assert load_model(tmp_path / name).names == ("sea",)


def test_gait_from_tables_and_from_a_topic(tmp_path):
    for gait in GAITS:
        for seed in range(3):
            made.write_rows(tmp_path / f"walks/{gait}/p{seed}_0.csv", made.joint_rows(gait, seed))
    kinopsis("train", "walks", "--kind", "gait", "--out", "a.model", cwd=tmp_path)
    made.write_rows(tmp_path / "new.csv", made.joint_rows("limp", 7), ";")
    done = kinopsis("classify", "a.model", "new.csv", cwd=tmp_path)
    assert table(done.stdout)[0]["label"] == "limp"

    times = np.arange(3000) / RATE
    with (
        started("run", "bus", "--classify", "a.model", cwd=tmp_path),
        Publisher("joints") as out,
        subscribe("labels", timeout=0.01) as labels,
    ):
        for index, positions in enumerate(Walker("march", 7).joints(times)):
            people = (Skeleton(id=4, positions=positions),)
            out.send(Joints(index=index, time=times[index], names=JOINTS, people=people))
            try:
                (label,) = next(labels).labels
            except TimeoutError:
                time.sleep(0.02)
                continue
            if label.confidence and label.label != "unknown":
                break
    assert (label.target, label.label) == ("person4", "march")


def test_gait_of_a_tracked_person(tmp_path):
    save_model(made.gait_model(), tmp_path / "a.model")
    walker = Walker("walk", 7)
    write_clip(tmp_path / "a.mp4", images=walker.video(made.TIMES))
    kinopsis("run", "a.mp4", "--classify", "a.model", "--out", ".", cwd=tmp_path)
    label, rhythm = (table((tmp_path / f"{n}.csv").read_text())[-1] for n in ("labels", "gait"))
    assert (label["target"], label["label"]) == ("track1", "walk")
    assert float(rhythm["cadence"]) == pytest.approx(walker.cadence, rel=0.05)
