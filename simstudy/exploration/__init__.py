"""One look at a whole cohort: a regression and its checks, a tree, and what a forest finds."""
