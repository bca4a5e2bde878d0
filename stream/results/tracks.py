"""tracks.csv, and the same tracks in the MOTChallenge format."""

from pathlib import Path

from kinopsis.stream.messages.tracks import Tracks
from kinopsis.stream.results.base import ResultWriter


class TracksWriter(ResultWriter):
    reads = (Tracks,)
    files = ("tracks.csv", "tracks_mot.txt")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._table, self._mot = ((folder / name).open("x", newline="") for name in self.files)
        self._table.write("frame,time,id,x,y,w,h,vx,vy,confidence,state\n")

    def write(self, message: Tracks) -> None:
        for track in message.tracks:
            x, y, w, h = track.box
            vx, vy = track.velocity
            self._table.write(
                f"{message.index},{message.time:.6f},{track.id},{x:.2f},{y:.2f},{w:.2f},{h:.2f},"
                f"{vx:.2f},{vy:.2f},{track.confidence:.3f},{track.state}\n"
            )
            # MOTChallenge counts frames and pixels from 1, and has no row for an unseen target.
            if track.state == "tracking":
                self._mot.write(
                    f"{message.index + 1},{track.id},{x + 1:.2f},{y + 1:.2f},{w:.2f},{h:.2f},"
                    f"{track.confidence:.3f},-1,-1,-1\n"
                )

    def close(self) -> None:
        self._table.close()
        self._mot.close()
