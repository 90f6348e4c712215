"""Current meters: sensors, the buses that reach them, and the serial bridge."""
