"""Plugin interfaces and discovery, the runner and sweeps."""
