"""The silhouettes of tracked people. Training, `classify` and the node all take this path."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kinopsis.core.arrays import Floats, Image
from kinopsis.core.recognition.silhouettes import SilhouetteCutter
from kinopsis.core.recognition.windows import Sample
from kinopsis.core.threads import one_thread
from kinopsis.core.tracking.motion import MotionFinder
from kinopsis.core.tracking.track import Track


class People:
    def __init__(self) -> None:
        self._finder = MotionFinder()
        self._cutters: dict[int, SilhouetteCutter] = {}

    @one_thread
    def update(self, image: Image, time: float, tracks: Sequence[Track]) -> dict[int, Floats]:
        """By track id, for those who are wholly in view."""
        self._finder.update(image, time)
        self._cutters = {t.id: self._cutters.get(t.id) or SilhouetteCutter() for t in tracks}
        cuts = {
            track.id: self._cutters[track.id].cut(image, time, track.box, self._finder.silhouette)
            for track in tracks
            if track.state == "tracking"
        }
        return {number: cut for number, cut in cuts.items() if cut is not None}


def main_person(frames: Iterable[tuple[float, Image]]) -> list[tuple[float, Sample]]:
    """Find and follow whatever moves, and return the silhouettes of what was seen most."""
    from kinopsis.core import MultiTracker

    tracker, people = MultiTracker(auto=True), People()
    found: dict[int, list[tuple[float, Sample]]] = defaultdict(list)
    presence: dict[int, float] = defaultdict(float)
    for time, image in frames:
        tracks = tracker.update(image, time)
        silhouettes = people.update(image, time, tracks)
        for track in tracks:
            if track.id in silhouettes:
                found[track.id].append((time, silhouettes[track.id]))
                presence[track.id] += track.box[3]
    return found[max(presence, key=presence.__getitem__)] if found else []
