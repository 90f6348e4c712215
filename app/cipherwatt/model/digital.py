"""Digital inputs. A sample keeps their levels in one byte, with the first input in bit 0."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

MOST_INPUTS = 8
UNKNOWN, LOW, HIGH, BOTH = range(4)
"""The states of one input: which levels it had during a sample, or a longer time."""
States = NDArray[np.uint8]
Seen = NDArray[np.uint16]
"""The states of all inputs: bit n says that input n was high, and bit 8 + n that it was low."""


def states_in(seen: Seen, number: int) -> States:
    """Return the states of one input."""
    was_high, was_low = seen >> number & 1, seen >> MOST_INPUTS + number & 1
    return (was_high * HIGH + was_low * LOW).astype(np.uint8)


class LevelPacker:
    """Turns the states of a stream's inputs into levels, a block at a time.

    A sample with both levels gets the one that the sample before it does not have, so that no
    pulse is too short to show. An unknown level is the one before it.
    """

    def __init__(self) -> None:
        self._last = 0

    def pack(self, inputs: Iterable[States], count: int) -> NDArray[np.uint8]:
        """Return the next `count` samples' bytes, which must be at least one."""
        packed = np.zeros(count, np.uint8)
        for number, states in enumerate(inputs):
            levels = states == HIGH
            if not (is_plain := levels | (states == LOW)).all():
                is_flipped = np.logical_xor.accumulate(states == BOTH)
                last_plain = np.maximum.accumulate(np.arange(1, count + 1) * is_plain)
                before = bool(self._last >> number & 1)
                levels = np.append(before, levels ^ is_flipped)[last_plain] ^ is_flipped
            packed |= levels.view(np.uint8) * np.uint8(1 << number)
        self._last = int(packed[-1])
        return packed
