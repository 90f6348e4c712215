"""The Hardware tab: ports, wiring, checks, calibration and flashing."""
