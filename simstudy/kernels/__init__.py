"""The numerical inner loops: arrays in, arrays out, and no import from the rest of the package."""
