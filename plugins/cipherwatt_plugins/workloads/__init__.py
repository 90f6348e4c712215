"""Workloads: the host side of what a board is asked to do."""
