"""Ties, concordance and quantile groups: what depends only on order."""
