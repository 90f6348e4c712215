"""The one rule for the current between transactions.

It is what the user gave, else what the run recorded or its model states. The datasheet stands in
only for a sleep that the meter could not resolve. Nothing is assumed: with none of these it is
unknown.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from cipherwatt.analysis.idle import has_rested, pauses
from cipherwatt.analysis.ranges import stats_of
from cipherwatt.analysis.results import RunResult
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Trait
from cipherwatt.model.units import MISSING, si

ASLEEP, AWAKE = "between transactions", "awake between transactions"
_LONGEST_PAUSE = 1.5
"""As a factor on the longest between two transactions."""
_SETS_THE_REST = (
    "board", "clock_mhz", "link", "sleep", "sleep_current_ua", "wifi_dtim", "wifi_power_save",
)  # fmt: skip
_MIN_OFFSETS = 5
"""A reading under so many times the meter's zero error is rough."""


@dataclass(frozen=True)
class Rest:
    """The mean current between transactions, and how it is known."""

    current_a: float | None
    source: str
    """"user", "measured", "simulated", "datasheet" or "unknown"."""
    note: str = ""
    name: str = ASLEEP
    keeps: str = ""
    """What the run's transactions rely on, and a sleep would lose: "its connection"."""
    least: float = 1.0
    """A real board keeps that with no less than this share of the current."""

    def given(self, sleep_a: float | None) -> "Rest":
        """Return it with the user's sleep current, if there is one."""
        if sleep_a is None:
            return self
        if self.keeps and sleep_a < (least_a := self.least * (self.current_a or 0.0)):
            note = (
                f"Your sleep current does not apply, since this run must keep {self.keeps} "
                f"between transactions, which takes at least {si(least_a, 'A', 2)}. To use that "
                "current, set sleep=deep."
            )
            return replace(self, note=note)
        return Rest(sleep_a, "user")

    def __str__(self) -> str:
        return MISSING if self.current_a is None else f"{si(self.current_a, 'A')}, {self.source}"


def fact(result: RunResult, name: str) -> float | None:
    """Return a figure that the board stored with the run."""
    value = result.run.info.provenance.get(name)
    return float(value) if isinstance(value, int | float) and value >= 0 else None


def is_self_paced(result: RunResult) -> bool:
    """Whether the device kept its own rhythm, so that the recording is a piece of its life."""
    setup = result.run.info.setup
    return not setup.workload or bool(setup.having(Trait.SELF_PACED))


def rest_with(
    result: RunResult,
    sleep_a: float | None,
    parent: RunResult | None = None,
    sleeper: RunResult | None = None,
) -> Rest:
    """Return a run's rest with the user's sleep current. `parent` is the run that it changes.

    The user's figure is that of `sleeper`, a setup in deep sleep, or else that of the parent.
    """
    own = rest_of(result)
    if parent is not None and _rest_alike(result, parent):
        # Two readings of the same current differ by their noise, which would look like a gain.
        own, parent = replace(rest_of(parent), name=own.name, keeps=own.keeps), None
    if sleep_a is None or own.current_a is None or (meant := sleeper or parent) is None:
        return own.given(sleep_a)
    other = rest_of(meant)
    has_beacons = own.name == ASLEEP and bool(own.keeps or other.keeps)
    if not has_beacons or other.given(sleep_a).source != "user":
        return own.given(sleep_a)
    # Only what the rest of the device draws carries over, and a measurement has that already.
    besides_a = 0.0 if own.source == "measured" else max(sleep_a - (other.current_a or 0.0), 0.0)
    return replace(own, current_a=own.current_a + besides_a)


def _rest_alike(one: RunResult, other: RunResult) -> bool:
    mine, theirs = one.run.info.setup.values(), other.run.info.setup.values()
    return all(mine.get(name) == theirs.get(name) for name in _SETS_THE_REST)


def sleeper_among(results: Iterable[RunResult]) -> RunResult | None:
    """Return the first run that sleeps with its radio off."""
    return next((own for own in results if fact(own, "sleep_current_a") is not None), None)


def rest_of(result: RunResult) -> Rest:
    """Return what a run draws between transactions."""
    if (stated_a := fact(result, "sleep_current_a")) is not None:
        return _asleep(result, stated_a)
    recorded = _recorded(result)
    holds = result.purpose.holds if result.purpose else ""
    if is_self_paced(result):
        return recorded
    if (modelled_a := fact(result, "resting_current_a")) is not None:
        recorded = Rest(modelled_a, "simulated")
    if result.estimate and result.estimate.resting:
        recorded = replace(recorded, least=result.estimate.resting.low)
    if has_rested(result.run):
        return replace(recorded, keeps=holds or "its network association")
    if result.run.info.setup.options.get("sleep") == "none":
        return replace(recorded, name=AWAKE, keeps=holds)
    return replace(recorded, keeps=holds)


def _asleep(result: RunResult, stated_a: float) -> Rest:
    """The board slept with its radio off, at the datasheet's current or the setup's."""
    source = str(result.run.info.provenance.get("sleep_current_source", "datasheet"))
    recorded, zero_a = _recorded(result), _zero_error_a(result)
    if recorded.source != "measured" or recorded.current_a is None or not has_rested(result.run):
        return Rest(stated_a, source)
    is_higher = recorded.current_a > 1.5 * stated_a + 2 * zero_a
    note = f"Sleep current is {si(recorded.current_a, 'A')}, but {si(stated_a, 'A')} was expected."
    if source == "user":
        return Rest(stated_a, source, note if is_higher else "")
    if is_higher:
        return replace(recorded, note=note)
    return recorded if recorded.current_a >= _MIN_OFFSETS * zero_a else Rest(stated_a, source)


def _recorded(result: RunResult) -> Rest:
    current_a = _mean_between_a(result) if is_self_paced(result) else None
    if current_a is None:
        current_a = result.idle_current_a
    fix = "To get a battery life, enter the sleep current (--sleep-ua)."
    if current_a is None:
        return Rest(None, "unknown", f"Nothing was recorded between transactions. {fix}")
    if result.run.info.origin == "simulated":
        return Rest(max(current_a, 0.0), "simulated")
    zero_a = _zero_error_a(result)
    if current_a <= zero_a:
        why = "The current between transactions is too small for the meter."
        return Rest(None, "unknown", f"{why} {fix}")
    note = f"The meter's zero error of {si(zero_a, 'A')} affects the sleep current. Calibrate it."
    return Rest(current_a, "measured", note if current_a < _MIN_OFFSETS * zero_a else "")


def is_periodic(run: Run) -> bool:
    """Whether transactions span the whole recording, unlike one wake with its retries."""
    if len(run.transactions) < 2:
        return False
    first_s, *between_s, last_s = (end_s - start_s for start_s, end_s in pauses(run))
    return max(first_s, last_s) <= _LONGEST_PAUSE * max(between_s)


def _mean_between_a(result: RunResult) -> float | None:
    """Take every stretch whole, so that activity too small to be a transaction is included."""
    first, *spans, last = pauses(result.run)
    if not is_periodic(result.run):
        spans = [first, *spans, last]
    parts = list(stats_of(result.run.trace, [(start, end) for start, end in spans if end > start]))
    covered_s = sum(part.covered_s for part in parts)
    return sum(part.charge_c or 0.0 for part in parts) / covered_s if covered_s else None


def _zero_error_a(result: RunResult) -> float:
    meter = result.run.info.meter
    return (meter.offset_error_a or 0.0) if meter else 0.0
