"""The period or the cell that would meet a missed target, and the measurement to take next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from cipherwatt.analysis.battery.life import Life, life_of
from cipherwatt.analysis.battery.supply import DAY_S, Supply, battery_settings
from cipherwatt.analysis.model_error import JOINING
from cipherwatt.analysis.product.checks import life_days
from cipherwatt.analysis.product.description import Product
from cipherwatt.model.settings import Values

_USUAL_PERIODS_S = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 3, 5, 10, 15, 20, 30, 45)),
    *(3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 48, 168)),
)
_WORTH_MEASURING = 0.9
_CALIBRATIONS: dict[str, Values] = {
    "log": {"calibrated_join": "a log", "calibrated_phases": " ".join(JOINING)},
    "computing": {"calibrated_computing": "a run"},
    "currents": {"calibrated_currents": "a run", "calibrated_listening": "a run"},
}
"""What each measurement would add to a run's provenance."""


def shortest_period_s(life: Life, is_enough: Callable[[Life], bool]) -> float | None:
    """Return the shortest period with which a run is good enough: its own, or a usual one."""
    longer = (life.period_s, *(x for x in _USUAL_PERIODS_S if x > life.period_s))
    return next((x for x in longer if is_enough(life_of(life.device, x, life.supply))), None)


def with_pings(life: Life, silence_s: float, period_s: float) -> Life:
    """Return the life of a kept connection that may be silent for another time."""
    device = replace(life.device, cycle=replace(life.device.cycle, silence_s=silence_s))
    return life_of(device, period_s, life.supply)


def shortest_silence_s(life: Life, is_enough: Callable[[Life], bool]) -> float | None:
    """Return the shortest usual time without a ping or a report that is good enough."""
    longer = (x for x in _USUAL_PERIODS_S if x > life.device.cycle.silence_s)
    return next((x for x in longer if is_enough(with_pings(life, x, max(x, life.period_s)))), None)


def capacity_c(life: Life, days: float) -> float | None:
    """Return the size of the same kind of cell that lasts so long; None if it drains itself."""
    supply, wanted_s = life.supply, days * DAY_S
    load_a = (life.mean_current_a or 0.0) * supply.gain + supply.quiescent_a
    left = supply.usable - wanted_s * supply.self_discharge_a / supply.capacity_c
    return wanted_s * load_a / left if left > 0 else None


def smallest_cell(life: Life, product: Product) -> tuple[str, Supply] | None:
    """Return the known cell that just meets the target, and can supply the peak current."""
    names = (str(choice.value) for choice in battery_settings({})[0].choices)
    cells = {name: product.overlaid({"cell": name}, {}).question().supply for name in names}
    lasting = {
        name: cell.life_s(life.mean_current_a or 0.0) or 0.0
        for name, cell in cells.items()
        if cell.lacking_peak_a(life.device.cycle.peak_a) is None
    }
    enough = [name for name in lasting if lasting[name] >= product.target("life_days") * DAY_S]
    name = min(enough, key=lasting.__getitem__, default=None)
    return (name, cells[name]) if name else None


@dataclass(frozen=True)
class Measurement:
    """`before` and `after` are the ratios of the longest life in the range to the shortest."""

    kind: str
    before: float
    after: float


def best_measurement(life: Life, skips_sleep: bool = False) -> Measurement | None:
    """Return the one that would narrow a simulated life's range most; None if none would."""
    if not life.bounds_s:
        return None
    widths = {kind: _width(measured) for kind, measured in _if_measured(life)}
    if skips_sleep:
        del widths["sleep"]
    kind = min(widths, key=widths.__getitem__)
    found = Measurement(kind, _width(life), widths[kind])
    return found if found.after < _WORTH_MEASURING * found.before else None


def _width(life: Life) -> float:
    figure = life_days(life)
    return figure[2] / figure[1] if figure and figure[1] else 1.0


def _if_measured(life: Life) -> Iterator[tuple[str, Life]]:
    device, run = life.device, life.device.result.run
    for kind, facts in _CALIBRATIONS.items():
        info = replace(run.info, provenance={**run.info.provenance, **facts})
        result = replace(device.result, run=replace(run, info=info))
        yield kind, replace(life, device=replace(device, result=result))
    cycle = replace(device.cycle, rest=replace(life.rest, source="user"))
    yield "sleep", replace(life, device=replace(device, cycle=cycle))
