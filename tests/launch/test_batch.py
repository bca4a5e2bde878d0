import json
import shutil
import sys
from contextlib import ExitStack

import psutil
import pytest

from support.processes import alive, eventually, kinopsis, refusal, started
from support.toy_nodes import launch_file


@pytest.fixture
def clips(tmp_path, short_clip):
    """Folders of 40, 41, ... frames."""
    for number in range(4):
        (tmp_path / f"clip{number}").mkdir()
        for image in sorted(short_clip.iterdir())[number : 40 + 2 * number]:
            shutil.copy(image, tmp_path / f"clip{number}")
    return sorted(tmp_path.glob("clip?"))


def test_a_bad_file_stops_no_other_and_a_second_run_resumes(tmp_path, clips):
    file, out = launch_file(tmp_path, clips[1]), tmp_path / "all"
    (tmp_path / "bad.mp4").write_text("not a video")
    said = kinopsis("batch", file, tmp_path / "bad.mp4", *clips[:2], "--out", out, status=1).stderr
    assert "2 done, 1 failed" in said
    kinopsis("launch", file)
    assert (out / "clip1/tracks.csv").read_bytes() == (tmp_path / "out/tracks.csv").read_bytes()

    written = (out / "clip1/tracks.csv").stat().st_mtime_ns
    assert (
        "1 done, 0 failed, 2 done before"
        in kinopsis("batch", file, *clips[:3], "--out", out).stderr
    )
    assert (out / "clip1/tracks.csv").stat().st_mtime_ns == written
    assert sorted(path.name for path in out.iterdir()) == ["clip0", "clip1", "clip2"]
    assert "other settings" in refusal("batch", file, *clips, "--out", out, "--set=meter.every=2")
    min(clips[0].iterdir()).unlink()
    assert "clip0 holds results" in refusal("batch", file, *clips, "--out", out)


def test_a_cluster_finishes_although_a_worker_is_killed(tmp_path, clips):
    file, out = launch_file(tmp_path, clips[0], meter="seconds = 0.02"), tmp_path / "all"
    contact = tmp_path / "scheduler.json"
    common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"

    def dask(*arguments):
        flags = *common, "--scheduler-file", contact
        return started("-m", "dask", *arguments, *flags, program=sys.executable, cwd=tmp_path)

    with ExitStack() as running:
        running.enter_context(dask("scheduler", "--port", 0))
        eventually(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [
            running.enter_context(dask("worker", "--no-nanny", "--nthreads", 1)) for _ in "ab"
        ]
        batch = running.enter_context(
            started("batch", file, *clips, "--out", out, "--scheduler", address)
        )
        busy = eventually(
            lambda: [w for w in workers if len(psutil.Process(w.pid).children(recursive=True)) > 3]
        )
        orphans = psutil.Process(busy[0].pid).children(recursive=True)
        busy[0].kill()
        assert batch.wait(200) == 0, batch.stderr.read()
        eventually(lambda: not any(map(alive, orphans)))
    kinopsis("launch", file)
    assert (out / "clip0/tracks.csv").read_bytes() == (tmp_path / "out/tracks.csv").read_bytes()
    frames = [
        json.loads((each / "summary.json").read_text())["frames"] for each in sorted(out.iterdir())
    ]
    assert frames == [40, 41, 42, 43]
