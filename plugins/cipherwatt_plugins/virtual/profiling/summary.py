"""Reduces the thousands of call stacks of a transaction to the profile that a run stores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cipherwatt.plugin import FunctionProfile
from cipherwatt_plugins.virtual.metering import Supply
from cipherwatt_plugins.virtual.profiling.profiler import OVERHEADS, Recording, Seconds

TICKS = 100_000
"""In a transaction's computing time."""
LEAST_SELF = 0.0001
"""A function is listed if its own code takes this share of the time, or a listed stack has it."""
LEAST_STACK = 0.002
"""A stack is listed if it takes this share of the time, with all that it calls."""

_Numbers = NDArray[np.int64]


class _Tree(NamedTuple):
    """The call tree with hardware as leaves. Node 0 is the root, and parents come first."""

    rows: list[tuple[str, str]]
    """The name and the module of each function or piece of hardware."""
    row: _Numbers
    parent: _Numbers
    calls: _Numbers
    self_s: Seconds


def summarise(recording: Recording, supply: Supply) -> FunctionProfile:
    """Figures by function and by module are summed over all stacks, listed or not."""
    tree = _with_hardware(recording)
    currents_a = {module: recording.current_a(module) for module in {row[1] for row in tree.rows}}
    powers_w = {name: a * (supply.open_v - supply.ohm * a) for name, a in currents_a.items()}
    tick_s = float(f"{tree.self_s.sum() / TICKS:.3g}")
    own = tree.self_s / tick_s
    weighted = own * np.array([powers_w[module] for _, module in tree.rows])[tree.row]
    total, total_weighted = _totals(tree.parent, own, weighted)
    by_row = np.bincount(tree.row, own, len(tree.rows))
    nodes = np.flatnonzero(total >= LEAST_STACK * TICKS)[1:].tolist()
    is_hardware = np.array([name.startswith("[") for name, _ in tree.rows])
    large = np.flatnonzero((by_row >= LEAST_SELF * TICKS) | (is_hardware & (by_row >= 0.5)))
    chosen = {*large.tolist(), *tree.row[nodes].tolist()}
    listed = sorted(chosen, key=lambda at: tree.rows[at][::-1])  # This order compresses well.

    rests: dict[str, float] = {}
    for at in {*np.flatnonzero(by_row).tolist(), *listed}:
        module = tree.rows[at][1]
        rests[module] = rests.get(module, 0.0) + (0.0 if at in chosen else by_row[at])
    modules = sorted(rests)

    outermost = ~_is_nested(tree)
    calls, all_ticks, all_weighted = (
        np.bincount(tree.row, amounts, len(tree.rows))
        for amounts in (tree.calls, total * outermost, total_weighted * outermost)
    )
    functions = []
    for at in listed:
        name, module = tree.rows[at]
        callees = round(all_ticks[at] - by_row[at])
        callee_w = (all_weighted[at] - by_row[at] * powers_w[module]) / (callees or 1)
        differs = abs(callee_w / powers_w[module] - 1) * callees > max(all_ticks[at] / 1000, 1)
        figures = int(calls[at]), round(by_row[at]), callees, _short(callee_w) if differs else 0
        functions.append(FunctionProfile.Function(name, modules.index(module), *figures))
    return FunctionProfile(
        tick_s=tick_s,
        modules=tuple(
            FunctionProfile.Module(name, _short(powers_w[name]), round(rests[name]))
            for name in modules
        ),
        functions=tuple(functions),
        stacks=_stacks(tree, nodes, listed, own, total),
    )


def _short(value: float) -> float:
    return float(f"{value:.4g}")


def _with_hardware(recording: Recording) -> _Tree:
    """Functions of one name and module, such as the copies that a compiler makes, share a row."""
    nodes, symbols, core_s = recording.nodes, recording.symbols, recording.core_s
    rows: dict[tuple[str, str], int] = {}

    def number(row: tuple[str, str]) -> int:
        return rows.setdefault(row, len(rows))

    used, places = np.unique(nodes["function"], return_inverse=True)
    numbers = np.array([number((symbols.names[at], symbols.modules[at])) for at in used.tolist()])
    row, parent, self_s = [numbers[places]], [nodes["parent"].astype(np.int64)], [core_s[:, 0]]
    row[0][0] = number(("", ""))
    for overhead, times_s in zip(OVERHEADS, core_s.T[1:], strict=True):
        parent.append(callers := np.flatnonzero(times_s))
        row.append(np.full(len(callers), number(overhead)))
        self_s.append(times_s[callers])
    waits = recording.hardware_s
    row.append(np.array([number(hardware) for _, hardware in waits], np.int64))
    parent.append(np.array([node for node, _ in waits], np.int64))
    self_s.append(np.array(list(waits.values())))
    calls = np.pad(nodes["calls"].astype(np.int64), (0, sum(map(len, row[1:]))))
    return _Tree(list(rows), np.hstack(row), np.hstack(parent), calls, np.hstack(self_s))


def _totals(parent: _Numbers, *amounts: Seconds) -> list[Seconds]:
    """Add to each node the amounts of all below it. Each round doubles the depth that is summed."""
    size, totals = len(parent), list(amounts)
    above = np.r_[size, parent[1:], size]
    while above.min() < size:
        totals = [own + np.bincount(above[:size], own, size + 1)[:size] for own in totals]
        above = above[above]
    return totals


def _is_nested(tree: _Tree) -> NDArray[np.bool_]:
    """Say which nodes have their own function among their callers, and so are in its total."""
    nested, above = np.zeros(len(tree.row), bool), tree.parent
    while above.any():
        nested |= tree.row[above] == tree.row
        above = tree.parent[above]
    return nested


def _stacks(
    tree: _Tree, nodes: list[int], listed: list[int], own: Seconds, total: Seconds
) -> tuple[FunctionProfile.Stack, ...]:
    children: dict[int, list[int]] = {node: [] for node in (0, *nodes)}
    for node in nodes:
        children[int(tree.parent[node])].append(node)
    stacks, pending = [], [(0, node) for node in reversed(children[0])]
    while pending:
        depth, node = pending.pop()
        rest = total[node] - own[node] - sum(total[child] for child in children[node])
        function = listed.index(tree.row[node])
        stacks.append(FunctionProfile.Stack(depth, function, round(own[node]), round(rest)))
        pending += ((depth + 1, child) for child in reversed(children[node]))
    return tuple(stacks)
