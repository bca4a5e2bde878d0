"""Joints as pose estimators give them: in their own order, and not all in every frame."""

import re
from functools import lru_cache

import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.errors import InputError

_SIDES = {"l": "left", "r": "right"}


def words_of(name: str) -> list[str]:
    """The words and numbers of `l_knee2`, `Left Knee` or `LKnee`, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def joint_key(name: str) -> str:
    """The same for `l_knee`, `Left Knee` and `KneeLeft`."""
    words = [_SIDES.get(word, word) for word in words_of(name)]
    return " ".join(sorted(words, key=lambda word: word not in _SIDES.values()))


@lru_cache(maxsize=8)
def joint_order(wanted: tuple[str, ...], given: tuple[str, ...]) -> Ints:
    """Where each wanted joint is among the given ones."""
    places = {joint_key(name): place for place, name in enumerate(given)}
    if missing := [name for name in wanted if joint_key(name) not in places]:
        shown = ", ".join(missing[:5]) + (", ..." if len(missing) > 5 else "")
        raise InputError(f"it lacks joints that the model uses: {shown}")
    return np.array([places[joint_key(name)] for name in wanted])


class GapFiller:
    """A joint that was not seen moves along with the others, from where it last was."""

    def __init__(self, axes: int | None) -> None:
        self._axes = axes
        self._last: Doubles | None = None

    def fill(self, positions: Doubles) -> Doubles | None:
        """None until every joint has been seen once, and when none is."""
        if self._axes not in (None, positions.shape[1]):
            raise InputError(f"its joints have {positions.shape[1]} coordinates, not {self._axes}")
        seen = np.abs(positions).max(axis=1) < 1e12
        if not seen.any():
            return None
        filled = np.where(seen[:, None], positions, np.nan)
        if self._last is not None and not seen.all():
            moves = (filled - self._last)[seen]
            moves = moves[np.isfinite(moves[:, 0])]
            filled[~seen] = self._last[~seen] + (np.median(moves, axis=0) if len(moves) else 0)
        self._last = filled
        return filled if np.isfinite(filled).all() else None
