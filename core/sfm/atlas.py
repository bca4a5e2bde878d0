"""All maps' keyframes and points, in arrays of fixed size whose rows are reused."""

import numpy as np

from kinopsis.core.arrays import Bools, Bools1, Doubles, Ints, Ints1, Ints2, Mutable
from kinopsis.core.compiled import kernel
from kinopsis.core.errors import InputError
from kinopsis.core.features.corners import DESCRIPTOR_BYTES, MAX_CORNERS
from kinopsis.core.geometry.rigid import pose_row
from kinopsis.core.sfm.estimates import MapEstimate
from kinopsis.core.sfm.optics import View

MAX_KEYFRAMES = 1000
POINTS_PER_KEYFRAME = 100
_PER_KEYFRAME = (
    "maps",
    "poses",
    "nearness",
    "held",
    "drifts",
    "neighbours",
    "links",
    "sightings",
    "descriptors",
)
_PER_POINT = ("points", "covariances", "priors")
_NEAREST = 8  # a new point may well be this many times nearer than the rest
_KNOWN = 0.25  # the largest relative error of a depth that counts as known


class Atlas:
    def __init__(self, capacity: int = MAX_KEYFRAMES) -> None:
        self.metric: set[int] = set()  # the maps whose unit is the metre
        self.lens = np.zeros(6)  # the `Optics.summary` that the sightings go with
        self.loaded = -1  # keyframes up to this serial came from a file, and never move
        self.serials = np.full(capacity, -1)  # the order of the keyframes; -1 for a free row
        self.maps = np.full(capacity, -1)
        self.poses = np.zeros((capacity, 4, 4))  # world_from_camera
        self.nearness = np.ones(capacity)  # the median inverse distance of what it sees
        self.held = np.zeros(capacity, bool)  # its position was never measured
        self.drifts = np.zeros((capacity, 7, 7))  # see `drift`
        self.neighbours = np.full((capacity, 2), -1)  # the keyframe before, and the oldest alike
        self.links = np.full((capacity, MAX_CORNERS), -1)  # each corner's point, or -1
        self.sightings = np.zeros((capacity, MAX_CORNERS, 7), np.float32)  # see `View`
        self.descriptors = np.zeros((capacity, MAX_CORNERS, DESCRIPTOR_BYTES), np.uint8)

        points = capacity * POINTS_PER_KEYFRAME
        self.points = np.zeros((points, 7))  # see `reprojection`
        self.covariances = np.zeros((points, 3, 3))
        self.priors = np.zeros((points, 2))  # mean and sigma of the inverse distance
        self.counts = np.zeros(points, np.int16)  # of sightings; 0 for a free row

    def keyframes(self, number: int | None = None) -> Ints:
        """Those of one map, or of all, oldest first."""
        rows = np.flatnonzero(self.serials >= 0 if number is None else self.maps == number)
        return rows[np.argsort(self.serials[rows])]

    @property
    def full(self) -> bool:
        spare_points = len(self.counts) - np.count_nonzero(self.counts)
        return bool(self.serials.min() >= 0 or spare_points < 2 * MAX_CORNERS)

    def add_keyframe(
        self, view: View, pose: Doubles, number: int, nearness: float, held: bool
    ) -> int:
        row, count = int(self.serials.argmin()), len(view.ids)
        self.serials[row], self.maps[row] = self.serials.max() + 1, number
        self.poses[row], self.nearness[row], self.held[row] = pose, nearness, held
        self.sightings[row, :count], self.descriptors[row, :count] = (
            view.sightings,
            view.descriptors,
        )
        self.descriptors[row, count:] = 0
        corners = np.flatnonzero(view.points >= 0)
        self.link(row, corners, view.points[corners])
        return row

    def remove_keyframe(self, row: int) -> None:
        self.forget(np.full(MAX_CORNERS, row), np.arange(MAX_CORNERS))
        self.serials[row] = self.maps[row] = -1
        self.neighbours[self.neighbours == row] = self.neighbours[row, 0]
        self.neighbours[row] = -1

    def remove_map(self, number: int) -> None:
        for row in self.keyframes(number):
            self.remove_keyframe(row)

    def add_points(self, keyframe: int, corners: Ints, rays: Doubles, sigmas: Doubles) -> None:
        """New points along these corners' rays, at the keyframe's usual distance, give or take."""
        rows = np.flatnonzero(self.counts == 0)[: len(corners)]
        pose, nearness = self.poses[keyframe], self.nearness[keyframe]
        self.points[rows, :3], self.points[rows, 3:6] = pose[:3, 3], rays @ pose[:3, :3].T
        self.points[rows, 6] = self.priors[rows] = nearness
        self.covariances[rows] = np.diag([1.0, 1.0, 0.0]) * (sigmas**2)[:, None, None]
        self.covariances[rows, 2, 2] = (_NEAREST * nearness) ** 2
        self.link(keyframe, corners, rows)

    def link(self, keyframe: int | Ints, corners: Ints, points: Ints) -> None:
        self.links[keyframe, corners] = points
        np.add.at(self.counts, points, np.int16(1))

    def forget(self, keyframes: Ints, corners: Ints) -> None:
        points = self.links[keyframes, corners]
        np.subtract.at(self.counts, points[points >= 0], np.int16(1))
        self.links[keyframes, corners] = -1

    def merge(self, young: Ints, old: Ints) -> tuple[Ints, Ints]:
        """Hand points' sightings over to older points. Returns their keyframes and corners."""
        keyframes = np.flatnonzero(self.shared(young))
        pairs = np.full(len(self.counts) + 1, -1, np.int16)
        pairs[old] = np.arange(len(old))
        seen = np.zeros((len(keyframes), len(old) + 1), bool)  # a keyframe sees a point only once
        seen[np.arange(len(keyframes))[:, None], pairs[self.links[keyframes]]] = True
        pairs[old], pairs[young] = -1, np.arange(len(young))
        found = pairs[self.links[keyframes]]
        places, corners = np.nonzero(found >= 0)
        self.forget(keyframes[places], corners)
        new = ~seen[places, found[places, corners]]
        places, corners = places[new], corners[new]
        self.link(keyframes[places], corners, old[found[places, corners]])
        return keyframes[places], corners

    def seen_by(self, keyframes: Ints) -> Ints:
        seen = np.zeros(len(self.counts) + 1, bool)
        seen[self.links[keyframes]] = True
        return np.flatnonzero(seen[:-1])

    def shared(self, points: Ints) -> Ints:
        """How many of these points each keyframe sees."""
        wanted, counts = np.zeros(len(self.counts) + 1, bool), np.zeros(len(self.links), np.int64)
        wanted[points], wanted[-1] = True, False
        _count_shared(self.links, self.serials, wanted, counts)
        return counts

    def tracks(self, window: Ints, leading: int) -> tuple[Ints, Ints, Ints, Ints]:
        """The sightings, sorted by point, of what the first keyframes of a window see.

        Returns the points seen twice or more, each sighting's place in the window and its corner,
        and where each point's sightings start.
        """
        links = self.links[window]
        rows = self.seen_by(window[:leading])
        local = np.full(len(self.counts) + 1, -1, np.int32)
        local[rows] = np.arange(len(rows))
        owners = local[links].ravel()
        counts = np.bincount(owners + 1, minlength=len(rows) + 1)
        counts[0] = 0
        flat = np.flatnonzero(counts[owners + 1] > 1)
        flat = flat[np.argsort(owners[flat].astype(np.uint16), kind="stable")]
        kept = counts[1:] > 1
        return rows[kept], *np.divmod(flat, MAX_CORNERS), np.append(0, np.cumsum(counts[1:][kept]))

    def view_distances(self, keyframes: Ints, poses: Doubles) -> Doubles:
        """Roughly the angle by which the scene differs between keyframes and poses."""
        gaps = np.linalg.norm(self.poses[keyframes, :3, 2:] - poses[..., :3, 2:], axis=1)
        return np.asarray(0.5 * gaps[:, 0] + gaps[:, 1] * self.nearness[keyframes])

    def has_depth(self, points: Ints) -> Bools:
        known = np.sqrt(self.covariances[points, 2, 2]) < _KNOWN * self.points[points, 6]
        return np.asarray(known & (points >= 0))

    def positions(self, points: Ints) -> Doubles:
        rows = self.points[points]
        return rows[:, :3] + rows[:, 3:6] / rows[:, 6:]

    def lines_of_sight(self, points: Ints, pose: Doubles) -> Doubles:
        """In the camera's axes: each point's position times its inverse distance."""
        rows = self.points[points]
        return (rows[:, 3:6] + rows[:, 6:] * (rows[:, :3] - pose[:3, 3])) @ pose[:3, :3]

    def move(self, keyframes: Ints, poses: Doubles, gains: Doubles) -> None:
        """Give keyframes new poses and scales. A point follows the first that sees it."""
        hosts = np.full(len(self.counts) + 1, -1)
        for place in range(len(keyframes) - 1, -1, -1):
            hosts[self.links[keyframes[place]]] = place
        points = np.flatnonzero(hosts[:-1] >= 0)
        hosts, rows, old = hosts[points], self.points[points], self.poses[keyframes]
        turns, gain = (
            (poses[:, :3, :3] @ old[:, :3, :3].transpose(0, 2, 1))[hosts],
            gains[hosts, None],
        )
        offsets = np.einsum("nij,nj->ni", turns, rows[:, :3] - old[hosts, :3, 3])
        directions = np.einsum("nij,nj->ni", turns, rows[:, 3:6])
        self.points[points] = np.hstack(
            [poses[hosts, :3, 3] + gain * offsets, directions, rows[:, 6:] / gain]
        )
        self.priors[points] /= gain
        self.covariances[points, 2] /= gain
        self.covariances[points, :, 2] /= gain
        self.poses[keyframes] = poses
        self.nearness[keyframes] /= gains
        self.drifts[keyframes, :3] *= gains[:, None, None]
        self.drifts[keyframes, :, :3] *= gains[:, None, None]

    def estimate(self, number: int, most_points: int | None = None) -> MapEstimate:
        keyframes = self.keyframes(number)
        points = self.seen_by(keyframes)
        points = points[:: len(points) // most_points + 1 if most_points else 1]
        points = points[self.has_depth(points)]
        sigmas = np.sqrt(self.covariances[points, 2, 2]) / self.points[points, 6] ** 2
        return MapEstimate(
            map=number,
            scale="metric" if number in self.metric else "arbitrary",
            points=self.positions(points).astype(np.float32),
            sigmas=sigmas.astype(np.float32),
            keyframes=pose_row(self.poses[keyframes]).astype(np.float32),
        )

    @property
    def layout(self) -> dict[str, np.ndarray]:
        """The arrays that a file holds, at their greatest lengths."""
        names = (*_PER_KEYFRAME, *_PER_POINT, "lens")
        return {name: getattr(self, name) for name in names} | {"metric": np.zeros_like(self.maps)}

    def arrays(self) -> dict[str, np.ndarray]:
        """The rows in use, for `restore`."""
        keyframes, points = self.keyframes(), np.flatnonzero(self.counts)
        arrays = {name: getattr(self, name)[keyframes] for name in _PER_KEYFRAME}
        arrays |= {name: getattr(self, name)[points] for name in _PER_POINT}
        for name, rows, most in (
            ("neighbours", keyframes, self.maps),
            ("links", points, self.counts),
        ):
            renumbered = np.full(len(most) + 1, -1)
            renumbered[rows] = np.arange(len(rows))
            arrays[name] = renumbered[arrays[name]]
        metric = np.array(sorted(self.metric & set(arrays["maps"])), np.int64)
        return arrays | {"metric": metric, "lens": self.lens}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Fill an empty atlas from arrays that suit its `layout`, whatever their content."""
        keyframes, points = len(arrays["maps"]), len(arrays["points"])
        if not keyframes:
            raise InputError("the map is empty")
        rotations, links = arrays["poses"][:, :3, :3], np.sort(arrays["links"])
        if not (
            all(len(arrays[name]) == keyframes for name in _PER_KEYFRAME)
            and all(len(arrays[name]) == points for name in _PER_POINT)
            and all(
                (np.abs(array) < 1e15).all() for array in arrays.values() if array.dtype.kind == "f"
            )
            and len(arrays["lens"]) == len(self.lens)
            and (arrays["lens"][:3] > 0).all()
            and -1 <= links.min() <= links.max() < points
            and ((links[:, 1:] > links[:, :-1]) | (links[:, 1:] < 0)).all()
            and -1 <= arrays["neighbours"].min() <= arrays["neighbours"].max() < keyframes
            and 0 <= arrays["maps"].min() <= arrays["maps"].max() < 2**31
            and arrays["nearness"].min() > 1e-15
            and (arrays["priors"][:, 1] > 1e-15).all()
            and (arrays["covariances"].diagonal(axis1=1, axis2=2) > 0).all()
            and np.allclose(np.linalg.norm(arrays["points"][:, 3:6], axis=1), 1, atol=1e-4)
            and np.allclose(rotations @ rotations.transpose(0, 2, 1), np.eye(3), atol=1e-4)
            and (arrays["poses"][:, 3] == (0, 0, 0, 1)).all()
        ):
            raise InputError("the map is damaged: its parts do not agree")
        for name in (*_PER_KEYFRAME, *_PER_POINT):
            getattr(self, name)[: len(arrays[name])] = arrays[name]
        self.serials[:keyframes] = np.arange(keyframes)
        self.counts[:points] = np.bincount(links[links >= 0], minlength=points)
        self.metric = set(arrays["metric"].tolist())
        self.lens, self.loaded = arrays["lens"], keyframes - 1


@kernel
def _count_shared(links: Ints2, serials: Ints1, wanted: Bools1, counts: Mutable[Ints1]) -> None:
    for keyframe in range(len(links)):
        if serials[keyframe] >= 0:
            total = 0
            for corner in range(links.shape[1]):
                total += wanted[links[keyframe, corner]]
            counts[keyframe] = total
