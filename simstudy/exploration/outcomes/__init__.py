"""The explorer of each kind of outcome. Importing one registers it."""

from simstudy.exploration.outcomes import binary, competing, survival

__all__ = ["binary", "competing", "survival"]
