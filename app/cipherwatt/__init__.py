"""CipherWatt measures what a security setting costs on a board."""
