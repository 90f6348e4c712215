"""Writes profiles by function in the Trace Event Format, which speedscope and Perfetto read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cipherwatt.analysis.functions import Breakdown, profiled
from cipherwatt.analysis.labels import run_labels
from cipherwatt.exporting.selection import Selection
from cipherwatt.storage.session import Session

_ROOT = "Computing time (simulated)"
_REST = "(shorter calls)"


def write_flame_graph(session: Session, selection: Selection, path: Path) -> None:
    """Each run is a process. A stack's width is its summed time, so the axis is no timeline."""
    found = profiled(selection.runs, selection.job)
    events = []
    for own, label in zip(found, run_labels([own.run for own in found]), strict=True):
        place = {"pid": own.run.id, "tid": own.run.id}
        names = {
            "process_name": f"Run {own.run.id} (simulated): {label}",
            "thread_name": f"Transaction {own.profile.transaction + 1} (simulated)",
        }
        events += [
            {"ph": "M", "ts": 0, "name": kind, "args": {"name": name}, **place}
            for kind, name in names.items()
        ]
        events += [event | place for event in _events(own)]
    content = {"traceEvents": events, "displayTimeUnit": "ns"}
    path.write_text(json.dumps(content, separators=(",", ":")), "ascii")


def _events(own: Breakdown) -> Iterator[dict[str, Any]]:
    """Yield a beginning and an end for each stack. Its own time comes before that of its calls."""
    profile, ticks, last_ns = own.profile, 0, -1
    opened: list[tuple[dict[str, str], int]] = []

    def event(kind: str, frame: dict[str, str]) -> dict[str, Any]:
        nonlocal last_ns
        # speedscope reorders the events of one instant, and then loses track of the stack.
        last_ns = max(round(ticks * own.tick_s * 1e9), last_ns + 1)
        return {"ph": kind, "ts": last_ns / 1000, **frame}

    def close(depth: int) -> Iterator[dict[str, Any]]:
        nonlocal ticks
        while len(opened) > depth:
            frame, rest_ticks = opened.pop()
            if rest_ticks:
                yield event("B", rest := {"name": _REST, "cat": frame["cat"]})
                ticks += rest_ticks
                yield event("E", rest)
            yield event("E", frame)

    in_stacks = sum(stack.self_ticks + stack.rest_ticks for stack in profile.stacks)
    outside = max(round(profile.time_s / profile.tick_s) - in_stacks, 0)
    opened.append(({"name": _ROOT, "cat": "Transaction"}, outside))
    yield event("B", opened[0][0])
    for stack in profile.stacks:
        yield from close(stack.depth + 1)
        function = profile.functions[stack.function]
        frame = {"name": function.name, "cat": profile.modules[function.module].name}
        opened.append((frame, stack.rest_ticks))
        yield event("B", frame)
        ticks += stack.self_ticks
    yield from close(0)
