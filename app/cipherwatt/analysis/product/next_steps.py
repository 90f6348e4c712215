"""What to do about each target that does not pass, in a sentence or two."""

import math
from collections.abc import Iterator
from functools import partial

from cipherwatt.analysis.battery.life import Life
from cipherwatt.analysis.footprint import OWN_SIZE
from cipherwatt.analysis.metrics import percent
from cipherwatt.analysis.product import remedies
from cipherwatt.analysis.product.answer import Answer, Option, change_names, known_changes
from cipherwatt.analysis.product.checks import PEAK, Check, checks_of, monthly_bytes, rank
from cipherwatt.analysis.product.figure_words import TITLES, written
from cipherwatt.model.units import duration

_GAINS = {
    "life_days": "about {} at the same period",
    "heap_bytes": "a heap of {}",
    "flash_bytes": "a flash size of {}",
    "security_bits": "a security level of {}",
    "latency_s": "a latency of {}",
    "monthly_bytes": "{} per month",
}
_MOST_CELLS = 10
_MANY_PINGS = 0.25
"""Pings are named if they are this share of the data."""


def next_steps(answer: Answer) -> Iterator[str]:
    """Yield the advice, beginning with the targets that fail."""
    if answer.product.is_unfinished:
        yield "Resume the sweep: a better setup or change may be missing."
    missed = [check for check in answer.best.checks.values() if rank(check.verdict)]
    for check in sorted(missed, key=lambda own: (own.name != PEAK, -rank(own.verdict))):
        if check.name == PEAK:
            yield "The cell cannot supply the peak current. Choose another, or add a capacitor."
        elif check.figure:
            yield from filter(None, _steps(answer, check))
        elif check.name == "flash_bytes":
            yield f"The flash size needs a build. {OWN_SIZE}"


def _is_met(check: Check) -> bool:
    return check.figure is not None and check.is_met_by(check.figure[0])


def _is_enough(check: Check, before: Check) -> bool:
    """The estimate must meet the target. If it already did, the whole range must."""
    return check.verdict == "pass" if _is_met(before) else _is_met(check)


def _steps(answer: Answer, check: Check) -> Iterator[str]:
    name, options = check.name, _run_changes(answer)
    fix = next((own for own in options if _is_enough(own.checks[name], check)), None)
    if fix:
        gain = _GAINS[name].format(written(name, fix.value(name) or 0.0))
        yield _sentence(f"{_action(fix)} to get {gain}")
    if name == "life_days":
        yield from _life_steps(answer, check, fix)
    elif fix:
        return
    elif name == "monthly_bytes":
        yield _data_step(answer, check)
    elif name == "security_bits":
        yield "No setup is secure enough. The weakest key, also of an event, sets the level."
    elif untried := _untried(answer, name):
        yield f"Run the plan again with this {TITLES[name].lower()} target, to try {untried}."
    elif answer.tried and not _is_met(check):
        yield f"No change that was run meets the {TITLES[name].lower()} target."


def _run_changes(answer: Answer) -> list[Option]:
    """Return the changes by their effort: one of the firmware, several, and another chip."""
    known = known_changes()
    run = [own for own in answer.changes if own.key in known]
    chips = [own for own in run if known[own.key].get("alone")]
    firmware = [own for own in run if not known[own.key].get("alone")]
    return [*firmware, *filter(None, [answer.together]), *chips]


def _action(option: Option) -> str:
    if len(names := change_names(option.key)) > 1:
        return f"change the firmware ({', '.join(names)})"
    return option.title[:1].lower() + option.title[1:]


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _suffices(answer: Answer, check: Check, life: Life) -> bool:
    return _is_enough(checks_of(life, answer.product)[check.name], check)


def _period_s(answer: Answer, life: Life, check: Check) -> float | None:
    """Return the shortest period with which `life` is enough for the best setup's `check`."""
    if not life.device.cycle.charges_c:
        return None
    return remedies.shortest_period_s(life, partial(_suffices, answer, check))


def _life_steps(answer: Answer, check: Check, fix: Option | None) -> Iterator[str]:
    target, period_s = written(check.name, check.target), _period_s(answer, answer.best.life, check)
    period = f"report every {duration(period_s)}" if period_s else ""
    if _is_met(check):
        if not fix:
            margin = f"For a safe margin, {period}." if period else "To be sure, measure it."
            yield f"The estimate reaches {target}. {margin}"
        return
    has_step = fix is not None
    if not fix and (most := max(_run_changes(answer), key=lambda own: own.days, default=None)):
        shorter_s = _period_s(answer, most.life, check)
        if shorter_s and shorter_s < (period_s or math.inf):
            yield f"For {target}, {_action(most)} and report every {duration(shorter_s)}."
            has_step = True
    ways = ", or ".join(filter(None, (period, _cell_text(answer, check.target))))
    if ways:
        yield f"Otherwise, {ways}." if has_step else f"For {target}, {ways}."
    elif not has_step:
        yield f"No period and no practical battery reaches {target}."


def _cell_text(answer: Answer, days: float) -> str:
    life = answer.best.life
    if cell := remedies.smallest_cell(life, answer.product):
        return f"use this cell: {cell[1].title}"
    size_c = remedies.capacity_c(life, days) or math.inf
    if PEAK in answer.best.checks or size_c > _MOST_CELLS * life.supply.capacity_c:
        return ""
    power = math.floor(math.log10(size_c / 3.6)) - 1
    size_mah = math.ceil(size_c / 3.6 / 10**power) * 10**power
    return f"use at least {size_mah:,.{max(-power, 0)}f} mAh of these cells"


def _data_step(answer: Answer, check: Check) -> str:
    life = answer.best.life
    silent = remedies.with_pings(life, math.inf, life.period_s)
    without = monthly_bytes(silent.device, life.period_s)
    share = 1 - without[0] / check.figure[0] if without and check.figure else 0.0
    if share >= _MANY_PINGS and (
        silence_s := remedies.shortest_silence_s(life, partial(_suffices, answer, check))
    ):
        what = "report and ping" if silence_s > life.period_s else "ping"
        return (
            f"Pings are {percent(share)} of the data. If the server allows it, {what} only every "
            f"{duration(silence_s)} (ping_s)."
        )
    if period_s := _period_s(answer, life, check):
        return f"For the data limit, report every {duration(period_s)}."
    return "" if _is_met(check) else "No period meets the data limit."


def _untried(answer: Answer, name: str) -> str:
    """Name the changes that were left out because the sweep did not miss this target."""
    values = answer.best.result.run.info.setup.values()
    return ", ".join(
        about["short"]
        for key, about in known_changes().items()
        if answer.tried and key not in answer.tried and about.get("for") == name
        if any(values.get(setting, new) != new for setting, new in about["set"].items())
    )
