"""Finds where the firmware spends its computing time, by call stack."""
