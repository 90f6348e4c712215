"""The uncertainty of a simulated figure, from what its board stored with the run."""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.model_range import Factors
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Values
from cipherwatt.model.units import span_text

NOT_VALIDATED = "not validated for this chip"
UNVALIDATED_MARK = f", {NOT_VALIDATED}"
_BASES = {
    "computing": "computing times",
    "connection": "whole connections over Wi-Fi",
    "wake cycle": "wake cycles",
}
JOINING = ("boot", "join", "address")
"""The phases that a boot log calibrates."""
_CALIBRATED = {"join": "Joining is", "computing": "Computing is", "currents": "The currents are"}
_CALIBRATED_TIME, _CALIBRATED_CURRENT = Factors(1 / 1.25, 1.25), Factors(1 / 1.1, 1.1)
"""The range that a calibrated part keeps. Assumed: docs/simulation.md gives the reasons."""
_MUCH_WIDER = 1.5
"""A range that is wider than another by this factor would misstate it in a shared heading."""


@dataclass(frozen=True)
class Estimate:
    """The accuracy of a simulated run. Errors are fractions, and None where unknown."""

    error: float | None = None
    """The typical error on published figures that the model was not fitted to."""
    ratio_error: float | None = None
    """What remains of that in the ratio of two runs of one `kind`."""
    current_error: float | None = None
    checked: bool = False
    """Whether any of those figures are of this chip and kind of work."""
    kind: str = ""
    case: str = ""
    computing_error: float | None = None
    radio_error: float | None = None
    """`error` is the larger of these two."""
    radio_ratio_error: float | None = None
    """The error of the ratio of two runs whose radios do different things."""
    time: Factors | None = None
    current: Factors | None = None
    resting: Factors | None = None
    """The ranges, all known or none. `resting` is that of the current between transactions."""
    notes: tuple[str, ...] = ()
    """Where the ranges come from."""

    @cached_property
    def energy(self) -> Factors | None:
        """The range of an energy or a charge."""
        return self.time.times(self.current).rounded() if self.time and self.current else None

    def factors(self, metric: str) -> Factors | None:
        """Return the range of one of `METRICS`; None if it is unknown, or the figure is exact."""
        # A share has the time's error above and below the line, so that range is not its own.
        if METRICS[metric].exact or METRICS[metric].unit == "%":
            return None
        by_unit = {"J": self.energy, "C": self.energy, "A": self.current, "W": self.current}
        return by_unit.get(METRICS[metric].unit, self.time)

    def bounds(self, metric: str, value: float) -> tuple[float, float] | None:
        """Return the lowest and the highest real figure to expect."""
        if (factors := self.factors(metric)) is None:
            return None
        ends = [value * factor for factor in factors]
        return min(ends), max(ends)

    def range_text(
        self,
        bounds: tuple[float, float] | None,
        write: Callable[[float], str],
        mark: str = UNVALIDATED_MARK,
    ) -> str:
        """Write the bounds, "40 to 140 mJ", followed by `mark` if the model is not validated."""
        text = span_text(*map(write, bounds)) if bounds else "unknown"
        return text if self.checked else text + mark

    @property
    def note(self) -> str:
        """Say where the range comes from, for a place that does not explain the mark."""
        unchecked = () if self.checked else ("No published time is of this chip and workload.",)
        return " ".join((*self.notes, *unchecked))


_estimates: weakref.WeakKeyDictionary[Run, Estimate] = weakref.WeakKeyDictionary()


def estimate_of(run: Run) -> Estimate | None:
    """Return the accuracy of a simulated run; None for any other."""
    if run.info.origin != "simulated":
        return None
    if run not in _estimates:
        _estimates[run] = _estimate(run)
    return _estimates[run]


def _estimate(run: Run) -> Estimate:
    facts = run.info.provenance
    computing, radio = _number(facts, "model_error"), _number(facts, "radio_error")
    estimate = Estimate(
        # A transaction is part computing and part radio, so its error is at most the larger one.
        max((error for error in (computing, radio) if error is not None), default=None),
        _number(facts, "model_ratio_error"),
        _number(facts, "model_current_error"),
        bool(facts.get("model_checked")),
        str(facts.get("model_kind", "")),
        str(facts.get("model_case", "")),
        computing,
        radio,
        _number(facts, "radio_ratio_error") or radio,
    )
    if stored := stored_range(facts, "model_time"):
        return _with_ranges(estimate, stored, run)
    if estimate.error is None:
        note = "The model's error is unknown: it has not been compared with real hardware."
        return replace(estimate, notes=(note,))
    time, current = (
        Factors.around(0, math.log1p(error or 0.0)).rounded()
        for error in (estimate.error, estimate.current_error)
    )
    note = "A run from an earlier release has a range that holds only two in three measurements."
    return replace(estimate, time=time, current=current, resting=time, notes=(note,))


def _number(facts: Values, name: str) -> float | None:
    value = facts.get(name)
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e6 else None


def stored_range(facts: Values, name: str) -> Factors | None:
    """Return a range from a board's provenance, such as "model_time" for its computing."""
    low, high = _number(facts, f"{name}_low"), _number(facts, f"{name}_high")
    return Factors(low, high) if low and high and 1e-6 < low <= 1 <= high else None


def _with_ranges(estimate: Estimate, computing: Factors, run: Run) -> Estimate:
    """Start from the range of the kind of run, and narrow the parts that are calibrated."""
    facts = run.info.provenance
    radio = stored_range(facts, "radio_time")
    # Without a radio, all that the range is about is computing.
    shares = _shares(run) if radio else defaultdict(float, computing=1.0)
    whole = radio or computing
    time = Factors.holding([whole, computing.for_share(shares["computing"])])
    narrows = {
        "join": shares["measured joining"] > 0,
        # What was measured is our build of the library, and the product may have another.
        "computing": shares["computing"] > 0 and not facts.get("model_other_builds"),
        # Over Wi-Fi, most of the current is the radio's.
        "currents": run.info.meter and (radio is None or facts.get("calibrated_listening")),
    }
    calibrated = [part for part in _CALIBRATED if facts.get(f"calibrated_{part}") and narrows[part]]
    if "join" in calibrated or "computing" in calibrated:
        parts = {
            "measured joining": _CALIBRATED_TIME,
            # Most published wake cycles are little but joining, so joining has their range.
            "joining": whole,
            "computing": _CALIBRATED_TIME if "computing" in calibrated else computing,
            "rest": stored_range(facts, "radio_connection") or whole,
        }
        time = Factors.summed((share, parts[name]) for name, share in shares.items()).within(time)
    assumed = stored_range(facts, "model_current") or Factors()
    measured = _CALIBRATED_CURRENT.within(assumed)
    resting = measured if facts.get("calibrated_resting") else assumed
    return replace(
        estimate,
        checked=estimate.checked or bool(facts.get("calibrated_computing")),
        time=time.rounded(),
        current=(measured if "currents" in calibrated else assumed).rounded(),
        resting=Factors.holding([resting, stored_range(facts, "radio_sleep") or resting]).rounded(),
        notes=tuple(_notes(facts, calibrated)),
    )


def _shares(run: Run) -> defaultdict[str, float]:
    """Divide the time of the last transaction into parts that each have one range."""
    facts, shares = run.info.provenance, defaultdict[str, float](float)
    measured = str(facts.get("calibrated_phases", "")).split()
    last = next((event for event in reversed(run.transactions) if event.ok), None)
    if last and (length_s := last.end_s - last.start_s) > 0:
        for phase in last.phases:
            share = (phase.end_s - phase.start_s) / length_s
            if phase.name in JOINING:
                shares["measured joining" if phase.name in measured else "joining"] += share
            elif not phase.waiting:
                shares["computing"] += share
    shares["rest"] = 1 - sum(shares.values())
    return shares


def _notes(facts: Values, calibrated: Sequence[str]) -> Iterator[str]:
    basis = _BASES.get(str(facts.get("radio_case")), _BASES["computing"])
    yield f"The range is set to hold nine in ten published {basis}."
    for part in calibrated:
        source = str(facts[f"calibrated_{part}"]).removesuffix(".")
        yield f"{_CALIBRATED[part]} calibrated on {source}, which narrows the range."
    cpu = facts.get("calibrated_currents")
    if cpu and "radio_case" in facts and not facts.get("calibrated_listening"):
        yield f"The CPU's currents are calibrated on {cpu}, but the radio's are not."
    if other := facts.get("calibrated_other_work"):
        yield f"Computing is calibrated on {other} of other work, which does not narrow the range."
    if note := facts.get("calibrated_note"):
        yield str(note)
    if facts.get("model_other_builds"):
        yield "For this library, the range also covers the much slower builds that are in use."
    if facts.get("model_currents_assumed") and "currents" not in calibrated:
        yield "This board's currents are assumed, which widens the range of its energy."


def resolution(one: Estimate | None, other: Estimate | None, same_radio: bool = True) -> float:
    """Return the typical error of the ratio of two estimates.

    Most of a run's range is shared with a similar run, and cancels out of their ratio. So does
    radio activity that both have, such as joining a network.
    """
    if one is None or other is None or None in (one.computing_error, other.computing_error):
        return 0.0
    if not same_radio:
        radio = max(one.radio_ratio_error or 0.0, other.radio_ratio_error or 0.0)
        return max(radio, resolution(one, other))
    if (one.kind, one.case) == (other.kind, other.case) and one.ratio_error is not None:
        return one.ratio_error
    return math.hypot(one.computing_error or 0.0, other.computing_error or 0.0)


def simulated_text(estimates: Sequence[Estimate], metric: str = "energy_j") -> str:
    """Return what follows the word Simulated: ": expect 0.7 to 1.9 times the energy"."""
    if METRICS[metric].exact:
        return ""
    known = [factors for estimate in estimates if (factors := estimate.factors(metric))]
    figure = "the energy" if metric == "energy_j" else "these figures"
    return expected_text(known, figure) + validation_text(estimates)


def expected_text(ranges: Sequence[Factors], figure: str) -> str:
    """Write the factors on a figure. Runs with a much wider range are stated apart."""
    if not ranges:
        return ", error unknown"
    limit = min(factors.spread for factors in ranges) + math.log(_MUCH_WIDER) / 2
    usual = Factors.holding(factors for factors in ranges if factors.spread <= limit)
    text = f": expect {usual} times {figure}"
    if wide := [factors for factors in ranges if factors.spread > limit]:
        text += f" ({Factors.holding(wide)} for {len(wide)} of {len(ranges)} runs)"
    return text


def validation_text(estimates: Sequence[Estimate]) -> str:
    """Return what a heading adds if no published figure covers a run."""
    checked = [estimate.checked for estimate in estimates]
    if all(checked):
        return ""
    return ", some runs not validated" if any(checked) else ", not validated"
