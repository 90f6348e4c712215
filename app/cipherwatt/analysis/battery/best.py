"""Which run lasts longest, at the period asked for and at any other.

Both answers rank by `Device.mean_a`, and both ask `leads_clearly`, so they cannot disagree.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from cipherwatt.analysis.battery.device import PERIODS_S, Device
from cipherwatt.analysis.battery.life import Life
from cipherwatt.analysis.comparison import resolution_between, why_incomparable
from cipherwatt.model.units import duration, si

_MIN_LEAD = 0.01
_MAX_NAMED = 3


@dataclass
class BestRange:
    """A range of periods, from `start_s` on, in which one of these devices is the best."""

    start_s: float
    devices: list[Device]

    @property
    def label(self) -> str:
        """Name the devices."""
        names = [device.label for device in self.devices[:_MAX_NAMED]]
        if more := len(self.devices[_MAX_NAMED:]):
            names.append(f"{more} more")
        return " or ".join(names) + (" (no clear difference)" if len(names) > 1 else "")


def leads_clearly(one: Device, period_s: float, other: Device, other_period_s: float) -> bool:
    """Whether one device draws less than another, by more than the errors of the two."""
    own_a, other_a = one.mean_a(period_s), other.mean_a(other_period_s)
    if own_a is None or other_a is None or why_incomparable(one.result, other.result):
        return False
    if other_a <= own_a * (1 + _MIN_LEAD) and own_a >= 0:  # The errors are slow to work out.
        return False
    scatter = math.hypot(one.scatter(period_s), other.scatter(other_period_s))
    lead = max(resolution_between(one.result, other.result) + scatter, _MIN_LEAD)
    return other_a > own_a * (1 + lead)


def _ranked(lives: Sequence[Life]) -> list[Life]:
    """Return the suitable runs that have a life, the longest first."""
    fit = (life for life in lives if life.life_s and life.device.is_fit)
    return sorted(fit, key=lambda life: life.mean_current_a or 0.0)


def _leader(lives: Sequence[Life]) -> Life | None:
    return next(iter(_ranked(lives) or [life for life in lives if life.life_s]), None)


def headline(lives: Sequence[Life]) -> str:
    """Say which suitable run lasts longest. With none, give the life of a run that has one."""
    if (best := _leader(lives)) is None:
        return "No run has a battery life yet. The notes say what is missing." if lives else ""
    fit, label, figure = _ranked(lives), best.device.label, str(best)
    if best.device.result.estimate:
        figure += f" (simulated, range {best.uncertainty_text()})"
    if best.device.cycle.charges_c:
        figure += f", with a transaction every {duration(best.period_s)}"
    if len(fit) < 2:
        return f"{label}: the battery lasts {figure}."
    second = fit[1]
    if leads_clearly(best.device, best.period_s, second.device, second.period_s):
        return f"{label}: the battery lasts longest, {figure}."
    why = why_incomparable(best.device.result, second.device.result)
    verdict = f"has no verdict, because {why}" if why else "is within the uncertainty"
    other = second.device.label
    return f"{label}: the battery lasts {figure}. The difference from {other} {verdict}."


def basis(lives: Sequence[Life]) -> str:
    """Say what the headline's run does between transactions, which mostly decides its life."""
    if (best := _leader(lives)) is None:
        return ""
    options, current = best.device.result.run.info.setup.options, si(best.rest.current_a, "A", 2)
    if not best.device.cycle.charges_c:
        text = f"The recording has no transactions, and its mean current is {current}."
    elif options.get("sleep") == "none" and best.rest.source != "user":
        text = f"The board never sleeps, and draws {current} between transactions."
        text += " To include sleep, choose a client workload and a sleep mode."
    else:
        text = f"Between transactions the board draws {current} ({best.rest.source})."
    if options.get("link") == "wire":
        text += " The run uses the serial link, so radio energy is not included."
    return text


def best_ranges(devices: Sequence[Device]) -> list[BestRange]:
    """Divide the periods among the suitable devices.

    A new range starts only between two devices that each lead clearly at some period.
    """
    found: list[BestRange] = []
    previous: Device | None = None
    fit = [device for device in devices if device.is_fit]
    for period_s, *column in zip(PERIODS_S, *(device.curve_a for device in fit), strict=True):
        means_a = {device: x for device, x in zip(fit, column, strict=True) if x is not None}
        leader = min(means_a, key=means_a.__getitem__, default=None)
        if leader is None or leader is previous:
            continue
        if previous is None or _is_crossover(previous, leader, period_s):
            found.append(BestRange(period_s, [leader]))
        elif leader not in found[-1].devices:
            found[-1].devices.append(leader)
        previous = leader
    return found


def _is_crossover(earlier: Device, later: Device, at_s: float) -> bool:
    led = any(leads_clearly(earlier, x, later, x) for x in PERIODS_S if x < at_s)
    return led and any(leads_clearly(later, x, earlier, x) for x in PERIODS_S if x >= at_s)


def crossovers_text(found: Sequence[BestRange]) -> str:
    """Write `best_ranges` as a sentence; empty if the best never clearly changes."""
    if len(found) < 2:
        return ""
    steps = ", ".join(
        f"{span.label} up to about {duration(following.start_s)}"
        for span, following in itertools.pairwise(found)
    )
    return f"The longest life depends on the period: {steps}, then {found[-1].label}."
