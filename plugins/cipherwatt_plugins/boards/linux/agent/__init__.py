"""What runs on a Linux board: Python 3.9 or later, the standard library and the board's OpenSSL.

The host sends these modules with each connection, and they live in the agent's memory alone.
"""
