"""Score the virtual boards against published connections, wake cycles and connected currents.

Runs the setup of each row of connections.csv, and writes the ranges and the manual's tables.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cipherwatt
from cipherwatt.analysis.estimate_error import error_of
from cipherwatt.analysis.model_range import Factors
from cipherwatt.bench.running.bench import Bench
from cipherwatt.bench.running.runner import Runner
from cipherwatt.model.folders import resource_csv
from cipherwatt.model.run import Run
from cipherwatt.plugin import Catalog, Job, Setup
from cipherwatt.storage.recording import recording
from cipherwatt_plugins.virtual.accuracy import ALONE, ERRORS, RADIO_ERRORS
from tools.markdown import table
from tools.model import ranges
from tools.model.errors import spread
from tools.model.outputs import MANUAL, with_passages

PAGES = (
    MANUAL.with_name("radio-model.md"),
    MANUAL.parents[1] / "simulation.md",
    MANUAL.parents[2] / "README.md",
)
CONNECTION, WAKE, AWAKE, ASLEEP = "connection", "wake cycle", "current", "light sleep"
OTHER_LIBRARY = "other library"
_TITLES = {
    CONNECTION: "Whole connections",
    WAKE: "Wake cycles",
    AWAKE: "Currents while connected",
    ASLEEP: "Currents in light sleep",
    OTHER_LIBRARY: "wolfSSL",
}
_SCORE_HEAD = ("Figures", "Sources", "Median factor", "Median of ours / published")
USES = ("left out", "seen", "fitted")
SERVERS = {
    "local": "Connections on a local network",
    "known": "On the Internet: chain known, distance guessed",
    "guessed": "On the Internet: chain and distance guessed",
}
SAME_SDK = {"yes": "an SDK that we have", "no": "an older SDK"}
UNITS = {"time_ms": "ms", "charge_mc": "mC", "current_ma": "mA"}


@dataclass(frozen=True)
class Row:
    """One published figure. `docs/contributing/radio-model.md` explains the columns."""

    source: str
    date: str
    measured: str
    sdk: str
    setup: str
    until: str
    quantity: str
    value: str
    use: str
    server: str
    same_sdk: str
    note: str

    @property
    def settings(self) -> dict[str, str]:
        """Our setup for it."""
        return {"sdk": self.sdk} | dict(pair.split("=") for pair in self.setup.split())

    @property
    def job(self) -> str:
        """All that its estimate depends on."""
        until = f" until {self.until}" if self.until else ""
        return f"{self.quantity} of sdk={self.sdk} {self.setup}{until}"

    @property
    def author(self) -> str:
        """What counts as one source: all files of a repository, or else one address."""
        return self.source.partition("/blob/")[0]

    @property
    def kind(self) -> str:
        """Which range it counts towards."""
        sleep = self.settings.get("sleep")
        if self.settings.get("library", "mbedtls") != "mbedtls":
            return OTHER_LIBRARY
        if self.quantity == "current_ma":
            return ASLEEP if sleep == "light" else AWAKE
        return WAKE if sleep == "deep" else CONNECTION


Scored = Sequence[tuple[Row, float]]
"""Rows, each with its published figure divided by our estimate."""


def load() -> list[Row]:
    """Read every figure."""
    return [Row(**row) for row in resource_csv("model/connections.csv")]


def estimates_of(rows: Sequence[Row]) -> Iterator[tuple[str, float]]:
    """Run each setup once, and yield each job with our figure in its unit."""
    catalog, job = Catalog.load(), Job()
    by_setup: dict[Setup, dict[str, Row]] = {}
    for row in sorted(rows, key=lambda row: row.settings["board"]):
        by_setup.setdefault(catalog.resolve(row.settings), {})[row.job] = row
    with tempfile.TemporaryDirectory() as folder, Bench(catalog) as bench:
        for number, (setup, own) in enumerate(by_setup.items()):
            path = Path(folder, f"{number}.h5")
            with recording(path, False, job=job) as writer:
                runner = Runner(setup, writer)
                bench.board(str(setup.board), job)
                bench.fast_forward(True)
                # A connection is the first after boot. A device that sleeps has woken before.
                runner.take(bench, job, 1, warmup=int(setup.options.get("sleep", "none") != "none"))
                runner.finish()
            with cipherwatt.open_session(path) as session:
                for name, row in own.items():
                    yield name, float(f"{1000 * _figure(row, session.runs[0]):.4g}")


def _figure(row: Row, run: Run) -> float:
    """Return the part of the run that a row's source measured, in SI units."""
    result, last = cipherwatt.analyse(run), run.transactions[-1]
    phases = (f"{phase.name} {1000 * phase.time_s:.0f}" for phase in result.phases)
    print(f"{row.job}\n    ms: {', '.join(phases)}", file=sys.stderr)
    end_s = last.end_s
    if row.until:
        end_s = max(phase.end_s for phase in last.phases if phase.name == row.until)
    if row.quantity == "time_ms":
        return (end_s - last.start_s) / last.counters.operations
    if row.quantity == "charge_mc":
        found = run.trace.stats(last.start_s, end_s).charge_c
    elif sleep_s := last.counters.sleep_s:
        found = run.trace.stats(last.start_s - sleep_s, last.start_s).mean_current_a
    else:
        found = result.idle_current_a
    assert found is not None
    return found


def _ratios(scored: Scored) -> ranges.Ratios:
    return [(row.author, ratio) for row, ratio in scored]


def _of(scored: Scored, kind: str) -> Scored:
    """Return the figures of a kind that no constant comes from."""
    return [(row, ratio) for row, ratio in scored if row.kind == kind and row.use != "fitted"]


def _pairs(scored: Scored) -> list[tuple[str, float]]:
    """How far off the ratio of two setups of one source and board is."""
    return [
        (one.author, error_of(one_ratio, other_ratio))
        for (one, one_ratio), (other, other_ratio) in itertools.combinations(scored, 2)
        if (one.source, one.quantity, one.until) == (other.source, other.quantity, other.until)
        and one.settings != other.settings
        and one.settings["board"] == other.settings["board"]
    ]


def _range(scored: Scored) -> Factors:
    ratios = _ratios(scored)
    return Factors.holding([ranges.predicted(ratios), ranges.middle(ratios)])


def _typical(scored: Scored) -> float:
    return spread([(row.author, error_of(1, ratio)) for row, ratio in scored])


def summarise(scored: Scored) -> dict[str, Any]:
    """Return what the virtual boards report: the ranges, and the errors of two runs' ratio."""
    of = {kind: _of(scored, kind) for kind in _TITLES}
    # While a board stays connected, the radio's settings change its current more than its time.
    ratio_errors = {CONNECTION: _typical(of[AWAKE]), WAKE: spread(_pairs(of[WAKE]))}
    found: dict[str, Any] = {
        kind: {
            "range": _range(_left_out(scored, kind)),
            "time": _typical(of[kind]),
            "ratio": ratio_error,
        }
        for kind, ratio_error in ratio_errors.items()
    }
    few_sources = (AWAKE, ASLEEP, OTHER_LIBRARY)
    return found | {kind: {"range": ranges.middle(_ratios(of[kind]))} for kind in few_sources}


def held(scored: Scored, kind: str) -> dict[Row, bool]:
    """Say of each figure whether it is within the range that the other sources give."""
    found = {}
    for row, ratio in _of(scored, kind):
        others = [pair for pair in _left_out(scored, kind) if pair[0].author != row.author]
        low, high = _range(others)
        found[row] = low <= ratio <= high
    return found


def _factor(scored: Scored) -> float:
    return 1 + statistics.median(error_of(1, ratio) for _, ratio in scored)


def _score(scored: Scored) -> list[object]:
    return [
        len(scored),
        len({row.author for row, _ in scored}),
        f"{_factor(scored):.2f}",
        f"{statistics.median(1 / ratio for _, ratio in scored):.2f}",
    ]


def _held_text(scored: Scored, inside: Mapping[Row, bool]) -> str:
    tested = [inside[row] for row, _ in scored if row in inside]
    return f"{sum(tested)} of {len(tested)}" if tested else ""


def _left_out(scored: Scored, kind: str) -> Scored:
    return [(row, ratio) for row, ratio in scored if (row.kind, row.use) == (kind, "left out")]


def _causes(scored: Scored) -> str:
    """Split the left-out figures by what we had to guess."""
    groups = {
        title: [pair for pair in _left_out(scored, CONNECTION) if pair[0].server == server]
        for server, title in SERVERS.items()
    }
    for kind, (same, sdk) in itertools.product((CONNECTION, WAKE), SAME_SDK.items()):
        own = [pair for pair in _left_out(scored, kind) if pair[0].same_sdk == same]
        groups[f"{_TITLES[kind]} with {sdk}"] = own
    rows = [[title, *_score(own)] for title, own in groups.items() if own]
    return table(("Left-out figures", *_SCORE_HEAD), rows)


def _headline(scored: Scored) -> str:
    connections, wakes = _left_out(scored, CONNECTION), _left_out(scored, WAKE)
    too_low = sum(ratio > 1 for _, ratio in (*connections, *wakes))
    text = (
        "**Simulated figures are [estimates](docs/simulation.md), and each comes with a range.** "
        "Against published measurements that the model was not fitted to, the median estimate is "
        f"off by a factor of {_factor(connections):.1f} for a whole connection, and "
        f"{_factor(wakes):.1f} for a Wi-Fi wake cycle. Of these {len(connections) + len(wakes)} "
        f"estimates, {too_low} are too low: the real device took longer, or used more charge."
    )
    return textwrap.fill(text, 100, break_on_hyphens=False)


def _scores(scored: Scored, kinds: Iterable[str], uses: Sequence[str]) -> str:
    inside = held(scored, CONNECTION) | held(scored, WAKE)
    rows = [
        [_TITLES[kind], use, *_score(own), _held_text(own, inside)]
        for kind, use in itertools.product(kinds, uses)
        if (own := [(row, ratio) for row, ratio in scored if (row.kind, row.use) == (kind, use)])
    ]
    return table(("Kind", "Use", *_SCORE_HEAD, "In the range"), rows)


def _ranges(summary: Mapping[str, Any]) -> str:
    fit = json.loads(ERRORS.read_text("utf-8"))
    alone, current = Factors(*fit["pooled"][ALONE]["range"]), Factors(*fit["current_range"])
    connected = Factors.holding([current, summary[AWAKE]["range"]])
    rows = [("Computing, without Wi-Fi", alone, alone.times(current))]
    over_wifi = {
        "A connection over Wi-Fi": summary[CONNECTION]["range"],
        "A wake cycle over Wi-Fi": summary[WAKE]["range"],
    }
    rows += [(title, time, time.times(connected)) for title, time in over_wifi.items()]
    return table(("Kind of run", "Real time / estimate", "Real energy / estimate"), rows)


def _figures(scored: Scored) -> str:
    rows = [
        (
            f"[{row.measured}]({row.source})" if "://" in row.source else row.measured,
            row.use,
            f"{row.value} {UNITS[row.quantity]}",
            f"{1 / ratio:.2f}",
        )
        for kind in _TITLES
        for row, ratio in scored
        if row.kind == kind
    ]
    return table(("Figure", "Use", "Published", "Ours / published"), rows)


def texts(rows: Sequence[Row], estimates: Mapping[str, float]) -> dict[Path, str]:
    """Return the errors' file and the manual's pages, as they should be."""
    scored = [(row, float(row.value) / estimates[row.job]) for row in rows]
    summary = summarise(scored)
    stored = {"kinds": summary, "estimates": {row.job: estimates[row.job] for row in rows}}
    passages = (
        {"scores": _scores(scored, _TITLES, USES), "figures": _figures(scored)},
        {
            "scores": _scores(scored, (CONNECTION, WAKE), USES[:2]),
            "ranges": _ranges(summary),
            "causes": _causes(scored),
        },
        {"headline": _headline(scored)},
    )
    return {RADIO_ERRORS: json.dumps(stored, indent=1) + "\n"} | {
        page: with_passages(page, "tools.radio_error", own)
        for page, own in zip(PAGES, passages, strict=True)
    }


def stored_estimates() -> dict[str, float]:
    """Return the estimates of the last run, by job."""
    return dict(json.loads(RADIO_ERRORS.read_text("utf-8"))["estimates"])


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser("python -m tools.radio_error", description=__doc__)
    parser.add_argument("--new", action="store_true", help="run only rows that have no estimate")
    rows, estimates = load(), stored_estimates() if parser.parse_args().new else {}
    estimates.update(estimates_of([row for row in rows if row.job not in estimates]))
    for path, text in texts(rows, estimates).items():
        path.write_text(text, "utf-8")
    print(_scores([(row, float(row.value) / estimates[row.job]) for row in rows], _TITLES, USES))


if __name__ == "__main__":
    main()
