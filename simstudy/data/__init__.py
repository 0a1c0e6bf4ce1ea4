"""Samples, their design matrices and folds, and what any source of them provides."""
