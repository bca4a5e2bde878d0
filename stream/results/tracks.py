"""tracks.csv, the same in the MOTChallenge format, and any outlines, identities and poses."""

from collections.abc import Iterable
from pathlib import Path

from kinopsis.core.tracking.track import Track
from kinopsis.stream.messages.tracks import Tracks
from kinopsis.stream.results.base import ResultWriter
from kinopsis.stream.results.labels import as_text
from kinopsis.stream.results.tables import Tables

_HEADERS = {
    "tracks.csv": "frame,time,id,x,y,w,h,vx,vy,confidence,state",
    "tracks_mot.txt": "",
    "outlines.csv": "frame,time,id,points",
    "identities.csv": "frame,time,id,name,probability",
    "object_poses.csv": "frame,time,id,r11,r12,r13,tx,r21,r22,r23,ty,r31,r32,r33,tz",
}


class TracksWriter(ResultWriter):
    reads = (Tracks,)
    files = tuple(_HEADERS)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tables = Tables(folder, _HEADERS)
        self._tracks, self._mot = self._tables["tracks.csv"], self._tables["tracks_mot.txt"]

    def write(self, message: Tracks) -> None:
        for track in message.tracks:
            start = message.index, f"{message.time:.6f}", track.id
            confidence = f"{track.confidence:.3f}"
            motion = _fixed([*track.box, *track.velocity], 2)
            self._tracks.writerow((*start, *motion, confidence, track.state))
            # MOTChallenge counts frames and pixels from 1, and has no row for an unseen target.
            if track.state == "tracking":
                x, y, w, h = track.box
                box = _fixed([x + 1, y + 1, w, h], 2)
                self._mot.writerow((message.index + 1, track.id, *box, confidence, -1, -1, -1))
            self._write_extras(start, track)

    def close(self) -> None:
        self._tables.close()

    def _write_extras(self, start: tuple[int, str, int], track: Track) -> None:
        if track.outline is not None:
            points = " ".join(_fixed(track.outline.ravel().tolist(), 1))
            self._tables["outlines.csv"].writerow((*start, points))
        for name, probability in (track.identities or {}).items():
            self._tables["identities.csv"].writerow((*start, as_text(name), f"{probability:.4f}"))
        if track.pose is not None:
            self._tables["object_poses.csv"].writerow((*start, *_fixed(track.pose[:3].flat, 5)))


def _fixed(numbers: Iterable[float], decimals: int) -> list[str]:
    return [f"{number:.{decimals}f}" for number in numbers]
