"""The Kalman filter: the exact posterior when x' = F x + N(0, Q) and y = H x + N(0, R)."""

import numpy as np

from kinopsis.core.arrays import Doubles


class KalmanFilter:
    def __init__(self, mean: Doubles, covariance: Doubles) -> None:
        self.mean = np.array(mean, np.float64)
        self.covariance = np.array(covariance, np.float64)

    def predict(self, transition: Doubles, noise: Doubles) -> None:
        """Step by F and Q."""
        self.mean = transition @ self.mean
        self.covariance = transition @ self.covariance @ transition.T + noise

    def correct(self, observation: Doubles, projection: Doubles, noise: Doubles) -> float:
        """Take in y, given H and R, and return its log evidence."""
        innovation = observation - projection @ self.mean
        spread = projection @ self.covariance @ projection.T + noise
        gain = np.linalg.solve(spread, projection @ self.covariance).T
        self.mean = self.mean + gain @ innovation
        self.covariance = self.covariance - gain @ spread @ gain.T
        distance = innovation @ np.linalg.solve(spread, innovation)
        return float(-0.5 * (distance + np.linalg.slogdet(2 * np.pi * spread)[1]))
