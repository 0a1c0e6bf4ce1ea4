"""What reports say of a user's table."""
