"""A model of your own on the particle engine: find a boat from the bearings of two stations."""

import numpy as np

from kinopsis.core.filtering.particles import Model, ParticleFilter

STATIONS = np.array([0, 100])  # on the shore; places are x + iy, in metres
NOISE = 0.03  # radians


class Boat(Model):
    """A state is x, y, vx, vy."""

    def move(self, states, elapsed, rng):
        velocities = states[:, 2:] + rng.normal(0, 0.3 * elapsed**0.5, (len(states), 2))
        return np.hstack([states[:, :2] + elapsed * velocities, velocities])

    def log_likelihood(self, states, bearings):
        expected = np.angle(states[:, :1] + 1j * states[:, 1:2] - STATIONS)
        densities = -0.5 * ((bearings - expected) / NOISE) ** 2 - np.log(NOISE * (2 * np.pi) ** 0.5)
        return densities.sum(axis=1)


rng = np.random.default_rng(0)
boat = ParticleFilter(Boat(), rng.uniform((0, 20, -3, -3), (100, 120, 3, 3), (5000, 4)), seed=0)
for second in range(1, 41):
    truth = 50 + 70j + 30 * np.exp(0.06j * second)
    boat.step(np.angle(truth - STATIONS) + rng.normal(0, NOISE, 2), elapsed=1.0)
    if second % 8 == 0:
        error, spread = abs(complex(*boat.mean[:2]) - truth), boat.covariance[:2, :2].trace() ** 0.5
        print(
            f"{second:2} s: {error:.1f} m off, +-{spread:.1f} m; "
            f"{boat.effective_size:.0f} effective particles, log evidence {boat.log_evidence:.1f}"
        )
