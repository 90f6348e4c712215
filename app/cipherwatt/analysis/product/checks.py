"""Each target against one run's figure and its range: pass, marginal or fail."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from cipherwatt.analysis.battery.device import Device
from cipherwatt.analysis.battery.life import Life
from cipherwatt.analysis.battery.supply import DAY_S
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.results import RunResult

Verdict = Literal["pass", "marginal", "fail"]
VERDICTS: tuple[Verdict, ...] = ("pass", "marginal", "fail")
MONTH_S = 30 * DAY_S
Figure = tuple[float, float, float]
"""A value, and the low and the high end of its range."""
AT_LEAST = ("life_days", "security_bits")
_COUNTED_MARGIN = 0.2
"""A simulation counts heap and bytes exactly, but for its own build and server. Assumed."""
PEAK = "peak_current_a"
"""The cell sets this target. It is checked only where it is missed."""


@dataclass(frozen=True)
class Check:
    """`name` is that of one of `TARGETS`. `target` is 0 if there is none."""

    name: str
    target: float
    figure: Figure | None

    @property
    def verdict(self) -> Verdict | None:
        """It passes or fails only if the whole range does. An unknown figure is marginal."""
        if not self.target:
            return None
        if self.figure is None:
            return "marginal"
        met = [self.is_met_by(end) for end in self.figure[1:]]
        return "pass" if all(met) else "marginal" if any(met) else "fail"

    def is_met_by(self, value: float) -> bool:
        """Whether a value is on the right side of the target."""
        return value >= self.target if self.name in AT_LEAST else value <= self.target


def rank(verdict: Verdict | None) -> int:
    """Return a number that is higher for a worse verdict."""
    return VERDICTS.index(verdict or "pass")


def worst(checks: Iterable[Check]) -> Verdict | None:
    """Return the verdict on all targets together; None without a target."""
    return max(filter(None, (check.verdict for check in checks)), key=rank, default=None)


def checks_of(life: Life, product: Product) -> dict[str, Check]:
    """Return a check for each of `TARGETS`, whether or not the product has that target."""
    device, supply = life.device, life.supply
    figures = {
        "life_days": life_days(life),
        "heap_bytes": _heap_bytes(life.device),
        "flash_bytes": _flash_bytes(device),
        "security_bits": _security_bits(device),
        "latency_s": _latency_s(device),
        "monthly_bytes": monthly_bytes(life.device, life.period_s),
    }
    checks = {name: Check(name, product.target(name), figure) for name, figure in figures.items()}
    if peak_a := supply.lacking_peak_a(device.cycle.peak_a):
        checks[PEAK] = Check(PEAK, supply.peak_a, (peak_a, peak_a, peak_a))
    return checks


def life_days(life: Life) -> Figure | None:
    """Return the life. The range of a measured one is from its scatter and the meter's error."""
    if not (life.life_s and life.mean_current_a):
        return None
    error = life.device.scatter(life.period_s) + (life.device.result.meter_error or 0.0)
    ends_a = life.mean_current_a * (1 + error), life.mean_current_a / (1 + error)
    low_s, high_s = life.bounds_s or (life.supply.life_s(end_a) or 0.0 for end_a in ends_a)
    return life.life_s / DAY_S, low_s / DAY_S, high_s / DAY_S


def _counted(value: float, result: RunResult) -> Figure:
    margin = _COUNTED_MARGIN if result.estimate else 0.0
    return value, value * (1 - margin), value * (1 + margin)


def _connections(device: Device) -> list[RunResult]:
    """Return the runs of all that a device does: its transaction, full handshake and events."""
    others = (device.renewing, *(extra.result for extra in device.extras))
    return [device.result, *filter(None, others)]


def _security_bits(device: Device) -> Figure | None:
    levels = [result.run.info.security for result in _connections(device)]
    bits = min((level.bits for level in levels if level), default=0)
    return (bits, bits, bits) if all(levels) else None


def _heap_peak(result: RunResult) -> float:
    return max((own.figures.get("heap_peak_bytes", 0) for own in result.transactions), default=0)


def _heap_bytes(device: Device) -> Figure | None:
    """Connections take turns, but a kept one stays open while an event makes its own."""
    purpose = device.result.purpose
    if purpose and purpose.holds and device.renewing is None:
        return None  # Its run leaves out the full handshake, which needs the most.
    peaks = list(map(_heap_peak, _connections(device)))
    if device.result.run.info.setup.options.get("keep_alive"):
        beside = (extra.result for extra in device.extras if extra.result and extra.connects)
        peaks += [_heap_peak(device.result) + _heap_peak(result) for result in beside]
    return _counted(max(peaks), device.result) if any(peaks) else None


def _flash_bytes(device: Device) -> Figure | None:
    """The image with everything in it has no figure. Of several builds, the largest counts."""
    sizes = [result.median("flash_bytes") or 0 for result in _connections(device) if result.ok]
    return _counted(max(sizes), device.result) if sizes and all(sizes) else None


def _latency_s(device: Device) -> Figure | None:
    """Once a ticket has expired, a transaction has a full handshake."""
    expires = device.cycle.lifetime_s < math.inf
    result = device.renewing if expires and device.renewing else device.result
    if (time_s := result.headline("time_s")) is None:
        return None
    seen = result.values("time_s")
    low_s, high_s = result.model_bounds("time_s") or (float(seen.min()), float(seen.max()))
    return time_s, low_s, high_s


def _traffic(result: RunResult) -> float | None:
    """Return the bytes of one transaction, with their IP headers if the board counts those."""
    for names in (("ip_bytes_sent", "ip_bytes_received"), ("wire_bytes",)):
        if all(name in result.stats for name in names):
            return sum(result.stats[name].mean for name in names)
    return None


def monthly_bytes(device: Device, period_s: float) -> Figure | None:
    """Return the data of 30 days: transactions, pings, full handshakes and events."""
    result = device.result
    if (own := _traffic(result)) is None:
        return None
    options = result.run.info.setup.options
    payload = float(options.get("payload_bytes", 0)) * (2 if options.get("echo") else 1)
    # A ping is taken to be a message without its payload.
    each = own + device.pings(period_s) * max(own - payload, 0.0)
    if device.renewing and device.cycle.lifetime_s < math.inf:
        each += device.renewal_share(period_s) * ((_traffic(device.renewing) or own) - own)
    for extra in device.extras:
        if extra.result:
            each += extra.times_in(period_s) * (_traffic(extra.result) or 0.0)
    return _counted(each * MONTH_S / period_s, result)
