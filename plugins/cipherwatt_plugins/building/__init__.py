"""Builds firmware: the bundles for `tools/firmware`, and a user's own on their computer."""
