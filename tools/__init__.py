"""Scripts for maintainers. None of this is shipped."""
