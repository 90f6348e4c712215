"""Differences between runs, the best trade-offs, a recommendation, and battery life."""

import re
import string
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from cipherwatt.analysis.labels import run_labels, setting_label, setting_title
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.statistics import MIN_COUNT, Interval, change_interval
from cipherwatt.model.settings import Setting

LEVELS = (80, 112, 128, 192, 256)
BATTERY = (
    Setting(
        "capacity_mah", "Capacity (mAh)", 225.0, "A CR2032 has 225.", minimum=0.001, maximum=1e9
    ),
    Setting(
        "sleep_ua", "Sleep current (µA)", 10.0, "Between transactions.", minimum=0, maximum=1e7
    ),
    Setting("per_day", "Transactions a day", 96.0, "", minimum=0, maximum=1e9),
)
COIN_CELL_C = 0.225 * 3600
"""A CR2032's nominal 225 mAh."""
_DAY_S = 86400


@dataclass(frozen=True)
class Difference:
    """How a median changed, as a fraction. `doubt` says why there is no verdict, if so."""

    change: float | None
    interval: Interval | None = None
    doubt: str = ""

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.interval is not None and not self.interval.low <= 0 <= self.interval.high

    def __str__(self) -> str:
        if self.interval is None:
            shown = "" if self.change is None else f"{percent(self.change, True)}, "
            return f"{shown}no verdict: {self.doubt}"
        if not self.is_clear:
            return "no clear difference"
        figures = (self.change, self.interval.low, self.interval.high)
        for finer in range(3):
            change, low, high = (percent(each, True, finer) for each in figures)
            if low != high and change != percent(-1, True, finer):
                break
        if low == high:
            return f"{change} (to the last digit)"
        return f"{change} ({low} to {high})".replace(" % to", " to")


def in_order(results: Sequence[RunResult]) -> list[RunResult]:
    """Sort runs by label, with 80 MHz before 160 MHz. A sweep records them shuffled."""
    labels = run_labels([each.run for each in results])
    keys = [re.sub(r"\d+", lambda number: number[0].zfill(12), each) for each in labels]
    return [results[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]


def leading_metric(results: Sequence[RunResult]) -> str:
    """Return energy, or time if no run has an energy."""
    return "energy_j" if any(each.energy_j for each in results) else "time_s"


def unlike(first: RunResult, second: RunResult) -> str:
    """Say why two runs were not measured alike; empty if they were."""
    one, other = first.run.info, second.run.info
    if (one.origin == "simulated") != (other.origin == "simulated"):
        return "only one is simulated"
    point = "measuring_point"
    known = point in one.conditions and point in other.conditions
    return (
        f"the {setting_title(point)} differs"
        if known and one.conditions[point] != other.conditions[point]
        else ""
    )


def difference(before: RunResult, after: RunResult, metric: str) -> Difference:
    """Compare the medians of one of `METRICS`."""
    old, new = before.median(metric), after.median(metric)
    if reason := unlike(before, after):
        return Difference(None, doubt=reason)
    if not old or new is None:
        return Difference(None, doubt="a figure is missing")
    values = before.values(metric), after.values(metric)
    few = min(map(len, values)) < MIN_COUNT
    doubt = f"under {MIN_COUNT} transactions" if few else "the baseline could be zero"
    interval = change_interval(*values)
    return Difference((new - old) / abs(old), interval, "" if interval else doubt)


def _task(result: RunResult) -> dict[str, Hashable]:
    """What runs must share to be rivals: the job that they do, and how they were measured."""
    info = result.run.info
    action = str(info.setup.options.get("primitive", "")).rpartition("-")[2]
    return {
        "origin": info.origin,
        "workload": info.setup.workload,
        "primitive": "hash"
        if action.strip(string.digits) in ("", "sha", "md") and action
        else action,
        **{
            name: info.setup.options.get(name)
            for name in ("direction", "payload_bytes", "keep_alive")
        },
        **info.conditions,
    }


def rivals(results: Sequence[RunResult], metric: str) -> list[list[RunResult]]:
    """Group the rated runs that have the metric into those that can stand in for each other."""
    groups: dict[frozenset[tuple[str, Hashable]], list[RunResult]] = {}
    for result in results:
        if result.run.info.security and result.median(metric) is not None:
            groups.setdefault(frozenset(_task(result).items()), []).append(result)
    return list(groups.values())


def _bits(result: RunResult) -> int:
    return result.run.info.security.bits if result.run.info.security else 0


def best_trade_offs(results: Sequence[RunResult], metric: str) -> list[RunResult]:
    """Return the runs for which no rival is at least as secure and also cheaper."""
    best = []
    for group in rivals(results, metric):
        strongest = -1
        for result in sorted(group, key=lambda each: (each.median(metric), -_bits(each))):
            if _bits(result) > strongest:
                best.append(result)
                strongest = _bits(result)
    return best


def recommend(results: Sequence[RunResult], bits: int) -> list[str]:
    """Return a sentence for each group of rivals: its cheapest setup of at least so many bits."""
    metric, sentences = leading_metric(results), []
    groups = rivals(results, metric)
    groups = [group for group in groups if len(group) > 1] or groups[:1]
    tasks = [_task(group[0]) for group in groups]
    for group, task in zip(groups, tasks, strict=True):
        apart = [
            setting_label(name, value) if name != "origin" else str(value)
            for name, value in task.items()
            if isinstance(value, str | int)
            and value != ""
            and any(t.get(name) != value for t in tasks)
            and value is not False
        ]
        sentence = _recommend(group, bits, metric)
        sentences.append(
            f"For {', '.join(apart)}: {sentence[0].lower()}{sentence[1:]}" if apart else sentence
        )
    return sentences


def _recommend(group: list[RunResult], bits: int, metric: str) -> str:
    labels = dict(zip(group, run_labels([each.run for each in group]), strict=True))
    strong = sorted((r for r in group if _bits(r) >= bits), key=lambda r: r.median(metric) or 0.0)
    if not strong:
        return f"No setup here reaches {bits}-bit security."
    best, info = strong[0], strong[0].run.info
    cost = METRICS[metric].format(best.median(metric)) + " (simulated)" * (
        info.origin == "simulated"
    )
    word = "cheapest" if metric == "energy_j" else "quickest"
    sentence = f"At {bits}-bit security or more, the {word} is {labels[best]}, at {cost}"
    if len(strong) > 1 and not (gap := difference(best, strong[1], metric)).is_clear:
        doubt = (
            f"{gap.doubt} give no verdict against" if gap.doubt else "with no clear difference from"
        )
        sentence += f", {'though ' * bool(gap.doubt)}{doubt} {labels[strong[1]]}"
    if info.security and (info.security.deprecated or not info.security.bits):
        sentence += "; it is deprecated, so do not use it in a new design"
    return sentence + "."


def battery_life_s(
    result: RunResult, capacity_mah: float, sleep_ua: float, per_day: float
) -> float | None:
    """Return how long a battery lasts, by charge: as through a linear regulator.

    None if the charge is unknown, or the transactions do not fit into a day.
    """
    charge_c, time_s = result.median("charge_c"), result.median("time_s")
    if charge_c is None or time_s is None or per_day * time_s > _DAY_S:
        return None
    daily_c = per_day * charge_c + sleep_ua * 1e-6 * (_DAY_S - per_day * time_s)
    return capacity_mah * 3.6 / daily_c * _DAY_S if daily_c > 0 else None
