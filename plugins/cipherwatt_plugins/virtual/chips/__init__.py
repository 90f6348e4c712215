"""Register-level models of the current sensors, and of the bridge in front of them."""
