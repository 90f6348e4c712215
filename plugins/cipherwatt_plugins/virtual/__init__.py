"""The virtual bench: an emulated board and meter behind two serial ports."""
