"""Follows many targets, and gives each a lasting id.

    many = MultiTracker(auto=True)
    many.add((280, 200, 80, 80))
    for track in many.update(image, time):
        ...

A target that the user added ends only when the user removes it. Others start and end with
evidence: the boxes of a detector, or with `auto` those of things that move.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Box, Image, checked_image
from kinopsis.core.clock import Stopwatch
from kinopsis.core.errors import InputError
from kinopsis.core.threads import one_thread
from kinopsis.core.tracking.association import associate
from kinopsis.core.tracking.boxes import (
    MAX_DETECTIONS,
    Placement,
    checked_detections,
    clipped_box,
    union,
    visible_part,
)
from kinopsis.core.tracking.panning import Panning
from kinopsis.core.tracking.portrait import portray, recognise
from kinopsis.core.tracking.target import Target
from kinopsis.core.tracking.track import Portrait, TargetTracker, Track
from kinopsis.core.tracking.tracker import Company, Tracker

MAX_TARGETS = 100
_MEMORY_BYTES = 128 << 20
_CROWD = 6  # targets, from which the easy ones are measured only in every second frame
_SMALLEST = 4  # pixels a side, of a box that starts a track
_CONFIRMATIONS = 5  # frames in a row on which a moving thing must show
_PORTRAIT_PERIOD = 0.2  # seconds

Start = Callable[[Image, Box, int], TargetTracker]  # from an image, a box and a seed


class _Moment(NamedTuple):
    time: float
    image: Image
    boxes: dict[int, Box]


@dataclass
class _Movers:
    """Moving things, and for how many frames in a row each has shown."""

    find: Callable[[Image, float], list[Box]]
    boxes: list[Box] = field(default_factory=list)
    streaks: list[int] = field(default_factory=list)

    def update(self, image: Image, time: float) -> None:
        boxes = self.find(image, time)[:MAX_DETECTIONS]
        touched = associate(boxes, self.boxes).touched
        self.streaks = [1 + max((self.streaks[i] for i in each), default=0) for each in touched]
        self.boxes = boxes


class MultiTracker:
    """`memory` is how many seconds of frames to keep, for detections that arrive late."""

    def __init__(
        self, start: Start = Tracker, auto: bool = False, memory: float = 0.0, seed: int = 0
    ) -> None:
        self.next_id = 1
        self._start, self._memory, self._seed = start, memory, seed
        self._targets: dict[int, Target] = {}
        self._waiting: dict[int, Box] = {}
        self._past: deque[_Moment] = deque()
        self._size: tuple[int, int] | None = None
        self._panning = Panning()
        self._frames, self._stopwatch = 0, Stopwatch()
        self._movers = None
        if auto:
            finder = import_module("kinopsis.core.tracking.motion").MotionFinder()
            self._movers = _Movers(finder.update)

    def check(self, size: tuple[int, int]) -> None:
        """Give the frames' width and height early, so that bad boxes are refused at once."""
        self._waiting = {id: clipped_box(box, size) for id, box in self._waiting.items()}
        self._size = size

    def add(self, box: Box) -> int:
        """Follow this box of the next image, and return its id."""
        if len(self._targets) + len(self._waiting) >= MAX_TARGETS:
            raise InputError(f"cannot follow more than {MAX_TARGETS} targets")
        self._waiting[self.next_id] = clipped_box(box, self._size) if self._size else box
        self.next_id += 1
        return self.next_id - 1

    def remove(self, id: int) -> None:
        known = [*self._targets, *self._waiting]
        if id not in known:
            raise InputError(f"there is no target {id}; the ids are {sorted(known)}")
        self._targets.pop(id, None)
        self._waiting.pop(id, None)

    @one_thread
    def update(
        self,
        image: Image,
        time: float,
        detections: Iterable[Box] | None = None,
        detected_at: float | None = None,
    ) -> tuple[Track, ...]:
        """Return a track for each target, in order of id.

        `detections` is all that a detector saw at the time `detected_at`, by default in this image.
        """
        image = checked_image(image)
        self._size = image.shape[1], image.shape[0]
        detections = None if detections is None else checked_detections(detections)
        elapsed = self._stopwatch.lap(time)
        followed = bool(self._targets)
        if followed:
            self._follow(image, time, elapsed)
        now = _Moment(time, image, {})
        for id in list(self._waiting):
            self._begin(id, clipped_box(self._waiting.pop(id), self._size), [now], added=True)
        now.boxes.update((id, target.track.box) for id, target in self._targets.items())
        if detections is not None:
            boxes = [visible_part(box, self._size) for box in detections]
            moments = [*self._past, now]
            when = time if detected_at is None else detected_at
            first = min(range(len(moments)), key=lambda i: abs(moments[i].time - when))
            self._take_evidence(boxes, [True] * len(boxes), moments[first:], blobs=False)
        if self._movers:
            self._movers.update(image, time)
            ripe = [streak >= _CONFIRMATIONS for streak in self._movers.streaks]
            now.boxes.update((id, target.track.box) for id, target in self._targets.items())
            self._take_evidence(self._movers.boxes, ripe, [now], blobs=True)
        if self._targets and not followed:
            self._panning.update(image)
        self._remember(now)
        return tuple(replace(self._targets[id].track, id=id) for id in sorted(self._targets))

    @property
    def portraits(self) -> tuple[Portrait, ...]:
        return tuple(
            Portrait(id=id, added=target.added, pixels=target.portrait)
            for id, target in self._targets.items()
        )

    def resume(
        self, tracks: Iterable[Track], portraits: Iterable[Portrait], time: float, next_id: int
    ) -> None:
        """Take over the targets that another `MultiTracker` had at that time."""
        by_id = {track.id: replace(track, state="lost", confidence=0.0) for track in tracks}
        self.next_id = next_id
        self._waiting.clear()
        self._targets.clear()
        for each in portraits:
            track = by_id[each.id]
            self._targets[each.id] = Target(
                each.id, each.added, track, None, each.pixels, track.box, time, time, time
            )

    def _follow(self, image: Image, time: float, elapsed: float) -> None:
        crowd = {id: target.track for id, target in self._targets.items()}
        pan = self._panning.update(image)
        size = image.shape[1], image.shape[0]
        self._frames += 1
        pace = min(1 + len(crowd) // 3, 4)  # in a crowd, each target learns less often
        for target in self._targets.values():
            if target.tracker is None:
                self._seek(target, image, time)
            elif isinstance(target.tracker, Tracker):
                others = [track for id, track in crowd.items() if id != target.id]
                target.pan = target.pan + pan
                rests = len(crowd) >= _CROWD and (self._frames + target.id) % 2
                if rests and target.coast(others, pan, elapsed, size):
                    continue
                company, target.pan = Company(target.pan, others, pace), np.zeros(2)
                target.track = target.tracker.update(image, time, company)
            else:
                target.track = target.tracker.update(image, time)
            if target.track.confidence > 0.8 and abs(time - target.portrayed) > _PORTRAIT_PERIOD:
                target.portrait, target.portrayed = portray(image, target.track.box), time

    def _seek(self, target: Target, image: Image, time: float) -> None:
        """Look where its velocity has taken it; failing that, at a new place in each frame."""
        size = image.shape[1], image.shape[0]
        box, gap = target.track.box, time - target.born
        expected = np.array(Placement.of(box)[:2]) + min(gap, 1) * np.array(target.track.velocity)
        anywhere = np.random.default_rng(abs(round(1000 * gap))).random(2) * size
        for around in (expected.clip(0, size), anywhere):
            found = recognise(image, target.portrait, box, around)
            if found and min((found := visible_part(found, size))[2:]) >= 1:
                self._begin(target.id, found, [_Moment(time, image, {})], target.added)
                return

    def _begin(self, id: int, box: Box, moments: Sequence[_Moment], added: bool = False) -> None:
        """Start a tracker at the first moment, and bring it to the last in a few steps."""
        first, now = moments[0], moments[-1]
        tracker = self._start(first.image, box, self._seed + id - 1)
        for moment in moments[: 0 : -math.ceil(len(moments) / 5)][::-1]:
            tracker.update(moment.image, moment.time)
        old = self._targets.get(id)
        track = replace(tracker.track, velocity=old.track.velocity) if old else tracker.track
        origin, born = (old.origin, old.born) if old else (box, now.time)
        portrait = portray(first.image, box)
        self._targets[id] = Target(
            id, added, track, tracker, portrait, origin, born, now.time, now.time
        )
        for moment in moments[:-1]:
            moment.boxes[id] = box

    def _take_evidence(
        self, boxes: list[Box], ripe: list[bool], moments: Sequence[_Moment], blobs: bool
    ) -> None:
        """Confirm, correct, end and start tracks. Unlike detections, blobs may merge and split."""
        then, now = moments[0], moments[-1]
        targets = list(self._targets.values())
        known = [then.boxes.get(target.id, target.track.box) for target in targets]
        reaches = list(map(Target.reach, targets, known)) if blobs else known
        pairs, touched = associate(reaches, boxes)
        taken = {i for each in touched for i in each} if blobs else set(pairs.values())
        for row, target in enumerate(targets):
            if target.added:
                continue
            claims = touched[row] if blobs else [pairs[row]] if row in pairs else []
            if not claims and (blobs or target.track.state == "lost"):
                free = [i for i in range(len(boxes)) if ripe[i] and i not in taken]
                claims = [i for i in free if target.could_be(known[row], boxes[i])][:1]
                taken.update(claims)
            if not claims:
                if target.has_ended(now.time, may_rest=bool(self._movers)):
                    del self._targets[target.id]
                continue
            target.supported, target.misses = now.time, 0
            box = union([boxes[i] for i in claims])
            sharers = [
                other
                for other, each in zip(targets, touched, strict=True)
                if other is not target and not set(claims).isdisjoint(each)
            ]
            if bodies := [other for other in sharers if blobs and target.is_limb_of(other, box)]:
                bodies[0].origin = union([bodies[0].origin, target.origin])
                del self._targets[target.id]
            elif sharers:
                target.disagreements = 0
            elif target.has_strayed(known[row], box, now.time, blobs) and min(box[2:]) >= _SMALLEST:
                self._begin(target.id, box, moments)
        for i, box in enumerate(boxes):
            room = len(self._targets) < MAX_TARGETS
            if ripe[i] and i not in taken and room and min(box[2:]) >= _SMALLEST:
                self._begin(self.next_id, box, moments)
                self.next_id += 1

    def _remember(self, now: _Moment) -> None:
        if self._memory:
            now.boxes.update((id, target.track.box) for id, target in self._targets.items())
            if self._past and self._past[-1].image.shape != now.image.shape:
                self._past.clear()
            self._past.append(now._replace(image=now.image.copy()))
            most = _MEMORY_BYTES // now.image.nbytes
            while len(self._past) > most or abs(now.time - self._past[0].time) > self._memory:
                self._past.popleft()
