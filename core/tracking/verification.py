"""Tracking with verification by sequential importance sampling (Li and Chellappa).

The state x is where a template lies: its shift, size, aspect and angle about the followed box,
which is the paper's region A. Each name i explains a frame z by p_i(z | x), from its templates, so

    P(name i | Z) is in proportion to the integral over A of p_i(x | Z).                    (6)

One set of particles serves all the names, and the integral is a sum of their weights.

    tracker = VerifyingTracker(first_image, box, gallery=Gallery({"ann": [picture], ...}))
    tracker.update(image, time).identities  # {"ann": 0.98, ..., "none": 0.01}
"""

import math
from dataclasses import replace

import numpy as np

from kinopsis.core.arrays import Box, Doubles, Image, checked_image
from kinopsis.core.clock import Stopwatch
from kinopsis.core.errors import InputError
from kinopsis.core.filtering.particles import Model, ParticleFilter
from kinopsis.core.threads import one_thread
from kinopsis.core.tracking.boxes import Placement, area, intersection
from kinopsis.core.tracking.gallery import NOBODY, Gallery, Patch
from kinopsis.core.tracking.track import Track
from kinopsis.core.tracking.tracker import Company, Tracker

PARTICLES = 128
REGION = np.array([0.11, 0.11, 0.15, 0.06, 0.15])  # A, as the spread of x: see `Patch.sample`
SETTLING = 0.4  # seconds in which x forgets its past
SHARPNESS = 40.0  # log p_i(z | x), for each unit of likeness
CLAIMED = 0.9  # the prior of a claim

STRANGER = 0.44  # the likeness that speaks neither for a name nor against it
LEAD = 0.2  # over the middle name, which shows how alike strangers are in this gallery
ODDS, LEAST_ODDS, MOST_ODDS = 35.0, -6.0, 12.0  # logs: for each unit of likeness, and the bounds
RECOGNISED = 4.0  # log odds
# Seconds in which evidence for a name rises; yields to another name; fades for a target that is
# hidden or was never recognised; and lasts for one that is followed but has turned away.
RISE, YIELD, FADE, LAST = 0.15, 0.4, 3.0, 12.0
COVERED = 0.25  # the share of the box under another target's, at which a frame says nothing


class VerifyingTracker(Tracker):
    """`claim` is the name that the target is said to have. Without one, `none` is as likely as
    all the names together."""

    def __init__(
        self, image: Image, box: Box, seed: int = 0, *, gallery: Gallery, claim: str | None = None
    ) -> None:
        if claim is not None and claim not in gallery.names:
            raise InputError(f"there is no template named {claim!r}")
        super().__init__(image, box, seed)
        self._names = (*gallery.names, NOBODY)
        self._prior = np.append(np.full(len(gallery.names), 0.5 / len(gallery.names)), 0.5)
        if claim is not None:
            self._prior *= 1 - CLAIMED
            self._prior[gallery.names.index(claim)] += CLAIMED
        self._evidence = np.zeros(len(gallery.names))  # log likelihoods over a stranger's
        rng, self._templates = np.random.default_rng(seed), _TemplateModel(gallery)
        self.placements = ParticleFilter(
            self._templates, rng.normal(0, REGION, (PARTICLES, 5)), rng
        )
        self._naming_stopwatch = Stopwatch()
        self.track = self._named(self.track)

    @one_thread
    def update(self, image: Image, time: float, company: Company | None = None) -> Track:
        track, elapsed = super().update(image, time, company), self._naming_stopwatch.lap(time)
        if _in_plain_view(track, company):
            patch = Patch(checked_image(image), Placement.of(track.box))
            self._weigh(self._likeness(patch, elapsed), elapsed)
        else:
            self._evidence *= math.exp(-elapsed / FADE)
        self.track = self._named(track)
        return self.track

    def _likeness(self, patch: Patch, elapsed: float) -> Doubles:
        """(6) for this frame: the log of each name's integral, in units of likeness."""
        log_total = self.placements.step(patch, elapsed)
        masses = self.placements.weights @ self._templates.shares
        return np.asarray((log_total + np.log(masses + 1e-300)) / SHARPNESS)

    def _weigh(self, likeness: Doubles, elapsed: float) -> None:
        """Frames in a row say much the same, so their evidence is not summed but approached."""
        stranger = max(STRANGER, np.median(likeness) + LEAD) if len(likeness) > 2 else STRANGER
        odds = (ODDS * (likeness - stranger)).clip(LEAST_ODDS, MOST_ODDS)
        # A poor likeness says little, unless another name explains the frame.
        displaced = (odds.max() > RECOGNISED) & (odds < odds.max() - RECOGNISED)
        cases = [odds > self._evidence, displaced, self._evidence > 0]
        seconds = np.select(cases, [RISE, YIELD, LAST], FADE)
        self._evidence -= np.expm1(-elapsed / seconds) * (odds - self._evidence)

    def _named(self, track: Track) -> Track:
        chances = self._prior * np.exp(np.append(self._evidence, 0))
        chances /= chances.sum()
        return replace(track, identities=dict(zip(self._names, chances.tolist(), strict=True)))


class _TemplateModel(Model[Patch]):
    """The likelihood is the sum of the p_i, of which `shares` keeps each name's part."""

    shares: Doubles  # (particles, names)

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def move(self, states: Doubles, elapsed: float, rng: np.random.Generator) -> Doubles:
        kept = math.exp(-elapsed / SETTLING)
        return rng.normal(kept * states, REGION * math.sqrt(1 - kept**2))

    def log_likelihood(self, states: Doubles, observation: Patch) -> Doubles:
        each = np.exp(SHARPNESS * self._gallery.likeness(observation, states).astype(float))
        total = each.sum(axis=1)
        self.shares = each / total[:, None]
        return np.asarray(np.log(total))


def _in_plain_view(track: Track, company: Company | None) -> bool:
    others = [other.box for other in (company.others if company else ()) if other.state != "lost"]
    covered = any(intersection(track.box, box) > COVERED * area(track.box) for box in others)
    return track.state == "tracking" and min(track.box[2:]) >= 4 and not covered
