"""Linux boards, on which an agent speaks the firmware protocol."""
