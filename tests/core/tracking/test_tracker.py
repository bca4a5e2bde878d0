import json

import cv2
import numpy as np
import pytest

from kinopsis.core import InputError, Tracker
from kinopsis.core.tracking.boxes import iou
from kinopsis.stream import open_source
from support.targets import box_of, picture, thing


def follow(path, draw=picture, seed=0, times=None):
    """The tracks of all frames but the first. `draw` makes a frame of the target."""
    tracker = Tracker(draw(path[0]), box_of(path[0]), seed=seed)
    times = np.arange(len(path)) / 30 if times is None else times
    return [tracker.update(draw(at), time) for at, time in zip(path[1:], times[1:], strict=True)]


def overlaps(tracks, path):
    return iou([track.box for track in tracks], [box_of(at) for at in path[-len(tracks) :]])


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("step", [1, 3])
def test_box_velocity_and_covariance_agree_with_the_truth(grey, step):
    frames = np.arange(0, 60, step)
    path = [thing(60 + 3 * i, 160 - 1.5 * i) for i in frames]
    tracks = follow(path, lambda at: picture(at)[..., 1] if grey else picture(at), 0, frames / 30)
    assert overlaps(tracks, path).min() > 0.8
    assert {track.state for track in tracks} == {"tracking"}
    assert np.mean([t.velocity for t in tracks[-10:]], axis=0) == pytest.approx((90, -45), abs=12)
    for track, at in zip(tracks, path[1:], strict=True):
        error = np.add(track.box[:2], np.divide(track.box[2:], 2)) - at[:2]
        assert error @ np.linalg.solve(track.covariance, error) < 16
    assert np.median([np.trace(track.covariance) for track in tracks]) < 4**2


@pytest.mark.parametrize("rate", [1.015, 0.988])
def test_it_follows_growth_while_turning(rate):
    path = [thing(130 + i, 120, scale=rate**i, degrees=2 * i) for i in range(60)]
    assert overlaps(follow(path), path)[-10:].min() > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_it_is_lost_while_the_target_is_away_and_finds_it_anywhere(seed):
    path = [thing(60 + i, 60) for i in range(20)] + [thing(-99, -99)] * 40
    path += [thing(260 - i, 190) for i in range(25)]
    tracks = follow(path, seed=seed)
    assert {track.state for track in tracks[20:58]} == {"lost"}
    assert np.trace(tracks[50].covariance) > 100 * np.trace(tracks[10].covariance)
    assert {track.state for track in tracks[-12:]} == {"tracking"}
    assert overlaps(tracks[-12:], path).min() > 0.6


def test_it_is_lost_beyond_the_edge_and_back_on_return():
    path = [thing(240 + 4 * (40 - abs(i - 40)), 100) for i in range(85)]
    tracks = follow(path)
    assert {track.state for track in tracks[28:52]} == {"lost"}
    assert tracks[-1].state == "tracking" and overlaps(tracks[-10:], path).min() > 0.7


@pytest.mark.parametrize("heading", [0, 1, 2.5, 4.4])
def test_an_exact_copy_that_passes_in_front_does_not_take_the_track(heading):
    def draw(at):
        offset = (3 * (at[0] - 160) + 8j) * np.exp(1j * heading)
        return picture(at, thing(at[0] + offset.real, at[1] + offset.imag))

    path = [thing(130 + i, 120) for i in range(60)]
    assert overlaps(follow(path, draw), path)[-8:].min() > 0.7


@pytest.mark.parametrize("zoom", [3, 8])
def test_large_frames_give_boxes_in_their_own_pixels(zoom):
    path = [thing(140 + 2 * i, 120) for i in range(10)]
    images = [cv2.resize(picture(at), None, fx=zoom, fy=zoom) for at in path]
    tracker = Tracker(images[0], np.multiply(box_of(path[0]), zoom))
    last = [tracker.update(image, i / 30) for i, image in enumerate(images)][-1]
    assert np.divide(last.box, zoom) == pytest.approx(box_of(path[-1]), abs=1)


def test_a_seed_repeats_exactly():
    path = [thing(100 + 2 * i, 100) for i in range(8)]
    first, again, other = ([t.box for t in follow(path, seed=seed)] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "box", [(100, 80, 36, 36), (0, 0, 320, 240), (5, 100, 300, 4), (9, 9, 1, 1)]
)
@pytest.mark.parametrize("blank_first", [False, True])
@pytest.mark.filterwarnings("error")
def test_blank_frames_odd_clocks_and_new_sizes_give_finite_results(box, blank_first):
    seen = picture(thing(118, 98))
    blanks = [np.full_like(seen, level) for level in (0, 255, 128)]
    images = [*blanks * 4, seen, seen[..., 0], cv2.resize(seen, (64, 36)), seen[:1, :1], seen]
    tracker = Tracker(blanks[0] if blank_first else seen, box)
    for i, image in enumerate(images):
        track = tracker.update(image, (0, 0, 1e9, -5)[i % 4])
        numbers = [*track.box, *track.velocity, *track.covariance.flat, *track.particles.flat]
        assert np.isfinite(numbers).all() and 0 <= track.confidence <= 1


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((400, 300, 40, 40), "outside the 320x240 frame"),
        ((50, 50, 0, 0), "empty.*320x240"),
        ((50, 50, -9, 9), "empty"),
        ((1, 2, 3), "four numbers"),
        ((1, 2, 3, np.nan), "finite"),
    ],
)
def test_bad_boxes_are_refused(box, words):
    with pytest.raises(InputError, match=words):
        Tracker(picture(), box)


def test_bad_frames_and_times_are_refused_and_do_no_harm():
    image = picture(thing(100, 100))
    tracker = Tracker(image, box_of(thing(100, 100)))
    for bad, time in [(None, 0), (image / 255, 0), (image, np.nan), (image, "now")]:
        with pytest.raises(InputError):
            tracker.update(bad, time)
    assert iou(tracker.update(image, 0.1).box, box_of(thing(100, 100))) > 0.9


def test_the_sample_boxes(shared, caplog):
    expected = json.loads((shared / "inputs/expected.json").read_text())["video/plain.mp4"]
    first, *rest = open_source(shared / "inputs/video/plain.mp4")
    for case in expected["boxes"]:
        caplog.clear()
        if case["outcome"] == "error":
            with pytest.raises(InputError, match="320x240"):
                Tracker(first.image, case["xywh"])
            continue
        tracker = Tracker(first.image, case["xywh"])
        assert ("Clipped" in caplog.text) == (case["outcome"] == "warn")
        assert tracker.track.box == pytest.approx(case.get("clipped_xywh", case["xywh"]))
        last = [tracker.update(frame.image, frame.time) for frame in rest][-1]
        assert iou(last.box, case.get("last_xywh", last.box)) > 0.9
