"""Cryptographic primitives and end-to-end payloads, each checked on the host."""
