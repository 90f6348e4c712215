"""The session file: recording, recovery, reading, import and export."""
