"""What the menus do, in groups."""
