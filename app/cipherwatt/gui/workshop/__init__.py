"""Presenting and teaching."""
