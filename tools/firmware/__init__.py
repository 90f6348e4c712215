"""Builds the bundled firmware. `python -m tools.firmware --help` says how."""
