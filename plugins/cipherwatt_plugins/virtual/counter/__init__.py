"""Counts what a core does, in a few lines of native code that Unicorn calls for each block."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from unicorn import unicorn_const
from unicorn.unicorn_py3.unicorn import uclib

from cipherwatt.plugin import DeviceError
from cipherwatt_plugins.virtual.counter import classes, native

LINE_BYTES = 32
ALL_CODE = 1 << 32
"""As the size of the running function, it keeps the hook from following calls."""


class Counts(NamedTuple):
    """Loads to divisions are among the instructions. A load or store is one word's."""

    instructions: int
    loads: int
    stores: int
    multiplies: int
    """Only those that give the upper half of a product."""
    divisions: int
    jumps: int
    """Calls, returns and branches that were taken."""
    misses: int
    """Lines of code that the cache had to fetch from flash."""


class State(ctypes.Structure):
    """As in hook.c."""

    _fields_ = (
        ("counts", ctypes.c_uint64 * len(Counts._fields)),
        *((name, ctypes.c_uint64) for name in ("limit", "base", "next", "sums", "expiries")),
        ("lines", ctypes.c_uint64),
        ("stop", ctypes.c_void_p),
        *((name, ctypes.c_uint64) for name in ("function_start", "function_size", "functions")),
        *((name, ctypes.c_uint64) for name in ("starts", "nodes", "steps", "node")),
        *((name, ctypes.c_uint64) for name in ("node_count", "most_nodes")),
        ("entered", ctypes.c_uint64 * len(Counts._fields)),
        *((name, ctypes.c_uint64) for name in ("phase", "first_waiting_phase")),
    )

    def __init__(self, **fields: int) -> None:
        super().__init__(function_size=ALL_CODE, **fields)


def attach(uc: Any, state: State, code: bytes, *, thumb: bool) -> object:
    """Count the runs of `code`, which lies at `state.base`. Keep the result while the core runs."""
    sums = classes.sums(code, thumb=thumb)
    expiries = np.zeros(len(code) // LINE_BYTES + 1, np.uint64)
    state.sums, state.expiries = sums.ctypes.data, expiries.ctypes.data
    state.stop = ctypes.cast(uclib.uc_emu_stop, ctypes.c_void_p)
    # Unicorn's Python class takes only Python hooks, so this is its C function, on its handle.
    span = ctypes.c_uint64(state.base), ctypes.c_uint64(state.base + len(code) - 1)
    hook = ctypes.c_void_p(native.hook_address())
    handle = ctypes.byref(ctypes.c_size_t())
    engine, kind = getattr(uc, "_uch", None), unicorn_const.UC_HOOK_BLOCK
    if not engine or uclib.uc_hook_add(engine, handle, kind, hook, ctypes.byref(state), *span):
        cause = "This version of Unicorn cannot count instructions for the virtual board."
        raise DeviceError(cause, "Install unicorn 2.1.4.", code="unsupported-host")
    return sums, expiries
