"""What makes a split good. A search calls some of these methods of a criterion:

- ``score_node(rows)`` prepares for a node, and says whether any split of it could gain.
- ``sweep_candidates(rows, candidates)`` gives lanes of the rows sent left, and of the gains.
- ``scan_cuts(positions, gains)`` fills in the gain of sending the first 1, 2, ... of the node's
  rows left, when they are taken in the order of `positions`.
- ``observed_and_expected(rows, position)`` gives two numbers. The ratio of their sums orders the
  levels of a factor, and their difference weights a linear combination.
- ``fill_residuals(rows, residuals, variances)`` gives what the instability tree tests.
"""
