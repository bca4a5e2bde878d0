"""Follows one box through a video.

    tracker = Tracker(first_image, (280, 200, 80, 80))
    track = tracker.update(image, time)  # .box, .confidence, .state, .covariance, ...

A correlation filter, a colour model and motion score every place in a window around the target.
Particles weigh those scores against the target's dynamics, and their dominant mode is the result.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinopsis.core.arrays import Box, Doubles, Floats, Image, checked_image
from kinopsis.core.clock import Stopwatch
from kinopsis.core.filtering.resampling import systematic
from kinopsis.core.threads import one_thread
from kinopsis.core.tracking.appearance import Appearance
from kinopsis.core.tracking.boxes import Placement, clipped_box, visible_part
from kinopsis.core.tracking.clutter import Clutter, squared_distance
from kinopsis.core.tracking.curves import ramp
from kinopsis.core.tracking.deformation import Deformation, relaxed
from kinopsis.core.tracking.extent import Extent
from kinopsis.core.tracking.flow import Flow, flow
from kinopsis.core.tracking.panning import Panning
from kinopsis.core.tracking.posterior import Dynamics, Posterior
from kinopsis.core.tracking.presence import RECOGNISED, Presence
from kinopsis.core.tracking.search import Search
from kinopsis.core.tracking.track import SHOWN_PARTICLES, Track
from kinopsis.core.tracking.twin import Twins
from kinopsis.core.tracking.window import Window, shape_in_window

FREE = Dynamics(wander=0.22, inertia=0.6, agility=0.3, coasting=0.9)
CROSSING = Dynamics(wander=0.06, inertia=0.95, agility=0.08, coasting=0.99)
MOTION = 1.1  # the weight of motion beside appearance, for a target that has been moving
WARY = 0.1  # how much more a place must score to draw a tracker that is in doubt
STEADY = 0.75  # above this score, every second frame is enough to learn from
PATROL = 10  # lessons between two looks at the rest of the frame


class Company(NamedTuple):
    """What a tracker is told when it is one of several."""

    pan: Doubles  # the camera's motion, measured once for all
    others: Sequence[Track] = ()  # in the last frame
    pace: int = 1  # learn and search only in one frame of so many


class _Lesson(NamedTuple):
    """The last frame that was studied."""

    window: Window
    target: Placement


class Tracker:
    def __init__(
        self, image: Image, box: Box, seed: int = 0, posterior: type[Posterior] = Posterior
    ) -> None:
        image = checked_image(image)
        self._frame = image.shape[1], image.shape[0]
        self._target = self._first = Placement.of(clipped_box(box, self._frame))
        self._shape = shape_in_window(self._target)
        self._rng = np.random.default_rng(seed)
        window, centre = Window(image, self._target, self._shape), self._target.centre
        self._appearance = Appearance(window, self._shape)
        owned = self._appearance.recent.owned(window)
        self._extent = Extent(owned, window.on_map(centre), self._shape)
        self._deformation = Deformation(window, self._shape)
        self._search = Search(window, self._shape, self._rng)
        self._clutter, self._twins = Clutter(self._shape), Twins(self._shape)
        self._posterior = posterior(centre, self._rng)
        self._presence = Presence()
        self._panning = Panning()
        self._panning.update(image)
        self._stopwatch = Stopwatch()
        self._lesson: _Lesson | None = _Lesson(window, self._target)
        self._lessons = self._patrol = 0
        # Since the last lesson: frames, seconds and the camera's motion.
        self._skipped, self._waited, self._panned = 0, 0.0, np.zeros(2)
        self._moving = 0.1  # how much motion has lately shown at the target
        self._drift = np.zeros(2)  # the scene's velocity in the image
        self.track = self._report()

    @one_thread
    def update(self, image: Image, time: float, company: Company | None = None) -> Track:
        """Take in the next image, captured at `time` seconds."""
        image = checked_image(image)
        elapsed = self._advance(image, time)
        pan, others, pace = company or Company(self._panning.update(image))
        self._panned = self._panned + pan
        self._drift += min(10 * elapsed, 1) * (pan / elapsed - self._drift)
        steady = self._presence.score > STEADY and self._lessons > 4 and elapsed < 0.05
        studied = self._skipped >= pace * (1 + steady)

        rivals = self._rivals(others, elapsed)
        window = Window(image, self._target.at(self._posterior.expected(elapsed, pan)), self._shape)
        scores = self._appearance.recent.scores(window)
        motion = self._flow(window, elapsed, pan) if studied else None
        predicted = self._posterior.predicted(elapsed, pan)
        crowded = self._locate(window, scores, motion, rivals, elapsed, pan)
        leap = math.dist(predicted, self._target[:2]) / self._target.size
        self._presence.update(
            window.at(scores, self._target.centre), self._in_view(), leap, elapsed
        )
        trust = self._presence.trust * (0.1 if crowded else 1)
        self._clutter.learn(window, scores, self._target.centre, trust)
        if studied:
            recalled = self._appearance.lasting.scores(window)
            self._presence.recall(window.at(recalled, self._target.centre))
            if trust:
                self._reshape(window, motion, crowded)
                self._learn(window, trust)
            self._lesson = _Lesson(window, self._target)
            twins = self._twins.beside(window, self._target.centre)
            taken = [*rivals, *twins] if self._presence.doubt < 0.1 else rivals
            self._look_around(image, window.peak(recalled), taken)
            self._skipped, self._waited, self._panned = 0, 0.0, np.zeros(2)
        self.track = self._report()
        return self.track

    def _advance(self, image: Image, time: float) -> float:
        """Return the time since the last frame. A clock that stalls or jumps does no harm."""
        elapsed = min(max(self._stopwatch.lap(time), 1 / 240), 0.3)
        self._skipped += 1
        self._waited += elapsed
        if image.shape[1::-1] != self._frame:
            across, down = image.shape[1] / self._frame[0], image.shape[0] / self._frame[1]
            self._frame = image.shape[1], image.shape[0]
            self._first = self._first.zoomed(across, down)
            self._search.last = self._search.last.zoomed(across, down)
            self._jump(self._target.zoomed(across, down))
        return elapsed

    def _rivals(self, others: Sequence[Track], elapsed: float) -> list[Doubles]:
        """Where the other targets of about this size should be now."""
        rivals, area = [], self._target.width * self._target.height
        for other in others:
            (x, y, w, h), (vx, vy) = other.box, other.velocity
            if other.state == "tracking" and 0.36 * area < w * h < 2.9 * area:
                rivals.append((x + w / 2 + elapsed * vx, y + h / 2 + elapsed * vy))
        return list(np.array(rivals))

    def _flow(self, window: Window, elapsed: float, pan: Doubles) -> Flow | None:
        if not self._lesson or self._presence.score < 0.3 or self._presence.view < 0.8:
            return None
        guess = self._posterior.predicted(elapsed, pan)
        return flow(*self._lesson, window, guess, self._panned, self._shape)

    def _locate(
        self,
        window: Window,
        scores: Floats,
        motion: Flow | None,
        rivals: Sequence[Doubles],
        elapsed: float,
        pan: Doubles,
    ) -> bool:
        """Move the posterior, and return whether something like the target overlaps it."""
        evidence = scores - self._clutter.penalty(window, pan)
        evidence -= WARY * self._presence.doubt
        own, size, crossing = self._posterior.predicted(elapsed, pan), self._target.size, False
        if motion:  # it tells the target from the scene, but not from others that move
            far = squared_distance(window.on_map(own), 0.3 * self._shape)
            evidence += MOTION * ramp(self._moving, 0.03, 0.15) * motion.moving / (1 + far * far)
        likely, *twins = self._twins.tell_apart(window, scores, own, elapsed)
        if near := [rival for rival in rivals if math.dist(rival, own) < 2.5 * size]:
            evidence -= self._clutter.claimed(window, own, near)
            crossing = any((abs(rival - own) < self._target.box[2:]).all() for rival in near)
        elif twins:
            evidence -= self._twins.threat * self._clutter.claimed(window, likely, twins)
        if crossing:  # the dynamics then count for more
            evidence = 0.5 * (evidence - 0.15)
        self._posterior.update(window, evidence, CROSSING if crossing else FREE, size, elapsed, pan)
        beyond = 0.25 * np.array(self._target[2:4])
        self._posterior.centre = self._posterior.centre.clip(-beyond, self._frame + beyond)
        self._target = self._target.at(self._posterior.centre)
        self._twins.watch(window, self._target.centre, self._presence.certain)
        if motion:
            self._moving += 0.3 * (window.at(motion.moving, self._target.centre) - self._moving)
        return crossing or self._twins.overlapping

    def _reshape(self, window: Window, motion: Flow | None, crowded: bool) -> None:
        target, look, presence = self._target, self._appearance.recent, self._presence
        if motion and math.dist(motion.centre, target[:2]) < 0.2 * target.size:
            target = target._replace(angle=target.angle + motion.turn)
        gain = ramp(presence.score, 0.3, 0.6) * ramp(presence.view, 0.6, 0.9)
        if gain and not crowded:
            gain *= min(self._skipped, 2) ** 0.5
            target = self._deformation.follow(window, target, look.weights, gain, 30 * self._waited)
            if presence.view > 0.95:
                place = window.on_map(target.centre)
                target = self._extent.fitted(look.owned(window), place, target, gain)
        self._target = relaxed(target, self._first, 1.5 * max(self._frame))

    def _learn(self, window: Window, trust: float) -> None:
        self._lessons += 1
        centre = self._target.centre
        if rate := self._appearance.learn(window, centre, self._presence, trust, 30 * self._waited):
            self._search.learn(window, centre, rate)

    def _look_around(
        self, image: Image, nearby: tuple[float, Placement], taken: Sequence[Doubles]
    ) -> None:
        """Search for the target if this may not be it; else now and then for what resembles it."""
        look, presence, search = self._appearance.lasting, self._presence, self._search
        if not presence.recognised:
            own = self._target.centre
            if found := search.step(image, look, self._panned, presence, nearby, own, taken):
                self._jump(found.place)
                self._appearance.recover(found.window, found.place.centre)
                self._presence = Presence.regained(found.score)
            return
        search.call_off(presence.doubt)
        if presence.recalled > RECOGNISED and presence.view > 0.9:
            search.last = self._target
            if self._lessons >= self._patrol and presence.doubt < 0.2:
                self._patrol = self._lessons + PATROL
                if other := search.patrol(image, look):
                    self._appearance.avoid(other)

    def _jump(self, place: Placement) -> None:
        self._target, self._lesson = place, None
        self._posterior.restart(place.centre)
        self._clutter, self._twins = Clutter(self._shape), Twins(self._shape)

    def _in_view(self) -> float:
        box = self._target.box
        part = visible_part(box, self._frame)
        return part[2] * part[3] / (box[2] * box[3])

    def _report(self) -> Track:
        particles = self._posterior.particles
        shown = systematic(particles.weights, self._rng, SHOWN_PARTICLES)
        vx, vy = (self._posterior.velocity + self._drift).tolist()
        return Track(
            box=visible_part(self._target.box, self._frame),
            confidence=self._presence.confidence,
            state="lost" if self._presence.lost else "tracking",
            velocity=(vx, vy),
            covariance=particles.covariance[:2, :2],
            particles=particles.states[shown, :2].astype(np.float32),
        )
