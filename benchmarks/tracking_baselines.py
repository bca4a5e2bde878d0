"""The tracker's own likelihood, with something simpler in place of its particles."""

import numpy as np

from kinopsis.core.filtering.kalman import KalmanFilter
from kinopsis.core.tracking.posterior import FLOOR, SHARPNESS, Posterior
from kinopsis.core.tracking.window import MAP

_POINTS = np.array([*np.mgrid[:MAP, :MAP][::-1], np.ones((MAP, MAP))]).reshape(3, -1)


def _peak(window, scores):
    """The mean of the likelihood around its maximum, so that it is as fine as the particles."""
    row, column = divmod(int(scores.argmax()), MAP)
    near = np.s_[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
    weights = np.exp(SHARPNESS * (scores[near] - scores[row, column]))
    mean = (_POINTS.reshape(3, MAP, MAP)[:, *near] * weights).sum(axis=(1, 2)) / weights.sum()
    return window.image_from_map @ mean


class Maximum(Posterior):
    def update(self, window, scores, dynamics, size, elapsed, pan):
        if scores.max() > FLOOR:
            self.centre = _peak(window, scores)


class Kalman(Posterior):
    """Constant velocity. It observes the maximum within three deviations of its prediction."""

    def restart(self, centre):
        super().restart(centre)
        self._filter = KalmanFilter([*centre, 0, 0], np.zeros((4, 4)))

    def update(self, window, scores, dynamics, size, elapsed, pan):
        kalman, step = self._filter, (dynamics.wander * size) ** 2 * 30 * elapsed
        transition = np.kron([[1, elapsed], [0, dynamics.coasting]], np.eye(2))
        kalman.mean[:2] = self.centre + pan
        kalman.predict(transition, np.kron(np.diag([step, 0.1 * step / elapsed**2]), np.eye(2)))
        offsets = window.image_from_map @ _POINTS - kalman.mean[:2, None]
        gate = (offsets**2).sum(axis=0) < 9 * kalman.covariance[0, 0]
        gated = np.where(gate.reshape(MAP, MAP), scores, -1)
        if gated.max() > FLOOR:
            kalman.correct(_peak(window, gated), np.eye(2, 4), (0.03 * size) ** 2 * np.eye(2))
        self.centre, self.velocity = kalman.mean[:2].copy(), kalman.mean[2:].copy()
