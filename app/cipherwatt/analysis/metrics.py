"""The registry of metrics: how each is computed for a transaction, and how it is written.

A metric that a board counts is declared in `Counters`. Any other is an entry of `_DERIVED`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from operator import attrgetter

from cipherwatt.analysis.footprint import own_size
from cipherwatt.model.events import Counters
from cipherwatt.model.samples import RangeStats
from cipherwatt.model.settings import Values
from cipherwatt.model.units import MISSING, si


@dataclass(frozen=True)
class Measurement:
    """What is known of one transaction. Its metrics are computed from this."""

    counters: Counters
    length_s: float
    readings: RangeStats
    current_a: float | None
    power_w: float | None
    """Both are means, and None if too many samples are missing."""
    idle_power_w: float | None
    provenance: Values


@dataclass(frozen=True)
class Metric:
    """`name` is its key in JSON and CSV. A value with the unit "%" is a fraction."""

    name: str
    title: str
    unit: str
    help: str
    compute: Callable[[Measurement], float | None]
    per_operation: bool = False
    """The value is divided by the number of operations that a transaction looped."""
    exact: bool = False
    """A simulation counts it exactly, so the model's error does not apply."""
    by_mean: bool = False
    """The headline is the mean, since a battery also supplies the rare expensive transactions."""
    detail: bool = False
    """The Markdown and LaTeX tables leave it out, to fit a page."""

    @property
    def needs_voltage(self) -> bool:
        """Whether it depends on the supply voltage, which must then be shown with it."""
        return self.unit in ("J", "W")

    def format(self, value: float | None) -> str:
        """Write a value with its prefix and unit, and an unknown one as a dash."""
        if value is None or not math.isfinite(value):
            return MISSING
        if self.unit == "%":
            return f"{100 * value:.0f} %"
        if self.unit in ("B", "") and abs(value) < 1000:
            return f"{value:.0f} {self.unit}".strip()
        return si(value, self.unit).strip()


def _integral(rate: float | None, seen: Measurement) -> float | None:
    return None if rate is None else rate * seen.length_s


def _energy_above_idle_j(seen: Measurement) -> float | None:
    if seen.power_w is None or seen.idle_power_w is None:
        return None
    return (seen.power_w - seen.idle_power_w) * seen.length_s


def _wire_bytes(seen: Measurement) -> int | None:
    sent, received = seen.counters.bytes_sent, seen.counters.bytes_received
    return None if sent is None and received is None else (sent or 0) + (received or 0)


def _image_size(name: str, title: str, help: str) -> Metric:
    def stored(seen: Measurement) -> int | None:
        return own_size(seen.provenance, name)

    return Metric(name, title, "B", help, stored, exact=True, detail=True)


_DERIVED = (
    Metric(
        "energy_j", "Energy", "J", "Includes the idle power.",
        lambda seen: _integral(seen.power_w, seen), per_operation=True, by_mean=True,
    ),
    Metric(
        "energy_above_idle_j", "Energy above idle", "J", "Excludes the idle power.",
        _energy_above_idle_j, per_operation=True, by_mean=True, detail=True,
    ),
    Metric("time_s", "Time", "s", "From start to end.", attrgetter("length_s"), per_operation=True),
    Metric(
        "charge_c", "Charge", "C", "Includes the idle current.",
        lambda seen: _integral(seen.current_a, seen), per_operation=True, by_mean=True, detail=True,
    ),
    Metric("mean_power_w", "Mean power", "W", "Energy / time.", attrgetter("power_w"), detail=True),
    Metric(
        "peak_current_a", "Peak current", "A", "The highest sample.",
        attrgetter("readings.max_current_a"), detail=True,
    ),
    Metric(
        "wire_bytes", "Bytes transferred", "B", "Sent and received, without TCP/IP headers.",
        _wire_bytes, per_operation=True, exact=True,
    ),
    _image_size("flash_bytes", "Flash size", "A build's image, with any certificate bundle."),
    _image_size("library_flash_bytes", "Library in flash", "The library's part of a build."),
)  # fmt: skip
_COUNTED = tuple(
    Metric(counter.name, compute=attrgetter(f"counters.{counter.name}"), **counter.metadata)
    for counter in fields(Counters)
    if counter.metadata
)
_STATIC_RAM = _image_size("static_ram_bytes", "Static RAM", "A build's data and bss.")
_RELEASED_ORDER = (
    "energy_j", "energy_above_idle_j", "time_s", "compute_s", "wait_s", "charge_c", "mean_power_w",
    "peak_current_a", "cycles", "wire_bytes", "round_trips", "packets_sent", "packets_received",
    "ip_bytes_sent", "ip_bytes_received", "heap_peak_bytes", "stack_peak_bytes", "flash_bytes",
    "library_flash_bytes", "cpu_share",
)  # fmt: skip
"""Keeps the order of CSV columns. A new metric follows these without being listed."""
_BY_NAME = {metric.name: metric for metric in (*_DERIVED, *_COUNTED, _STATIC_RAM)}
METRICS = {name: _BY_NAME[name] for name in (*_RELEASED_ORDER, *_BY_NAME)}

HEADLINES = "Energy and charge are means per transaction, and the other figures are medians."


def percent(fraction: float | None, signed: bool = False, finer: int = 0) -> str:
    """Write 0.1234 as "12 %", and 0.01234 as "1.2 %", or with `finer` more decimals."""
    if fraction is None or not math.isfinite(fraction):
        return MISSING
    value = 100 * fraction
    decimals = 0 if abs(value) >= 9.95 or value == 0 else 1 if abs(value) >= 0.095 else 2
    return f"{value:{'+' if signed and value else ''},.{decimals + finer}f} %".replace("-", "−")
