"""What it costs to move a connection to quantum-safe cryptography, and where that does not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.comparison import TOO_CLOSE, difference, leading_metric
from cipherwatt.analysis.labels import counted
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.section import Section, grouped
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.table import Table
from cipherwatt.model.settings import Trait

_STAGES = {
    (False, False): "classical",
    (True, False): "quantum-safe key exchange",
    (False, True): "quantum-safe authentication",
    (True, True): "fully quantum-safe",
}
_BYTES = METRICS["wire_bytes"]
_NOTES = [
    "A quantum-safe key exchange protects traffic that is recorded today from being decrypted "
    "later. Quantum-safe authentication matters only once a large quantum computer exists.",
    "Round trips are those of the protocol. A flight that is larger than the TCP window needs one "
    "more, which shows in the time and the energy.",
    "RAM is the peak of heap and stack, without the network stack or an application. “Fits in RAM” "
    "applies to the firmware that ran. The bundled one includes every algorithm, and a build for "
    "one product needs less.",
]


def _safety(result: RunResult) -> tuple[bool, bool]:
    level = result.run.info.security
    assert level is not None
    return level.quantum_safe_key_exchange, level.quantum_safe_authentication


def _algorithms(result: RunResult) -> str:
    setup = result.run.info.setup
    table, values = SettingTable([setup]), setup.values()
    return ", ".join(
        table.text(name, values[name]) for name in sorted(setup.having(Trait.ALGORITHM))
    )


def _ram_bytes(result: RunResult) -> float | None:
    heap_bytes = result.median("heap_peak_bytes")
    return heap_bytes + (result.median("stack_peak_bytes") or 0) if heap_bytes else heap_bytes


def _more_bytes(before: float | None, after: float | None, what: str) -> Iterator[str]:
    if before is not None and after is not None:
        size = f"{_BYTES.format(abs(after - before))} {'more' if after > before else 'less'}"
        yield f"no more {what}" if after == before else f"{size} {what}"


def _more_trips(before: float | None, after: float | None) -> Iterator[str]:
    if before is not None and after is not None:
        noun = "more round trip" if after > before else "fewer round trip"
        yield "no more round trips" if after == before else counted(abs(after - before), noun)


def _cost(base: RunResult, moved: RunResult, metric: str) -> str:
    gap, word = difference(base, moved, metric), METRICS[metric].title.lower()
    figures = f"{METRICS[metric].format(base.headline(metric))} to {moved.headline_text(metric)}"
    doubt = f", {TOO_CLOSE}" if gap.too_close else ""
    text = f"{word} goes from {figures} ({percent(gap.change, True)}{doubt})"
    others = [
        *_more_bytes(base.median("wire_bytes"), moved.median("wire_bytes"), "traffic"),
        *_more_trips(base.median("round_trips"), moved.median("round_trips")),
        *_more_bytes(_ram_bytes(base), _ram_bytes(moved), "RAM"),
    ]
    return f"{text}, with {', '.join(others)}" if others else text


def _findings(places: dict[str, list[RunResult]], metric: str) -> Iterator[str]:
    unfit: dict[str, list[str]] = {}
    for place, runs in places.items():
        base = next((result for result in runs if result.ok and not any(_safety(result))), None)
        for result in runs:
            what = f"{_STAGES[_safety(result)]} ({_algorithms(result)})"
            if result.is_out_of_memory:
                unfit.setdefault(what, []).append(place)
            elif base and result.ok and any(_safety(result)):
                yield f"On {place}, {what}: {_cost(base, result, metric)}."
    for what, names in unfit.items():
        where = names[0] if len(names) == 1 else f"{len(names)} setups, which the table marks"
        yield f"Too little RAM for {what}: {where}."


def _fits(result: RunResult) -> str:
    if result.ok:
        return "yes"
    return "no" if result.is_out_of_memory else "unknown (run failed)"


_COLUMNS = [
    replace(columns.SETUP, title="Board"),
    columns.result_column("Stage", lambda result: _STAGES[_safety(result)], align="left"),
    columns.result_column("Algorithms", _algorithms, align="left"),
    columns.TIME, columns.ENERGY, columns.UNCERTAINTY, columns.VOLTAGE,
    *map(columns.metric_column, ("wire_bytes", "round_trips")),
    columns.result_column("RAM", lambda result: _BYTES.format(_ram_bytes(result))),
    columns.result_column("Fits in RAM", _fits),
]  # fmt: skip


def quantum_section(results: Sequence[RunResult]) -> Section | None:
    """Compare the runs that differ only in how quantum-safe they are, if there are any."""
    connections = [
        result
        for result in results
        if result.run.info.security and len(result.run.info.setup.having(Trait.ALGORITHM)) > 1
    ]
    table = SettingTable.of(result.run for result in connections)
    groups = grouped(connections, lambda name: table.has(name, Trait.ALGORITHM))
    places = {
        place: sorted(runs, key=lambda result: sum(_safety(result)))
        for place, runs in groups.items()
        if len(set(map(_safety, runs))) > 1
    }
    if not places:
        return None
    rows = [
        columns.RunRow(result.run, result, place) for place in places for result in places[place]
    ]
    findings = list(_findings(places, leading_metric(connections)))
    notes = [columns.mark_note(connections), *_NOTES]
    return Section("The move to quantum-safe TLS", findings, Table(_COLUMNS, rows, notes))
