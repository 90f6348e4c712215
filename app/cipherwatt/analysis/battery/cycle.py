"""What a run says of one period of a device's life: its transaction, and its rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cipherwatt.analysis.battery.rest import (
    AWAKE,
    Rest,
    fact,
    is_periodic,
    is_self_paced,
    rest_of,
    rest_with,
)
from cipherwatt.analysis.results import RunResult

USUAL_PERIOD_S = 900.0
UNDIVIDED = "transaction"
_WAKING_IS_MISSING = (
    "This run never sleeps, so it excludes waking, joining a network and any radio that it did not "
    "use. These often take more energy than everything else. To include them, set sleep=deep."
)


@dataclass(frozen=True)
class Cycle:
    """`charges_c` holds the mean charge of each phase, and sums to the transaction's."""

    charges_c: Mapping[str, float]
    time_s: float
    period_s: float
    """The run's own: as it was set or recorded, else the usual one."""
    rest: Rest
    peak_a: float
    silence_s: float
    """A kept connection needs a ping after this time."""
    lifetime_s: float
    """What the board holds between transactions expires after this time."""
    notes: tuple[str, ...] = ()

    @property
    def charge_c(self) -> float:
        """Of one whole transaction."""
        return sum(self.charges_c.values())


def cycle_of(
    result: RunResult,
    sleep_a: float | None = None,
    parent: RunResult | None = None,
    sleeper: RunResult | None = None,
) -> Cycle | None:
    """Return a run's cycle; None without a charge. The other arguments are for `rest_with`."""
    if "charge_c" not in result.stats:
        return _steady(result, sleep_a)
    own = rest_of(result)
    cycle = Cycle(
        _by_phase(result, result.stats["charge_c"].mean),
        result.stats["time_s"].mean,
        _period_s(result),
        rest_with(result, sleep_a, parent, sleeper),
        max(result.median("peak_current_a") or 0.0, fact(result, "peak_current_a") or 0.0),
        fact(result, "longest_silence_s") or math.inf,
        fact(result, "ticket_lifetime_s") or math.inf,
    )
    is_lower = cycle.rest.source == "user" and (sleep_a or 0.0) < (own.current_a or 0.0)
    is_put_to_sleep = own.name == AWAKE and is_lower
    return _woken(result, cycle) if is_put_to_sleep else cycle


def _steady(result: RunResult, sleep_a: float | None) -> Cycle | None:
    """A recording without transactions is all one current."""
    whole, origin = result.recording, result.run.info.origin
    if not result.is_recording or result.run.transactions or (whole.mean_current_a or 0.0) <= 0:
        return None
    note = "" if sleep_a is None else "Your sleep current is not used: there are no transactions."
    rest = Rest(whole.mean_current_a, "simulated" if origin == "simulated" else "measured", note)
    return Cycle({}, 0.0, USUAL_PERIOD_S, rest, whole.max_current_a or 0.0, math.inf, math.inf)


def _woken(result: RunResult, cycle: Cycle) -> Cycle:
    """A device that sleeps has nothing cached, so each of its transactions is a first one."""
    if result.first_is_higher("charge_c"):
        charges_c = _by_phase(result, result.cold("charge_c") or 0.0)
        cycle = replace(cycle, charges_c=charges_c, time_s=result.cold("time_s") or 0.0)
    return replace(cycle, notes=(_WAKING_IS_MISSING,))


def _period_s(result: RunResult) -> float:
    run = result.run
    stated_s = float(run.info.setup.options.get("period_s", USUAL_PERIOD_S))
    if not is_self_paced(result):
        return stated_s
    count, covered_s = len(run.transactions), result.recording.covered_s
    if count == 1:  # That shows no period, only that it is no shorter than the recording.
        return max(stated_s, covered_s)
    if is_periodic(run):
        between = run.trace.stats(run.transactions[0].start_s, run.transactions[-1].start_s)
        return between.covered_s / (count - 1) or stated_s
    return covered_s / count or stated_s


def _by_phase(result: RunResult, total_c: float) -> dict[str, float]:
    """Phases too short for the meter count at the transaction's mean current."""
    mean_a = result.stats["charge_c"].mean / max(result.stats["time_s"].mean, 1e-12)
    charges: dict[str, float] = {}
    for phase in result.phases:
        own_c = phase.time_s * mean_a if phase.charge_c is None else phase.charge_c
        charges[phase.name] = charges.get(phase.name, 0.0) + own_c
    if len(charges) < 2 or (whole_c := sum(charges.values())) <= 0:
        return {UNDIVIDED: total_c}
    return {name: own_c * total_c / whole_c for name, own_c in charges.items()}
