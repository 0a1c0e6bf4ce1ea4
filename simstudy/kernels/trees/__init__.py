"""Grow log-rank trees, and route rows through them."""
