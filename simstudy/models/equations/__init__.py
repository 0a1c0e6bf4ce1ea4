"""Regressions as text: those that we print, and those that others have published."""
