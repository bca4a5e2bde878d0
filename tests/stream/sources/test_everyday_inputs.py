"""The sample inputs that come with the research footage, each against its stated outcome."""

import json
import runpy

import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.stream import load_camera, open_source


def entries(shared, *kinds):
    expected = json.loads((shared / "inputs/expected.json").read_text())
    return [(shared / "inputs" / k, v) for k, v in expected.items() if v["kind"] in kinds]


def assert_refused(load, path):
    with pytest.raises(InputError) as refusal:
        load(path)
    assert path.name in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_videos_and_folders(shared, caplog, subtests):
    frame_number = runpy.run_path(shared / "inputs/frame_number.py")["frame_number"]
    for path, expected in entries(shared, "video", "folder"):
        with subtests.test(path.name):
            caplog.clear()
            if expected["outcome"] == "error":
                assert_refused(open_source, path)
                continue
            source = open_source(path)
            frames = list(source)
            assert bool(caplog.records) == (expected["outcome"] == "warn")
            assert len(frames) == expected["frames"]
            assert source.count in (None, len(frames))
            numbers = list(range(expected["first_number"], expected["last_number"] + 1))
            assert [frame_number(frame.image) for frame in frames] == numbers
            shape = (expected["height"], expected["width"], 3)[: 2 + expected["colour"]]
            assert {frame.image.shape for frame in frames} == {shape}
            assert len(np.unique(frames[-1].image)) >= expected.get("min_grey_levels", 2)
            times = np.array([frame.time for frame in frames]) - frames[0].time
            if "times_s" in expected:
                assert times == pytest.approx(
                    np.subtract(expected["times_s"], expected["times_s"][0]), abs=2e-3
                )
            if expected["last_time_s"]:
                span = expected["last_time_s"] - expected["first_time_s"]
                assert times[-1] == pytest.approx(span, abs=2e-3)
                assert source.rate == pytest.approx((len(frames) - 1) / span, rel=0.05)
            for first in range(1, len(frames), 7):
                part = next(iter(open_source(path, start=times[first])))
                assert (frame_number(part.image), part.time) == (numbers[first], frames[first].time)


def test_calibrations(shared, caplog, subtests):
    for path, expected in entries(shared, "calibration"):
        with subtests.test(path.name):
            caplog.clear()
            if expected["outcome"] == "error":
                assert_refused(lambda path: load_camera(path, (320, 240)), path)
                continue
            camera = load_camera(path, (320, 240))
            assert bool(caplog.records) == (expected["outcome"] == "warn")
            for name in "width", "height", "fx", "fy", "cx", "cy", "model", "distortion":
                assert getattr(camera, name) == pytest.approx(expected[name]), name
