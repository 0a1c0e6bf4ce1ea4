"""Compute a study's replicates, keep them safe, and assemble them into a Dataset."""
