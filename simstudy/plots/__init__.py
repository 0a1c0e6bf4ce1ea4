"""Figures of results, as matplotlib Figures."""
