"""Reduces the thousands of call stacks of a transaction to the profile that a run stores."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cipherwatt.plugin import FunctionProfile
from cipherwatt_plugins.virtual.metering import Supply
from cipherwatt_plugins.virtual.profiling.profiler import OVERHEADS, Recording, Seconds

TICKS = 10_000_000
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
    time_s, charge_c = sum(recording.drawn.values(), np.zeros(2)).tolist()
    voltage_v = supply.open_v - supply.ohm * (charge_c + recording.radio_c) / time_s
    powers_w = {name: current_a * voltage_v for name, current_a in currents_a.items()}
    tick_s = float(f"{tree.self_s.sum() / TICKS:.3g}")
    own = tree.self_s / tick_s
    weighted = own * np.array([powers_w[module] for _, module in tree.rows])[tree.row]
    total, total_weighted = _totals(tree.parent, own, weighted)
    by_row = np.bincount(tree.row, own, len(tree.rows))
    nodes = np.flatnonzero(total >= LEAST_STACK * TICKS)[1:]
    is_hardware = np.array([name.startswith("[") for name, _ in tree.rows])
    large = np.flatnonzero((by_row >= LEAST_SELF * TICKS) | (is_hardware & (by_row >= 0.5)))
    chosen = {*large.tolist(), *tree.row[nodes].tolist()}
    listed = sorted(chosen, key=lambda at: tree.rows[at][::-1])  # This order compresses well.

    own_ticks = by_row.tolist()
    rests: dict[str, float] = {}
    for at in {*np.flatnonzero(by_row).tolist(), *listed}:
        module = tree.rows[at][1]
        rests[module] = rests.get(module, 0.0) + (0.0 if at in chosen else own_ticks[at])
    modules = sorted(rests)

    outermost = ~_is_nested(tree, len(recording.nodes))
    calls, all_ticks, all_weighted = (
        np.bincount(tree.row, amounts, len(tree.rows)).tolist()
        for amounts in (tree.calls, total * outermost, total_weighted * outermost)
    )
    functions = []
    for at in listed:
        name, module = tree.rows[at]
        callees = round(all_ticks[at] - own_ticks[at])
        callee_w = (all_weighted[at] - own_ticks[at] * powers_w[module]) / (callees or 1)
        differs = abs(callee_w / powers_w[module] - 1) * callees > max(all_ticks[at] / 1000, 1)
        figures = int(calls[at]), round(own_ticks[at]), callees, _short(callee_w) if differs else 0
        functions.append(FunctionProfile.Function(name, modules.index(module), *figures))
    return FunctionProfile(
        tick_s=tick_s,
        voltage_v=_short(voltage_v),
        radio_j=_short(recording.radio_c * voltage_v),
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


def _is_nested(tree: _Tree, callers: int) -> NDArray[np.bool_]:
    """Say which nodes have their own function above them, and so are part of that one's total."""
    nested = np.zeros(len(tree.row), bool)
    row, parent = tree.row[:callers], tree.parent[:callers]
    above = parent
    while above.any():
        nested[:callers] |= row.take(above) == row
        above = parent.take(above)
    return nested


def _stacks(
    tree: _Tree, nodes: _Numbers, listed: list[int], own: Seconds, total: Seconds
) -> tuple[FunctionProfile.Stack, ...]:
    """List the nodes depth first."""
    parents = tree.parent[nodes]
    rest = (total - own)[nodes] - np.bincount(parents, total[nodes], len(own))[nodes]
    places = np.zeros(len(tree.rows))
    places[listed] = range(len(listed))
    figures = np.rint([places[tree.row[nodes]], own[nodes], rest]).astype(int).T.tolist()
    children: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
    for node, parent, numbers in zip(nodes.tolist(), parents.tolist(), figures, strict=True):
        children[parent].append((node, numbers))
    stacks = []

    def add_calls(parent: int, depth: int) -> None:
        for node, numbers in children[parent]:
            stacks.append(FunctionProfile.Stack(depth, *numbers))
            add_calls(node, depth + 1)

    add_calls(0, 0)
    return tuple(stacks)
