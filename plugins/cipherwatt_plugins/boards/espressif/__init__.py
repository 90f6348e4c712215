"""Espressif boards, flashed by esptool."""
