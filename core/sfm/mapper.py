"""Grows the map a keyframe at a time, and keeps it consistent."""

import numpy as np

from kinopsis.core.arrays import Doubles, Ints
from kinopsis.core.features.corners import MAX_CORNERS
from kinopsis.core.geometry.rigid import rigid
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.bundle import adjust, survey
from kinopsis.core.sfm.loops import carry, close_loop, plausible
from kinopsis.core.sfm.matching import PlaceIndex
from kinopsis.core.sfm.movers import bar_movers, follows_a_mover
from kinopsis.core.sfm.optics import Optics, View
from kinopsis.core.sfm.places import Place, locate, rematch
from kinopsis.core.sfm.trail import Trail

_FREE = 11  # keyframes that an adjustment moves
_FIXED = 9  # and those that hold it in place
_ITERATIONS = 3
_BASELINE = 0.06  # of the scene's distance, between keyframes
_KEPT = 0.7  # the share of a keyframe's corners left at which the next is due
_CONNECTED = 10  # points that two keyframes share
_MIN_VOTES = 8
_REDUNDANT = 0.15  # a view distance
_REFOCUS = 0.02  # a change of the focal length for which they are all adjusted
_SURVEYED = 14  # keyframes from which the optics are learnt at once


class Mapper:
    def __init__(self, atlas: Atlas, optics: Optics) -> None:
        self.atlas, self.optics, self.trail = atlas, optics, Trail(atlas)
        self.number = 0  # of the map in use
        self.keyframe = -1  # the newest
        self.gain = 1.0  # by which a loop at that keyframe scaled its surroundings
        self._index = PlaceIndex()
        self._recent: list[int] = []  # the keyframes that an adjustment may move
        self._view: View | None = None  # of the newest keyframe
        self._adjusted, self._next_survey = 0, 1  # counts of keyframes
        for keyframe in atlas.keyframes():
            self._remember(keyframe)
        while atlas.full:
            self._evict()

    @property
    def pose(self) -> Doubles:
        return np.array(self.atlas.poses[self.keyframe])

    @property
    def nearness(self) -> float:
        return float(self.atlas.nearness[self.keyframe])

    @property
    def loaded(self) -> bool:
        """Whether the map in use was loaded, and so must keep its scale."""
        return bool((self.atlas.serials[self.atlas.maps == self.number] <= self.atlas.loaded).any())

    def begin(self, view: View, pose: Doubles, nearness: float) -> None:
        """Make a first keyframe, whose points are all new."""
        view.points[:], view.rematched[:] = -1, False
        self._recent = []
        self._insert(view, pose, nearness, held=True)

    def start(self, first: View, pose: Doubles, second: View, first_from_second: Doubles) -> None:
        """Give depth to a map that has none in view, keeping the scene at its usual distance."""
        self._adjusted, self._next_survey = min(self._adjusted, 3), 1
        now, then = second.shared_with(first)
        first.barred[then], first.suspicion[then] = second.barred[now], second.barred[now]
        self.begin(first, pose, self.nearness)
        second.points[:], second.rematched[:] = -1, False
        second.points[now] = first.points[then]
        step = rigid(first_from_second[:3, :3], first_from_second[:3, 3] / self.nearness)
        self.extend(second, pose @ step, held=False)

    def undo_start(self) -> None:
        """Drop the keyframes since the last `start`, but for its first."""
        first, *rest = self._recent
        for keyframe in rest:
            self.trail.hand_over(keyframe, first)
            self.atlas.remove_keyframe(keyframe)
        self.atlas.forget(np.full(MAX_CORNERS, first), np.arange(MAX_CORNERS))
        self.keyframe = first

    def resume(self, view: View, place: Place) -> None:
        """Carry on from a place that was recognised."""
        self.number, self.keyframe = int(self.atlas.maps[place.keyframe]), place.keyframe
        view.points[:], view.rematched[:] = -1, False
        view.points[place.corners], view.rematched[place.corners] = place.points, True
        view.sightings[place.corners] = self.optics.loosened(view.sightings[place.corners])
        self._recent = []

    def made_of(self, view: View) -> bool:
        """Whether the newest keyframe is this view."""
        return view is self._view

    def revise(self, view: View) -> None:
        """A frame after a keyframe its velocities are known better, and there is time to spare."""
        if not self.made_of(view):
            return
        self.atlas.sightings[self.keyframe, : len(view.ids), 5:] = view.sightings[:, 5:]
        if self._adjusted >= self._next_survey and len(window := self._stretch()) >= 3:
            # Often at first, and seldom once the optics are known.
            self._next_survey = self._adjusted + min(self._adjusted // 3 + 2, 2 * _SURVEYED)
            survey(self.atlas, self.optics, window)

    def due(self, view: View, pose: Doubles, inliers: int) -> bool:
        if not self._recent:
            return True
        kept = min(inliers, int(np.count_nonzero(view.points >= 0)))
        if kept < _KEPT * max(
            int(np.count_nonzero(self.atlas.links[self.keyframe] >= 0)),
            0.7 * np.count_nonzero(~view.barred),
        ):
            return True
        # A young map's first depths are rough, so its keyframes come sooner.
        first, last = self.atlas.poses[[self._recent[0], self.keyframe], :3, 3]
        young = 1 < len(self._recent) < 5
        way = np.linalg.norm(last - first) * self.nearness if young else np.inf
        return bool(
            np.linalg.norm(pose[:3, 3] - last) * self.nearness > min(_BASELINE, max(way, 0.005))
        )

    def extend(self, view: View, pose: Doubles, held: bool, trusted: bool = True) -> None:
        """Make a keyframe of a view. Afterwards the view has the keyframe's points."""
        atlas, self.gain = self.atlas, 1.0
        nearness = self.nearness
        if np.count_nonzero(atlas.has_depth(view.points)) >= _CONNECTED:
            # Not only the points of known depth: they are the near ones, and the map would shrink.
            points = view.points[view.points >= 0]
            ranges = np.linalg.norm(atlas.lines_of_sight(points, pose), axis=1)
            nearness = max(float(np.median(atlas.points[points, 6] / ranges)), nearness / 2)
        if not held and self._recent and self._view is not None:
            bar_movers(self.optics, view, pose, self._view, self.pose)
            if len(self._recent) < _FREE and follows_a_mover(view):
                view.barred = view.points >= 0
                view.suspicion = view.barred.astype(float)
                self.begin(view, pose, nearness)
                return
        self._insert(view, pose, nearness, held)
        if trusted:
            self._triangulate(view)
            self._rematch(view)
            self._adjust()
            self._seek_loop(view)
        self._tidy(view)

    def relocalise(self, view: View) -> Place | None:
        """Places repeat, so one far from where the camera was lost takes more proof."""
        atlas = self.atlas
        lost_at = [self.keyframe] if self._recent and atlas.serials[self.keyframe] >= 0 else []
        for keyframe in dict.fromkeys([*lost_at, *self._alike(view, [])[:2]]):
            if place := locate(atlas, self.optics, view, keyframe):
                gap = np.linalg.norm(place.pose[:3, 3] - self.pose[:3, 3]) * self.nearness
                if place.sure or (lost_at and atlas.maps[keyframe] == self.number and gap < 1):
                    return place
        return None

    def polish(self, number: int) -> None:
        """Adjust a whole map, in overlapping stretches."""
        keyframes = self.atlas.keyframes(number)[1:]
        keyframes = keyframes[self.atlas.serials[keyframes] > self.atlas.loaded]
        for start in range(0, max(len(keyframes) - 10, 1), 30):
            self._adjust_window(keyframes[start : start + 40], 40, 4)

    def _insert(self, view: View, pose: Doubles, nearness: float, held: bool) -> None:
        atlas, before = self.atlas, self.keyframe
        self.keyframe = atlas.add_keyframe(view, pose, self.number, nearness, held)
        self._view, atlas.lens = view, self.optics.summary
        atlas.neighbours[self.keyframe] = before if atlas.maps[before] == self.number else -1
        atlas.drifts[self.keyframe] = atlas.drifts[before] * (atlas.maps[before] == self.number)
        self._recent = [*self._recent[1 - _FREE :], self.keyframe]
        new = np.flatnonzero((view.points < 0) & ~view.barred)
        sightings = view.sightings[new]
        atlas.add_points(
            self.keyframe, new, self.optics.rays(sightings), self.optics.angular_sigmas(sightings)
        )
        view.points = atlas.links[self.keyframe, : len(view.ids)].copy()
        while atlas.full:
            self._evict()

    def _triangulate(self, view: View) -> None:
        """Put each point that has its second sighting where the two rays meet."""
        atlas, pose = self.atlas, self.pose
        corners = np.flatnonzero((view.points >= 0) & (atlas.counts[view.points] == 2))
        points, sightings = view.points[corners], view.sightings[corners]
        rays, rows = self.optics.rays(sightings) @ pose[:3, :3].T, atlas.points[points]
        error, slope = np.cross(rays, rows[:, 3:6]), np.cross(rays, rows[:, :3] - pose[:3, 3])
        prior = 2 * (self.optics.angular_sigmas(sightings) / atlas.priors[points, 1]) ** 2
        atlas.points[points, 6] = (prior * rows[:, 6] - (error * slope).sum(1)) / (
            prior + (slope * slope).sum(1)
        )

    def _rematch(self, view: View) -> None:
        atlas, keyframes = self.atlas, self.atlas.keyframes(self.number)
        corners, points = rematch(atlas, self.optics, view, self.pose, keyframes[:-2], view.points)
        fit = (atlas.counts[points] > atlas.counts[view.points[corners]]) & atlas.has_depth(points)
        self._adopt(view, corners[fit], points[fit])

    def _adopt(self, view: View, corners: Ints, points: Ints) -> None:
        """These corners show older points than they were thought to."""
        atlas = self.atlas
        young = atlas.links[self.keyframe, corners]
        usable = (young >= 0) & ~np.isin(points, atlas.links[self.keyframe])
        corners, young, points = corners[usable], young[usable], points[usable]
        if len(corners):
            keyframes, moved = atlas.merge(young, points)
            atlas.sightings[keyframes, moved] = self.optics.loosened(
                atlas.sightings[keyframes, moved]
            )
            view.rematched[corners] = True

    def _adjust(self) -> None:
        self._adjusted += 1
        refocus = abs(self.optics.expected[0][0] - self.optics.learnt[0]) > _REFOCUS
        if refocus and len(window := self._stretch()) >= 3:
            adjust(self.atlas, self.optics, window[1:], window[:1], 4 * _ITERATIONS)
        recent = np.array(self._recent)
        connected = self.atlas.shared(self.atlas.links[self.keyframe])[recent] >= _CONNECTED
        self._adjust_window(recent[connected], _FIXED, _ITERATIONS)

    def _stretch(self) -> Ints:
        """The newest keyframes, as far back as they were all held, or all measured."""
        atlas = self.atlas
        window = atlas.keyframes(self.number)[-_SURVEYED:]
        alike = atlas.held[window] == atlas.held[self.keyframe]
        alike &= atlas.serials[window] > atlas.loaded
        return np.asarray(window[np.logical_and.accumulate(alike[::-1])[::-1]])

    def _adjust_window(self, free: Ints, most_fixed: int, iterations: int) -> None:
        atlas = self.atlas
        shared = atlas.shared(atlas.links[free].ravel())
        shared[free] = 0
        fixed = atlas.keyframes()
        fixed = fixed[shared[fixed] >= _CONNECTED]
        if len(fixed) > most_fixed:  # the newest, and an even choice of the older
            newest = most_fixed // 3
            older = np.linspace(0, len(fixed) - newest - 1, most_fixed - newest).astype(int)
            fixed = np.append(fixed[older], fixed[-newest:])
        if not len(fixed):
            free, fixed = free[1:], free[:1]
        if len(free):
            adjust(atlas, self.optics, free, fixed, iterations)

    def _alike(self, view: View, ignored: list[int]) -> list[int]:
        """The keyframes that look like a view, likeliest first."""
        votes = self._index.votes(view.descriptors, self.atlas.descriptors)
        votes[self.atlas.serials < 0] = votes[ignored] = 0
        rows = np.flatnonzero(votes >= _MIN_VOTES)
        return [int(row) for row in rows[np.argsort(-votes[rows], kind="stable")]]

    def _seek_loop(self, view: View) -> None:
        atlas, new = self.atlas, self.keyframe
        connected = np.flatnonzero(atlas.shared(atlas.links[new]) >= _CONNECTED)
        if len(connected):
            atlas.neighbours[new, 1] = connected[atlas.serials[connected].argmin()]
        alike = self._alike(view, [*connected, *self._recent])
        place = locate(atlas, self.optics, view, alike[0]) if alike else None
        if place is None or not (place.sure or atlas.maps[place.keyframe] == self.number):
            return
        young = atlas.links[new, place.corners]
        if np.count_nonzero(young == place.points) >= _CONNECTED:
            return  # the two are joined already, through the old keyframe's neighbours
        both = atlas.has_depth(young) & atlas.has_depth(place.points)
        if both.sum() < _CONNECTED:
            return
        there = np.linalg.norm(atlas.positions(place.points[both]) - place.pose[:3, 3], axis=1)
        here = np.linalg.norm(atlas.positions(young[both]) - self.pose[:3, 3], axis=1)
        gain = float(np.median(there / here))
        other = int(atlas.maps[place.keyframe])
        if other != self.number:  # the younger map joins the older
            kept, gone = sorted((other, self.number))
            keyframes = atlas.keyframes(gone)
            if kept == other:
                carry(atlas, keyframes, self.pose, place.pose, gain)
            else:
                carry(atlas, keyframes, place.pose, self.pose, 1 / gain)
                gain = 1.0
            atlas.maps[keyframes] = self.number = kept
        elif plausible(atlas, place.keyframe, new, place.pose):
            close_loop(atlas, place.keyframe, new, place.pose, gain)
        else:
            return
        self.gain = gain
        atlas.neighbours[new, 1] = place.keyframe
        self._adopt(view, place.corners, place.points)

    def _tidy(self, view: View) -> None:
        """Drop points behind the camera, and those of corners that were lost at once."""
        atlas, recent = self.atlas, np.array(self._recent)
        links = atlas.links[recent]
        limit = -3 * np.sqrt(atlas.covariances[links, 2, 2]) - 0.05 * self.nearness
        useless = atlas.points[links, 6] < limit
        useless[:-1] |= atlas.counts[links[:-1]] == 1
        places, corners = np.nonzero(useless & (links >= 0))
        atlas.forget(recent[places], corners)
        view.points = atlas.links[self.keyframe, : len(view.ids)].copy()
        self._remember(self.keyframe)

    def _remember(self, keyframe: int) -> None:
        links = self.atlas.links[keyframe]
        corners = np.flatnonzero((links >= 0) & (self.atlas.counts[links] > 1))
        self._index.add(keyframe, corners, self.atlas.descriptors[keyframe, corners])

    def _evict(self) -> None:
        """Make room: drop the keyframe most like a neighbour or, if all differ, the oldest."""
        atlas = self.atlas
        keyframes = atlas.keyframes()
        keyframes = keyframes[~np.isin(keyframes, self._recent)]
        neighbours = atlas.neighbours[keyframes].T
        distances = [atlas.view_distances(keyframes, atlas.poses[side]) for side in neighbours]
        likeness = np.where((neighbours >= 0) & (neighbours != keyframes), distances, np.inf).min(0)
        victim = int(keyframes[likeness.argmin() if likeness.min() < _REDUNDANT else 0])
        others = atlas.keyframes(atlas.maps[victim])
        others = others[others != victim]
        gaps = np.abs(atlas.serials[others] - atlas.serials[victim])
        self.trail.hand_over(victim, int(others[gaps.argmin()]) if len(others) else None)
        atlas.remove_keyframe(victim)
