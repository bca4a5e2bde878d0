"""What a target looks like: now, and when it was last recognised for certain."""

from dataclasses import dataclass

import numpy as np

from kinopsis.core.arrays import Doubles, Floats
from kinopsis.core.tracking import hog
from kinopsis.core.tracking.colour import ColourModel, contrast
from kinopsis.core.tracking.correlation import CorrelationFilter, correlate
from kinopsis.core.tracking.window import CELLS, CHANNELS, FOURIER, Window

COLOUR = 0.6  # the weight of colour beside the filter
RATE = 0.022
HEAD = 8
CRATE = 0.03
PRATE = 0.05
ARATE = 0.03
ASLOW = 0.003
SOLVE = 3
STEPS = 1
USUAL0 = 0.8
SURE = 0.55
CNORM = 0.0


@dataclass
class Look:
    """Scores every place in a window, so that the target gets about 1 and nothing gets 0."""

    shape: Doubles  # of the target on the map
    spectrum: Floats  # of the correlation filter
    ownership: Floats
    usual: float = 1.0  # the target's score before that scaling

    def scores(self, window: Window) -> Floats:
        scores = correlate(FOURIER, self.spectrum, window.spectrum)
        scores += COLOUR * contrast(window.coarse, self.ownership, self.shape, window.inside)
        return scores / np.float32(self.usual)


class Appearance:
    """`recent` follows every change, at the risk of learning the wrong thing. `lasting` follows
    `recent` only while it recognises the target itself, so it can tell, and find the target again.
    """

    def __init__(self, window: Window, shape: Doubles) -> None:
        self.filter = CorrelationFilter(FOURIER, CHANNELS, shape / hog.CELL)
        self._colours = ColourModel(shape / 2)
        self.filter.learn(window.spectrum, np.zeros(2), 1.0)
        self.filter.solve(8)
        self._colours.learn(window, np.full(2, float(CELLS)), 1.0)
        self.recent = Look(shape / 2, self.filter.spectrum, self._colours.ownership())
        self.recent.usual = max(USUAL0 * float(self.recent.scores(window).max()), 0.05)
        spectrum, ownership = self.recent.spectrum.copy(), self.recent.ownership.copy()
        self.lasting = Look(shape / 2, spectrum, ownership, self.recent.usual)
        self._seen = 0.0  # how many frames have been learnt
        self._lessons = 0
        self._pending = 0.0

    def learn(
        self,
        window: Window,
        centre: Doubles,
        score: float,
        recalled: float,
        trust: float,
        frames: float,
    ) -> float:
        """Take in a window that stands for `frames` frames, given the two looks' scores."""
        self._seen += trust
        self._lessons += 1
        place = window.on_map(centre)
        rate = trust * min(max(RATE * frames, 1 / (self._seen + HEAD)), 0.5)
        self.filter.learn(window.spectrum, (place - CELLS) / 2, rate)
        self._colours.learn(window, place, trust * min(CRATE * frames, 0.5))
        recent, lasting = self.recent, self.lasting
        drift = trust * max(PRATE, 1 / (self._seen + 2))
        recent.usual = max(recent.usual * (1 + drift * (score - 1)), 0.05)
        sure = min(max((recalled - SURE) / 0.2, 0), 1)
        self._pending += trust * frames * (ASLOW + sure * max(ARATE, 0.5 / (self._seen + 3)))
        if self._lessons % SOLVE and self._lessons > 4:
            return 0.0
        self.filter.solve(STEPS)
        recent.spectrum, recent.ownership = self.filter.spectrum, self._colours.ownership()
        rate, self._pending = min(self._pending, 1.0), 0.0
        lasting.spectrum += rate * (recent.spectrum - lasting.spectrum)
        lasting.ownership += rate * (recent.ownership - lasting.ownership)
        lasting.usual += rate * (
            (recalled * lasting.usual if sure else recent.usual) - lasting.usual
        )
        return rate
