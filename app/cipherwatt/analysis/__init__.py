"""Pure functions on samples and runs: energy, bursts, statistics and comparisons."""
