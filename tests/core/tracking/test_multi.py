import numpy as np
import pytest

from kinopsis.core import InputError, MultiTracker
from kinopsis.core.tracking.boxes import iou
from kinopsis.core.tracking.multi import MAX_TARGETS
from support.targets import box_of, picture, thing


def on(tracks, things, least=0.6):
    """Whether the tracks are those of the things, in order."""
    boxes = [track.box for track in tracks]
    return len(boxes) == len(things) and iou(boxes, list(map(box_of, things))).min() > least


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("look", [0, 1], ids=["twins", "unlike"])
@pytest.mark.parametrize("apart", [0, 12])
def test_ids_hold_when_targets_cross(seed, look, apart):
    frames = [(thing(70 + 3 * i, 120), thing(250 - 3 * i, 120 + apart, look)) for i in range(60)]
    many = MultiTracker(seed=seed)
    assert [many.add(box_of(each)) for each in frames[0]] == [1, 2]
    for i, things in enumerate(frames):
        tracks = many.update(picture(*things), i / 30)
    assert on(tracks, frames[-1])


def test_ids_that_auto_gave_hold_when_they_cross():
    many = MultiTracker(auto=True)
    for i in range(70):
        things = thing(50 + 3 * i, 120), thing(270 - 3 * i, 126, 1)
        tracks = many.update(picture(*things), i / 30)
        if i == 20:
            ids = [track.id for track in sorted(tracks, key=lambda track: track.box)]
    assert [track.id for track in sorted(tracks, key=lambda track: track.box)] == ids[::-1]
    assert sorted(ids) == [1, 2]


def test_a_crowd_is_followed_through_a_sudden_turn():
    many = MultiTracker()
    for i in range(50):
        things = [
            thing(30 + 60 * (k % 5), 90 + 110 * (k // 5) - 2 * abs(i - 25), k) for k in range(10)
        ]
        for each in things if i == 0 else ():
            many.add(box_of(each))
        assert on(many.update(picture(*things), i / 30), things, 0.75)


def test_targets_are_added_and_removed_and_no_id_comes_back():
    things, many = (thing(80, 80), thing(200, 150, 1)), MultiTracker()
    image = picture(*things)
    assert many.update(image, 0.0) == ()
    first = many.add(box_of(things[0]))
    assert on(many.update(image, 0.1), things[:1])
    many.remove(first)
    assert many.add(box_of(things[1])) == 2
    (track,) = many.update(image, 0.2)
    assert track.id == 2 and on([track], things[1:])
    with pytest.raises(InputError, match=r"no target 1; the ids are \[2\]"):
        many.remove(first)
    with pytest.raises(InputError, match="320x240"):
        many.add((400, 0, 9, 9))
    with pytest.raises(InputError, match=f"more than {MAX_TARGETS}"):
        for _ in range(MAX_TARGETS):
            many.add((0, 0, 9, 9))


def test_auto_gives_each_moving_thing_one_id_and_ends_it():
    many, seen = MultiTracker(auto=True), set()
    for i in range(150):
        things = thing(30 + 4 * i, 60), thing(400 - 4 * i, 170, 1)
        tracks = many.update(picture(*things), i / 25)
        seen |= {track.id for track in tracks}
        if i in (45, 60):
            assert on(tracks, things)
    assert seen == {1, 2} and tracks == ()


def test_auto_takes_the_limbs_of_one_who_stays_on_the_spot_for_one_thing():
    many = MultiTracker(auto=True)
    for i in range(90):
        reach = 25 + 22 * np.cos(i / 6)
        limbs = [thing(160 + side * reach, 120 + 9 * np.sin(i / 2), 1) for side in (-1, 1)]
        tracks = many.update(picture(*limbs) if i else picture(), i / 25)
        if i == 7:
            assert len(tracks) == 2
    assert [track.id for track in tracks] == [1]


@pytest.mark.parametrize("delay", [0, 6])
def test_a_slow_detector_starts_and_ends_tracks(delay):
    many, path = MultiTracker(memory=1.0), [thing(40 + 3 * i, 100) for i in range(80)]
    for i, at in enumerate(path):
        then = i - delay
        boxes = [box_of(path[then])] if then < 40 else []
        found = (boxes, then / 30) if then >= 0 and i % 3 == 0 else ()
        tracks = many.update(picture(at), i / 30, *found)
        if delay <= i < 50:
            assert on(tracks, [at]) and tracks[0].id == 1
    assert tracks == ()


@pytest.mark.parametrize(
    "boxes", [[(1, 2, 3)], [(1, 2, 3, np.inf)], [(9, 9, -3, 3)], 7, [(0, 0, 9, 9)] * 1001]
)
def test_bad_detections_are_refused(boxes):
    with pytest.raises(InputError, match="detections"):
        MultiTracker().update(picture(), 0.0, boxes)


def test_another_tracker_takes_over_after_a_gap():
    frames = [(thing(40 + 2 * i, 70), thing(280 - 2 * i, 170, 1)) for i in range(70)]
    old, new = MultiTracker(), MultiTracker()
    for each in frames[0]:
        old.add(box_of(each))
    for i in range(20):
        tracks = old.update(picture(*frames[i]), i / 30)
    new.resume(tracks, old.portraits, 19 / 30, old.next_id)
    for i in range(60, 70):
        tracks = new.update(picture(*frames[i]), i / 30)
    assert [(track.id, track.state) for track in tracks] == [(1, "tracking"), (2, "tracking")]
    assert on(tracks, frames[-1]) and new.add((0, 0, 9, 9)) == 3
