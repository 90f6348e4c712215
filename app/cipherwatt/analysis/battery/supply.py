"""The cell and its regulator, and the settings of a question about battery life."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from cipherwatt.analysis.battery.day import Day
from cipherwatt.model.folders import resource_toml
from cipherwatt.model.settings import Choice, Setting, parse_all

DAY_S = 86400
YEAR_S = 365.25 * DAY_S
RAIL_V = 3.3
_CELLS = resource_toml("cells.toml")
_DEFAULT_CELL = "18650"
_QUIESCENT_UA = {"none": 0.0, "linear": 2.0, "switching": 1.0}
_REGULATORS = (
    Choice("none", "None", "The cell powers the chip directly."),
    Choice("linear", "Linear", "The cell supplies the device's current plus the regulator's."),
    Choice("switching", "Switching", "The cell supplies the power at 3.3 V plus the losses."),
)


def battery_settings(chosen: Mapping[str, object]) -> tuple[Setting, ...]:
    """Declare the settings. Most defaults are the chosen cell's."""
    cell = _CELLS.get(str(chosen.get("cell")).strip().lower(), _CELLS[_DEFAULT_CELL])
    regulator = str(chosen.get("regulator", cell["regulator"])).strip().lower()

    cells = tuple(Choice(name, about["title"]) for name, about in _CELLS.items())
    detail = partial(Setting, advanced=True)
    return (
        Setting("cell", "Cell", _DEFAULT_CELL, "Sets the defaults of the battery.", cells),
        Setting(
            "period_s", "Other period", 0.0,
            "The time between transactions. 0 uses the run's period, or 900 s if it has none.",
            minimum=0, maximum=YEAR_S, unit="s", placeholder="From the run",
        ),
        detail(
            "capacity_mah", "Capacity", float(cell["capacity_mah"]), "As printed on the cell.",
            minimum=0.001, maximum=1e9, unit="mAh",
        ),
        detail(
            "usable_percent", "Usable capacity", float(cell["usable_percent"]),
            "The share that is used before the device stops.", minimum=1, maximum=100, unit="%",
        ),
        detail(
            "self_discharge_percent", "Self-discharge", float(cell["self_discharge_percent"]),
            "The share of the capacity that is lost.", minimum=0, maximum=1000, unit="%/year",
        ),
        detail("regulator", "Regulator", cell["regulator"], "Between cell and chip.", _REGULATORS),
        detail(
            "quiescent_ua", "Quiescent current", _QUIESCENT_UA.get(regulator, 0.0),
            "The regulator's own current.", minimum=0, maximum=1e6, unit="µA",
        ),
        detail(
            "efficiency_percent", "Efficiency", 85.0, "Applies to a switching regulator.",
            minimum=1, maximum=100, unit="%",
        ),
        detail(
            "sleep_ua", "Sleep current", -1.0,
            "The current of the whole device between transactions. −1 uses the run's current.",
            minimum=-1, maximum=1e7, unit="µA", placeholder="From the run",
        ),
    )  # fmt: skip


@dataclass(frozen=True)
class Supply:
    """A cell behind a regulator. `peak_a` is the most that it gives in a pulse."""

    title: str
    capacity_c: float
    usable: float
    self_discharge_a: float
    regulator: str
    quiescent_a: float
    gain: float
    """The cell's current for each ampere that the device draws."""
    peak_a: float

    def losses_a(self, device_a: float) -> dict[str, float]:
        """Return what drains the cell besides the device. Stepping down may make the first < 0."""
        return {
            "regulator": (self.gain - 1) * device_a + self.quiescent_a,
            "self-discharge": self.self_discharge_a,
        }

    def lacking_peak_a(self, device_a: float) -> float | None:
        """Return what the cell would have to supply at the device's peak; None if it can."""
        return device_a * self.gain if device_a * self.gain > self.peak_a else None

    def life_s(self, device_a: float) -> float | None:
        """Return how long it lasts at a mean current; None if nothing drains it."""
        total_a = device_a + sum(self.losses_a(device_a).values())
        return self.capacity_c * self.usable / total_a if total_a > 0 else None

    def __str__(self) -> str:
        regulator = "no" if self.regulator == "none" else f"a {self.regulator}"
        return (
            f"{self.title}, {self.capacity_c / 3.6:,.0f} mAh of which {100 * self.usable:g} % is "
            f"usable and {100 * self.self_discharge_a * YEAR_S / self.capacity_c:.3g} % is lost "
            f"each year, with {regulator} regulator"
        )


@dataclass(frozen=True)
class Question:
    """The user's battery settings. Where one is None, each run's own value applies."""

    supply: Supply
    period_s: float | None
    sleep_a: float | None
    day: Day = field(default_factory=Day)

    @classmethod
    def of(cls, chosen: Mapping[str, object]) -> "Question":
        """Check values of `battery_settings`, and fill in the rest."""
        given = parse_all(battery_settings(chosen), chosen, "A battery")
        cell, regulator = _CELLS[str(given["cell"])], str(given["regulator"])
        number = {name: value for name, value in given.items() if isinstance(value, float)}
        capacity_c = number["capacity_mah"] * 3.6
        converted = RAIL_V / cell["voltage_v"] / (number["efficiency_percent"] / 100)
        supply = Supply(
            cell["title"],
            capacity_c,
            number["usable_percent"] / 100,
            capacity_c * number["self_discharge_percent"] / 100 / YEAR_S,
            regulator,
            number["quiescent_ua"] * 1e-6,
            converted if regulator == "switching" else 1.0,
            cell["peak_a"],
        )
        sleep_a = number["sleep_ua"] * 1e-6 if number["sleep_ua"] >= 0 else None
        return cls(supply, number["period_s"] or None, sleep_a)
