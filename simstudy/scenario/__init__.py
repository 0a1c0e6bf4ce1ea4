"""Data-generating processes, which simulate patients and know the truth about them."""
