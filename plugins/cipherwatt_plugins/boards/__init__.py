"""Boards: how each family is flashed, configured and spoken to."""
