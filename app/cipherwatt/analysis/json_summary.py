"""The JSON summary that `run`, `sweep`, `import` and `show` print."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from cipherwatt.analysis.comparison import labelled
from cipherwatt.analysis.fit import footprint
from cipherwatt.analysis.footprint import footprint_json
from cipherwatt.analysis.kept_ranges import range_rows
from cipherwatt.analysis.ladder import as_json, ladder_of
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult, analyse
from cipherwatt.analysis.statistics import Distribution
from cipherwatt.model.run import Run
from cipherwatt.model.setup import MAIN_SETTINGS


def summarise(runs: Iterable[Run | RunResult]) -> dict[str, Any]:
    """Return `{"runs": [...]}`, ready for `json.dumps`. What does not apply is None."""
    results = [run if isinstance(run, RunResult) else analyse(run) for run in runs]
    return {"runs": [_run(result, label) for result, label in labelled(results)]}


def _run(result: RunResult, label: str) -> dict[str, Any]:
    info = result.run.info
    setup = {name: getattr(info.setup, name) for name in MAIN_SETTINGS}
    return {
        "id": result.run.id,
        "label": label,
        "name": info.name or None,
        "origin": info.origin,
        "status": info.status,
        "error": info.error or None,
        "setup": setup | {"options": dict(info.setup.options)},
        "security": asdict(info.security) if info.security else None,
        "negotiated": dict.fromkeys(("version", "suite", "group")) | dict(info.negotiated),
        "conditions": dict(info.conditions),
        "samples": result.samples,
        "duration_s": result.duration_s,
        "rate_hz": result.rate_hz,
        "mean_current_a": result.mean_current_a,
        "voltage_v": result.voltage_v,
        "recording": {"charge_c": result.recording.charge_c, "energy_j": result.recording.energy_j},
        "idle_current_a": result.idle_current_a,
        "idle_power_w": result.idle_power_w,
        "ok": result.ok,
        "failed": result.failed,
        **{name: _distribution(result.stats.get(name)) for name in METRICS},
        "fit": footprint_json(sizes) if (sizes := footprint(result)) else None,
        "meter_error": result.meter_error,
        "model_error": result.model_error,
        "model_range": result.model_range,
        "model": asdict(result.estimate) if result.estimate else None,
        "cold": {name: result.cold(name) for name in ("time_s", "energy_j", "charge_c")},
        "transaction_current_a": result.transaction_current_a,
        "phases": [asdict(phase) for phase in result.phases],
        "messages": as_json(ladder) if (ladder := ladder_of(result)) else None,
        "ranges": range_rows(result.run),
        "flagged": dict(Counter(flag for measured in result.counted for flag in measured.flags)),
        "warnings": list(result.warnings),
        "board_notes": info.board_notes,
    }


def _distribution(found: Distribution | None) -> dict[str, Any] | None:
    if found is None:
        return None
    headline = found.headline_interval
    return asdict(found) | {
        "interval": [found.interval.low, found.interval.high] if found.interval else None,
        "headline": found.headline,
        "headline_interval": [headline.low, headline.high] if headline else None,
        "margin": found.margin,
        "peaks": list(found.peaks) if found.peaks else None,
    }
