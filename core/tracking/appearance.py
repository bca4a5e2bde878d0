"""What a target looks like: now, and when it was last recognised for certain."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.tracking import hog
from kinopsis.core.tracking.colour import ColourModel, contrast, owned
from kinopsis.core.tracking.correlation import CorrelationFilter, correlate
from kinopsis.core.tracking.curves import ramp
from kinopsis.core.tracking.presence import Presence
from kinopsis.core.tracking.window import CELLS, CHANNELS, FOURIER, Window

COLOUR, GREY = 0.6, 0.35  # the weight beside the filter of colours, and of mere grey levels
# Rates of learning, in 1/30 s.
RATE, COLOUR_RATE, LEVEL_RATE = 0.022, 0.03, 0.05
SURE_RATE, UNSURE_RATE = 0.03, 0.002  # of the lasting look, as it recognises the target or not
AVOID_RATE = 0.03
FIRST = 0.33  # the first look's share in the lasting one
LASTING = 0.35  # the lasting look's share in the recent one
SOLVE = 3  # lessons between two solutions of the filter


@dataclass(frozen=True)
class Look:
    """Scores every place in a window, so that the target gets about 1 and nothing gets 0."""

    shape: Doubles  # of the target on the map
    weights: Floats  # of the correlation filter
    spectrum: Floats  # of those weights
    ownership: Floats
    colour: float  # its weight
    usual: float = 1.0  # the target's score before that scaling

    def scores(self, window: Window) -> Floats:
        scores = correlate(FOURIER, self.spectrum, window.spectrum)
        scores += self.colour * contrast(self.owned(window), self.shape)
        return scores / np.float32(self.usual)

    def owned(self, window: Window) -> Floats:
        """The chance that each point of the map is the target's, by its colour."""
        return owned(window.coarse, self.ownership) * window.inside

    def toward(self, other: "Look", share: float) -> "Look":
        """A blend of the two, on this one's scale."""

        def blend(own: Floats, theirs: Floats) -> Floats:
            mixed = cv2.addWeighted(own.ravel(), 1 - share, theirs.ravel(), share, 0)
            return np.asarray(mixed, np.float32).reshape(own.shape)

        return replace(
            self,
            weights=blend(self.weights, other.weights),
            spectrum=blend(self.spectrum, other.spectrum),
            ownership=blend(self.ownership, other.ownership),
        )


class Appearance:
    """`recent` follows every change, at the risk of learning the wrong thing. `lasting` follows
    `recent` only while it recognises the target itself, so it can tell, and find the target again.
    """

    def __init__(self, window: Window, shape: Doubles) -> None:
        self._shape = shape / 2
        self._filter = CorrelationFilter(FOURIER, CHANNELS, shape / hog.CELL)
        self._colours = ColourModel(self._shape)
        self._colour = COLOUR if np.ptp(window.coarse, axis=2).mean() > 3 else GREY
        self._take_in(window, window.target.centre, 1.0, 1.0)
        first = self._solved(8)
        usual = max(0.8 * float(first.scores(window).max()), 0.05)  # a fit flatters itself
        self.recent = self.lasting = self._first = replace(first, usual=usual)
        self._seen = 0.0  # how many frames have been learnt
        self._lessons = 0
        self._pending = 0.0  # how far the lasting look should follow
        self._unproven = 0.0  # the share of the recent look learnt since the target was recognised

    def learn(
        self,
        window: Window,
        centre: Doubles,
        presence: Presence,
        trust: float,
        frames: float,
    ) -> float:
        """Take in a window that stands for `frames` frames. Return the lasting look's rate."""
        score, recalled = presence.score, presence.recalled
        self._seen += trust
        self._lessons += 1
        rate = trust * min(max(RATE * frames, 1 / (self._seen + 8)), 0.5)
        self._take_in(window, centre, rate, trust * min(COLOUR_RATE * frames, 0.5))
        drift = trust * max(LEVEL_RATE, 1 / (self._seen + 2))
        usual = max(self.recent.usual * (1 + drift * (score - 1)), 0.05)
        self.recent = replace(self.recent, usual=usual)
        sure = ramp(recalled, 0.55, 0.75) * (1 - presence.probation)
        self._unproven = (1 - sure) * (self._unproven + rate * (1 - self._unproven))
        self._pending += (
            trust * frames * (UNSURE_RATE + sure * max(SURE_RATE, 0.5 / (self._seen + 3)))
        )
        if self._lessons % SOLVE and self._lessons > 4:
            return 0.0
        latest, lasting = self._solved(1), self.lasting
        rate, self._pending = min(self._pending, 1.0), 0.0
        level = (1 - rate) * lasting.usual + rate * (recalled * lasting.usual if sure else usual)
        self.lasting = replace(lasting.toward(latest.toward(self._first, FIRST), rate), usual=level)
        self.recent = replace(latest.toward(self.lasting, LASTING), usual=usual)
        return rate

    def avoid(self, window: Window) -> None:
        """Take in a window that does not hold the target."""
        self._filter.avoid(window.spectrum, AVOID_RATE)

    def recover(self, window: Window, centre: Doubles) -> None:
        """The target is here, so what was learnt since it was last recognised was wrong."""
        rate = min(self._unproven, 0.7)
        self._take_in(window, centre, rate, rate)
        self.recent, self._unproven = self.lasting, 0.0

    def _take_in(self, window: Window, centre: Doubles, rate: float, colour_rate: float) -> None:
        place = window.on_map(centre)
        self._filter.learn(window.spectrum, (place - CELLS) / 2, rate)
        self._colours.learn(window, place, colour_rate)

    def _solved(self, steps: int) -> Look:
        return Look(
            self._shape, *self._filter.solve(steps), self._colours.ownership(), self._colour
        )
