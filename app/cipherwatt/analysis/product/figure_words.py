"""How the answer names each target, and writes its figures."""

from collections.abc import Callable
from functools import partial

from cipherwatt.analysis.battery.supply import DAY_S
from cipherwatt.analysis.product.checks import PEAK
from cipherwatt.analysis.product.description import TARGETS
from cipherwatt.model.units import duration, si

TITLES = {target.name: target.label for target in TARGETS} | {PEAK: "Peak current"}
_WRITERS: dict[str, Callable[[float], str]] = {
    "life_days": lambda days: duration(days * DAY_S),
    "heap_bytes": partial(si, unit="B"),
    "flash_bytes": partial(si, unit="B"),
    "security_bits": "{:.0f} bits".format,
    "latency_s": partial(si, unit="s", digits=2),
    "monthly_bytes": partial(si, unit="B"),
    PEAK: partial(si, unit="A", digits=2),
}


def written(name: str, value: float) -> str:
    """Write a figure of one of the targets, with its unit."""
    return _WRITERS[name](value)
