"""Whether the tracker is still on its target.

One threshold on the score cannot tell: a tracker that has lost its target soon learns to score
well on something else. So a gap in the evidence raises a doubt, which only the lasting look, by
recognising the target, can lift. While it stands, less is learnt and the search is bolder.
"""

from dataclasses import dataclass

from kinopsis.core.tracking.curves import ramp

LOST = 0.45  # the score under which the target is not seen
GAP = 0.35  # the score under which doubt grows
RISE, FALL, FADE = 0.3, 0.4, 0.003  # of doubt, in 1/30 s
PROBATION = 90  # in 1/30 s
RECOGNISED = 0.56  # a score of the lasting look
FORGET = 0.012  # of a good score, in 1/30 s
LEARNT, WARY = 0.15, 0.25  # the least score that is learnt, and what doubt adds to that


@dataclass
class Presence:
    """Each is about 1 at its highest."""

    score: float = 1.0  # the recent look's, at the target
    recalled: float = 1.0  # the lasting look's
    lately: float = 0.75  # the best of that, fading: a target that deforms is recognised by turns
    view: float = 1.0  # the share of the box within the frame
    doubt: float = 0.0
    probation: float = 0.0  # doubt that lingers, until the target is recognised very well
    lowest: float = 1.0  # score, since the target was last recognised

    @classmethod
    def regained(cls, score: float) -> "Presence":
        """After a move to a place that the lasting look scored so."""
        doubt = ramp(score, 0.8, 0.5)
        return cls(score, score, score, doubt=doubt, probation=doubt)

    def update(self, score: float, view: float, leap: float, elapsed: float) -> None:
        """`leap` is how far the estimate lies from its prediction, in target sizes."""
        self.view = view
        self.score = self._whole(score)
        gap = max(ramp(score, GAP, GAP - 0.2), ramp(view, 0.4, 0.3))
        missing = max(gap, 0.15 * ramp(self.recalled, 0.3, 0.15))
        change = RISE * missing - FALL * ramp(self.recalled, 0.45, 0.65) - FADE
        self.lately = max(self.lately - 30 * elapsed * (FORGET + 0.2 * gap), self.recalled)
        self.doubt += 0.5 * ramp(leap, 0.5, 1.0) * ramp(score, 0.7, 0.4)
        self.doubt = min(max(self.doubt + 30 * elapsed * change, 0.0), 1.0)
        served = 30 * elapsed * (1 / PROBATION + FALL * ramp(self.recalled, 0.7, 0.85))
        self.probation = max(self.probation - served, ramp(self.doubt, 0.5, 1.0))

    def recall(self, score: float) -> None:
        self.recalled = self._whole(score)
        self.lately = min(max(self.lately, self.recalled), 0.75)
        self.lowest = self.score if self.recalled > 0.6 else min(self.lowest, self.score)

    @property
    def astray(self) -> bool:
        """Whether the target may be far off. A track without a dip is given more credit."""
        shaken = max(self.doubt, ramp(self.lowest, 0.6, 0.45))
        return self.lately < 0.36 + 0.2 * shaken or self.probation > 0.3

    @property
    def recognised(self) -> bool:
        return self.lately > RECOGNISED and self.probation <= 0.3

    @property
    def certain(self) -> bool:
        return self.lately > 0.5 and self.doubt < 0.1

    @property
    def trust(self) -> float:
        """How much of this frame to learn."""
        least = LEARNT + WARY * self.doubt
        return ramp(self.score, least, least + 0.3) * ramp(self.view, 0.4, 0.8)

    @property
    def confidence(self) -> float:
        seen = min(max(self.score, 0.0), 1.0) * ramp(self.view, 0.18, 0.4)
        return seen * (1 - (1 - LOST) * ramp(self.doubt, 0.5, 0.8))

    @property
    def lost(self) -> bool:
        return self.confidence <= LOST + 1e-9

    def _whole(self, score: float) -> float:
        """Allow for the part of the target that is out of view."""
        return float(score / max(self.view, 0.5) ** 0.3)
