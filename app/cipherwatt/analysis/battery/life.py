"""How long a battery lasts with each run, and where its charge goes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cipherwatt.analysis.battery.device import Device, SettingIndex, devices_of
from cipherwatt.analysis.battery.rest import Rest
from cipherwatt.analysis.battery.supply import DAY_S, YEAR_S, Question, Supply
from cipherwatt.analysis.model_error import UNVALIDATED_MARK
from cipherwatt.analysis.model_range import Factors
from cipherwatt.analysis.results import RunResult
from cipherwatt.model.setup import Setup
from cipherwatt.model.units import MISSING, duration, si

_SHELF_LIFE_S = 10 * YEAR_S


@dataclass(frozen=True)
class Life:
    """One run's answer. `parts_a` sums to `mean_current_a`, which is the device's own."""

    device: Device
    period_s: float
    life_s: float | None
    parts_a: dict[str, float]
    losses_a: dict[str, float]
    security_share: float | None
    """The share of the mean current that the same run without TLS does not need."""
    warnings: tuple[str, ...]
    supply: Supply

    @property
    def rest(self) -> Rest:
        """What it draws between transactions."""
        return self.device.cycle.rest

    @property
    def mean_current_a(self) -> float | None:
        """What a meter would see over a long time."""
        return sum(self.parts_a.values()) if self.parts_a else None

    @property
    def bounds_s(self) -> tuple[float, float] | None:
        """The shortest and the longest real life to expect from a simulated run."""
        estimate, mean_a = self.device.result.estimate, self.mean_current_a
        if not (estimate and estimate.energy and estimate.resting and mean_a and self.life_s):
            return None
        # The time at rest is given by the period, so only its current is in doubt.
        resting = Factors() if self.rest.source == "user" else estimate.resting
        rest_a = self.parts_a.get(self.rest.name, 0.0)
        stated = (extra for extra in self.device.extras if extra.is_stated)
        stated_a = sum((extra.charge_c or 0.0) / (extra.period_s or 1.0) for extra in stated)
        busy_a = mean_a - rest_a - stated_a
        longest_s, shortest_s = (
            self.supply.life_s(busy_a * busy + rest_a * idle + stated_a) or 0.0
            for busy, idle in zip(estimate.energy, resting, strict=True)
        )
        return shortest_s, longest_s

    @property
    def factors(self) -> Factors | None:
        """`bounds_s` as factors on the life."""
        if not (self.bounds_s and self.life_s):
            return None
        return Factors(*(end_s / self.life_s for end_s in self.bounds_s)).rounded()

    def uncertainty_text(self, mark: str = UNVALIDATED_MARK) -> str:
        """Write the range of a simulated life."""
        estimate = self.device.result.estimate
        if not (estimate and self.mean_current_a and self.life_s):
            return MISSING
        return estimate.range_text(self.bounds_s, duration, mark)

    def __str__(self) -> str:
        return duration(self.life_s) if self.life_s else MISSING


def asks_for_life(setups: Iterable[Setup]) -> bool:
    """Whether any of them sleeps, so that battery life is the answer to show first."""
    return any(setup.options.get("sleep", "none") != "none" for setup in setups)


def life_s(device: Device, period_s: float, question: Question) -> float | None:
    """Return how long the battery lasts."""
    mean_a = device.mean_a(period_s)
    return None if mean_a is None else question.supply.life_s(mean_a)


def lives(
    results: Sequence[RunResult], question: Question, with_follow_ups: bool = False
) -> list[Life]:
    """Answer the question for each run whose charge is known.

    The further runs of a product are left to its answer, which asks for them.
    """
    devices = devices_of(results, question.sleep_a, question.day)
    plain = {
        device.result: device
        for device in devices
        if (level := device.result.run.info.security) and not level.bits
    }
    index, found = SettingIndex(plain, ignored=["suite"]), []
    for device in devices:
        if device.result.run.info.follows_up and not with_follow_ups:
            continue
        twins = [plain[result] for result in index.within(device.result, {})]
        period_s = question.period_s or device.cycle.period_s
        found.append(life_of(device, period_s, question.supply, twins))
    return found


def life_of(device: Device, period_s: float, supply: Supply, plain: Sequence[Device] = ()) -> Life:
    """Return one device's life. `plain` are the runs of the same setup without TLS."""
    parts = device.parts_a(period_s) or {}
    lasts_s = supply.life_s(sum(parts.values())) if parts else None
    losses = supply.losses_a(sum(parts.values())) if parts else {}
    share = _security_share(device, plain, period_s)
    warnings = tuple(filter(None, _warnings(device, period_s, lasts_s, supply)))
    return Life(device, period_s, lasts_s, parts, losses, share, warnings, supply)


def _security_share(device: Device, plain: Sequence[Device], period_s: float) -> float | None:
    if (mean_a := device.mean_a(period_s) or 0.0) <= 0:
        return None
    for other in reversed(plain):
        if plain_a := other.mean_a(period_s):
            return max(1 - plain_a / mean_a, 0.0)
    return None


def peak_warning(device: Device, supply: Supply) -> str:
    """Say that the cell cannot supply the device's peak current; nothing if it can."""
    if (needed_a := supply.lacking_peak_a(device.cycle.peak_a)) is None:
        return ""
    return (
        f"The cell ({supply.title}) supplies pulses of about {si(supply.peak_a, 'A', 2)}, but "
        f"the device needs {si(needed_a, 'A', 2)}. It will brown out without a large capacitor "
        "or another cell."
    )


def _warnings(
    device: Device, period_s: float, lasts_s: float | None, supply: Supply
) -> Iterator[str]:
    cycle, rest = device.cycle, device.cycle.rest
    yield peak_warning(device, supply)
    if device.lacks_renewal:
        yield (
            f"The session ticket expires after {duration(cycle.lifetime_s)}, and a full handshake "
            "follows. To get a battery life, also record this setup with resumption off."
        )
    for name in device.missing_events:
        yield f"The event '{name}' has no successful run for this setup. Run the product's plan."
    if lasts_s is None and device.is_known:
        yield f"A transaction takes {si(cycle.time_s, 's')}, which is too long for this period."
    if device.result.failed:
        yield "Some transactions failed. The battery life does not include their charge."
    yield from cycle.notes
    yield rest.note
    if rest.source == "datasheet":
        current = si(rest.current_a, "A", 2)
        yield f"The sleep current of {current} is from the datasheet, for the chip alone."
    if lasts_s and lasts_s > _SHELF_LIFE_S:
        yield "Few cells last over ten years, whatever the load."


def as_json(life: Life) -> dict[str, Any]:
    """Return one entry of the report's `battery`. Parts and losses are mean currents, in A."""
    result = life.device.result
    return {
        "run": result.run.id,
        "label": life.device.label,
        "origin": result.run.info.origin,
        "period_s": life.period_s,
        "days": None if life.life_s is None else life.life_s / DAY_S,
        "days_range": [end_s / DAY_S for end_s in life.bounds_s] if life.bounds_s else None,
        "mean_current_a": life.mean_current_a,
        "parts": life.parts_a,
        "losses": life.losses_a,
        "security_share": life.security_share,
        "sleep_current_a": life.rest.current_a,
        "sleep_current_source": life.rest.source,
        "model_error": result.model_error,
        "warnings": list(life.warnings),
    }


def grouped_warnings(found: Sequence[Life]) -> list[str]:
    """Return each warning once. One for only some runs names its run, or says how many."""
    about: dict[str, list[str]] = {}
    for life in found:
        for text in life.warnings:
            about.setdefault(text, []).append(life.device.label)
    warnings = []
    for text, labels in about.items():
        whose = labels[0] if len(labels) == 1 else f"{len(labels)} of {len(found)} runs"
        warnings.append(text if len(labels) == len(found) else f"{whose}: {text}")
    return warnings
