"""Names the messages on a connection, times them, and keeps their bytes for Wireshark."""
