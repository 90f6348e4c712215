"""Checks of a transaction's messages."""

from itertools import pairwise

from cipherwatt.plugin import Capture, Messages

GENERAL_NAMES = {"Encrypted handshake", "Unrecognised data", "Incomplete record", "HTTP data"}


def detail(outcome, kind=Messages):
    return next((found for found in outcome.details if isinstance(found, kind)), None)


def capture(outcome):
    return detail(outcome, Capture)


def ladder(outcome):
    return found.messages if (found := detail(outcome)) else ()


def names(outcome):
    return {message.name for message in ladder(outcome)}


def assert_adds_up(outcome, context=None):
    """Each direction has the board's count, and the stretches lie in order in the transaction."""
    messages, counters = ladder(outcome), outcome.counters
    for way, count in (("sent", counters.bytes_sent), ("received", counters.bytes_received)):
        assert sum(m.bytes for m in messages if m.direction == way) == (count or 0), context
    edges = [0, *(edge for m in messages for edge in (m.start_s, m.end_s)), outcome.duration_s or 0]
    assert all(early <= late + 1e-9 for early, late in pairwise(edges)), context
    assert all(message.bytes > 0 for message in messages), context
