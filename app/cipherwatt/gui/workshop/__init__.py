"""Presenter mode, replay and lessons."""
