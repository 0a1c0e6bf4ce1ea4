"""Likelihoods, their solvers, and the spline basis."""

import numpy as np

# glibc gives freed memory back to the system until it has seen a large block freed. Until then,
# page faults double the time of a fit with 50 terms. This block is never touched, so it is free.
np.empty(2**24, np.uint8)
