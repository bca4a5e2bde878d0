"""Bayesian filters: the sequential Monte Carlo engine, and the Kalman filter to compare it with."""
