"""Likelihoods, their solvers, and the spline basis."""
