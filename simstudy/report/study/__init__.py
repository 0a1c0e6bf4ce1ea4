"""The report of a study or a comparison."""
