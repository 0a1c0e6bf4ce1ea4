"""Neural networks, for each outcome."""
