"""The memory in which the native hook follows a core's call stack, and counts for each stack."""

import numpy as np
from numpy.typing import NDArray

from cipherwatt_plugins.firmware.symbols import Symbols
from cipherwatt_plugins.virtual.counter import Counts
from cipherwatt_plugins.virtual.cpu import Cpu

MOST_NODES = 1 << 17
"""A further stack would count as its caller's. A handshake has under a tenth as many."""
NODE = np.dtype(
    [
        ("counts", np.uint64, len(Counts._fields)),
        ("calls", np.uint64),
        *((name, np.uint32) for name in ("function", "parent", "first_child", "sibling")),
    ]
)
"""As in hook.c. A node comes after its parent."""
_STEPS_BYTES = 4096 * 24
"""Of the hook's table of `Step`."""


class CallTree:
    """Make it before the core starts, and keep it while the core runs."""

    def __init__(self, cpu: Cpu, symbols: Symbols, code_bytes: int) -> None:
        self._state = state = cpu.state
        self._starts = np.array([0, *symbols.offsets[1:], code_bytes], np.uint32)
        numbers = np.arange(len(symbols.offsets), dtype=np.uint16)
        # The hook sees the whole last page, and a wild jump may land there.
        self._functions = np.pad(np.repeat(numbers, np.diff(self._starts) // 2), (0, 2048), "edge")
        self._nodes = np.zeros(MOST_NODES, NODE)
        self._steps = np.zeros(_STEPS_BYTES // 8, np.uint64)
        state.steps = self._steps.ctypes.data
        self.phase = cpu.memory(symbols.phase_address, 1)
        state.starts, state.functions = self._starts.ctypes.data, self._functions.ctypes.data
        state.nodes, state.most_nodes = self._nodes.ctypes.data, MOST_NODES
        state.phase = np.frombuffer(self.phase, np.uint8).ctypes.data
        state.first_waiting_phase = symbols.first_waiting_phase
        self.restart()

    @property
    def node(self) -> int:
        """The present stack."""
        return int(self._state.node)

    @property
    def nodes(self) -> NDArray[np.void]:
        """The stacks that there have been since `clear`."""
        return self._nodes[: self._state.node_count]

    def restart(self) -> None:
        """Empty the stack, as a reset does."""
        self._state.node = self._state.function_size = 0
        self.clear()

    def clear(self) -> None:
        """Forget all counts, and all stacks but the present one."""
        state, nodes, node = self._state, self._nodes, self.node
        stack: list[int] = []
        while node:
            stack.insert(0, int(nodes["function"][node]))
            node = int(nodes["parent"][node])
        self.nodes.view(np.uint8).fill(0)
        self._steps.fill(0)
        depth = len(stack)
        nodes["function"][1 : depth + 1] = stack
        nodes["parent"][1 : depth + 1] = range(depth)
        nodes["first_child"][:depth] = range(1, depth + 1)
        state.node, state.node_count = depth, depth + 1
        state.entered[:] = state.counts[:]

    def take_counts(self) -> NDArray[np.float64]:
        """Return a row of `Counts` for each node, and count from zero again."""
        counts = self.nodes["counts"]
        taken = counts.astype(np.float64)
        counts[:] = 0
        return taken
