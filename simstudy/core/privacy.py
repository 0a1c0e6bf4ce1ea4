"""What may be written of a user's table (docs/cohorts.md, "Privacy")."""

FEWEST_PATIENTS = 5  # that a level, a value or a group must have, for a file to describe it
