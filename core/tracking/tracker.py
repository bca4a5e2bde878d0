"""Follows one box through a video.

    tracker = Tracker(first_image, (280, 200, 80, 80))
    track = tracker.update(image, time)  # .box, .confidence, .state, .covariance, ...

A correlation filter and a colour model score every place in a window around the target. Particles
weigh those scores against the target's motion, and their dominant mode is the result.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Box, Doubles, Floats, Image, checked_image
from kinopsis.core.errors import InputError
from kinopsis.core.filtering.resampling import systematic
from kinopsis.core.tracking.appearance import Appearance
from kinopsis.core.tracking.boxes import Placement, clipped_box, visible_part
from kinopsis.core.tracking.clutter import Clutter
from kinopsis.core.tracking.deformation import SCALE, STRETCH, TURN, refine, relaxed
from kinopsis.core.tracking.panning import Panning
from kinopsis.core.tracking.posterior import Dynamics, Posterior
from kinopsis.core.tracking.search import Search
from kinopsis.core.tracking.track import SHOWN_PARTICLES, Track
from kinopsis.core.tracking.window import Window, shape_in_window

WANDER, INERTIA, AGILITY, COAST = 0.22, 0.6, 0.3, 0.9
_CROSSING = Dynamics(wander=0.06, inertia=0.95, agility=0.08, coasting=0.99)
GATE, GATEW, SGATE = 0.15, 0.3, 0.3
DOUBT = 0.56
VIEW = 0.4
LOST = 0.45


class Company(NamedTuple):
    """What a tracker is told when it is one of several."""

    pan: Doubles  # the camera's motion, measured once for all
    others: Sequence[Track] = ()  # in the last frame
    turn: bool = True  # whether to learn and search in this frame, or only to follow


class Tracker:
    def __init__(self, image: Image, box: Box, seed: int = 0) -> None:
        image = checked_image(image)
        self._frame = image.shape[1], image.shape[0]
        self._target = self._first = Placement.of(clipped_box(box, self._frame))
        self._shape = shape_in_window(self._target)
        self._rng = np.random.default_rng(seed)
        window = Window(image, self._target, self._shape)
        self._appearance = Appearance(window, self._shape)
        self._search = Search(window, self._shape, self._rng)
        self._clutter = Clutter(self._shape)
        self._posterior = Posterior(self._target.centre, self._rng)
        self._panning = Panning()
        self._panning.update(image)
        self._time: float | None = None
        self._turns = 0
        self._unlearnt = 0.0  # frames of 1/30 s since the last turn
        self._recalled = 1.0  # the lasting look's score at the target
        self._drift = np.zeros(2)  # the scene's velocity in the image
        self.track = self._report(1.0)

    def update(self, image: Image, time: float, company: Company | None = None) -> Track:
        """Take in the next image, captured at `time` seconds."""
        image = checked_image(image)
        elapsed = self._advance(image, time)
        pan, others, turn = company or Company(self._panning.update(image))
        rivals = self._rivals(others, elapsed)
        expected = self._target.at(self._posterior.expected(elapsed, pan))
        window = Window(image, expected, self._shape)
        scores = self._appearance.recent.scores(window)
        crossing = self._locate(window, scores, rivals, elapsed, pan)
        centre = self._target.centre
        score = window.at(scores, centre)
        view = self._in_view()
        trust = _ramp(score, GATE, GATE + GATEW) * _ramp(view, VIEW, VIEW + 0.4)
        trust *= 0.1 if crossing else 1
        self._clutter.learn(window, scores, centre, trust)
        if turn:
            recalled = self._appearance.lasting.scores(window)
            self._recalled = window.at(recalled, centre)
            self.dbg = (
                score,
                self._recalled,
                view,
                self._appearance.recent.usual,
                self._appearance.lasting.usual,
                elapsed,
            )
            if trust:
                self._adapt(window, score, trust, view, crossing)
            self._unlearnt = 0.0
            if self._recalled > DOUBT:
                self._search.reset()
                if self._recalled > DOUBT + 0.1 and view > 0.9:
                    self._search.last = self._target
            else:
                look, nearby = self._appearance.lasting, window.peak(recalled)
                found = self._search.step(
                    image, look, pan, self._recalled, nearby, [centre, *rivals]
                )
                if found:
                    self._jump(found)
                    score = self._recalled = 0.8
        self._drift += min(10 * elapsed, 1) * (pan / elapsed - self._drift)
        self.track = self._report(score)
        return self.track

    def _advance(self, image: Image, time: float) -> float:
        """Return the time since the last frame. A clock that stalls or jumps does no harm."""
        if not math.isfinite(time):
            raise InputError(f"a frame's time must be a number of seconds, not {time}")
        elapsed = 1 / 30 if self._time is None or time <= self._time else float(time - self._time)
        elapsed, self._time = min(max(elapsed, 1 / 240), 0.3), time
        self._unlearnt += 30 * elapsed
        if image.shape[1::-1] != self._frame:
            across, down = image.shape[1] / self._frame[0], image.shape[0] / self._frame[1]
            self._frame = image.shape[1], image.shape[0]
            self._first = self._first.zoomed(across, down)
            self._search.last = self._search.last.zoomed(across, down)
            self._jump(self._target.zoomed(across, down))
        return elapsed

    def _rivals(self, others: Sequence[Track], elapsed: float) -> list[Doubles]:
        """Where the other targets of about this size should be now."""
        rivals = []
        for other in others:
            place = Placement.of(other.box)
            if other.state == "tracking" and 0.6 < place.size / self._target.size < 1.7:
                vx, vy = other.velocity
                rivals.append((place.x + elapsed * vx, place.y + elapsed * vy))
        return list(np.array(rivals))

    def _locate(
        self, window: Window, scores: Floats, rivals: list[Doubles], elapsed: float, pan: Doubles
    ) -> bool:
        """Move the posterior. While another target overlaps this one, motion counts for more."""
        evidence = scores - self._clutter.penalty(window, pan)
        own = self._posterior.centre + elapsed * self._posterior.velocity + pan
        size, crossing = self._target.size, False
        if near := [rival for rival in rivals if math.dist(rival, own) < 2.5 * size]:
            evidence -= self._clutter.claimed(window, own, near)
            crossing = any((abs(rival - own) < self._target.box[2:]).all() for rival in near)
        if crossing:
            evidence = 0.5 * (evidence - 0.15)
        dynamics = _CROSSING if crossing else Dynamics(WANDER, INERTIA, AGILITY, COAST)
        self._posterior.update(window, evidence, dynamics, size, elapsed, pan)
        self._posterior.centre = np.minimum(np.maximum(self._posterior.centre, 0), self._frame)
        self._target = self._target.at(self._posterior.centre)
        return crossing

    def _adapt(
        self, window: Window, score: float, trust: float, view: float, crossing: bool
    ) -> None:
        self._turns += 1
        gain = _ramp(score, SGATE, SGATE + GATEW) * _ramp(view, 0.6, 0.9)
        if gain and not crossing:
            kinds = SCALE, (STRETCH, TURN)[self._turns % 2]
            weights = self._appearance.filter.weights
            self._target = refine(window, self._target, self._shape, weights, kinds, gain)
        self._target = relaxed(self._target, self._first, 1.5 * max(self._frame))
        centre = self._target.centre
        rate = self._appearance.learn(window, centre, score, self._recalled, trust, self._unlearnt)
        if rate:
            self._search.learn(window, centre, rate)

    def _jump(self, place: Placement) -> None:
        self._target = place
        self._posterior.restart(place.centre)
        self._clutter = Clutter(self._shape)
        recent = self._appearance.recent
        recent.usual = max(recent.usual, self._appearance.lasting.usual)

    def _in_view(self) -> float:
        box = self._target.box
        part = visible_part(box, self._frame)
        return part[2] * part[3] / (box[2] * box[3])

    def _report(self, score: float) -> Track:
        particles = self._posterior.particles
        shown = systematic(particles.weights, self._rng, SHOWN_PARTICLES)
        vx, vy = (self._posterior.velocity + self._drift).tolist()
        return Track(
            box=visible_part(self._target.box, self._frame),
            confidence=min(max(score, 0.0), 1.0),
            state="tracking" if score > LOST else "lost",
            velocity=(vx, vy),
            covariance=particles.covariance[:2, :2],
            particles=particles.states[shown, :2].astype(np.float32),
        )


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)
