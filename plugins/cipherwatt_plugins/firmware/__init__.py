"""The host's side of the firmware protocol, for every board that speaks it."""
