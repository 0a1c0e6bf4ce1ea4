"""Single trees, and the forest."""
