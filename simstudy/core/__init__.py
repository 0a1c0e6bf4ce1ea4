"""What every specification is made of: validation, expressions, and references to a user's code."""
