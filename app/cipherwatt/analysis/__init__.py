"""Pure functions on arrays: energy, bursts, statistics."""
