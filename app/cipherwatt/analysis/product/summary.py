"""The answer in words: what the one page, the terminal and the window show. All is plain text."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from cipherwatt.analysis.battery.life import Life
from cipherwatt.analysis.battery.supply import DAY_S
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.product import remedies
from cipherwatt.analysis.product.answer import Answer, Option
from cipherwatt.analysis.product.checks import PEAK, Check, Verdict, checks_of, rank
from cipherwatt.analysis.product.description import TARGETS, Product
from cipherwatt.analysis.product.setup_words import setup_sentence
from cipherwatt.analysis.table import Cell, Column, Table, Tone
from cipherwatt.model.units import duration, si, span_text

_TONES: dict[Verdict | None, Tone] = {
    "pass": "good", "marginal": "warning", "fail": "danger", None: "text",
}  # fmt: skip
_TITLES = {target.name: target.label for target in TARGETS} | {PEAK: "Peak current"}
_MOST_CHANGES, _MOST_PARTS = 5, 5
_LEAST_PART = 0.005
_LOSSES = "Regulator and self-discharge"
_PARTS = {
    "boot": "Booting", "load keys": "Booting", "join": "Joining Wi-Fi",
    "address": "Getting an IP address", "between transactions": "Between reports",
    "awake between transactions": "Awake between reports", "regulator": _LOSSES,
    "self-discharge": _LOSSES,
}  # fmt: skip
_MEASUREMENTS = {
    "log": "Time your own Wi-Fi join. Save the output of idf.py monitor over a few wakes, run "
    "cipherwatt calibrate --log FILE, and put the new board in this plan.",
    "computing": "Time this setup on a real board with cipherwatt run, which needs no meter. Then "
    "run cipherwatt calibrate --session FILE, and put the new board in this plan.",
    "currents": "Measure this setup on a real board with a meter at 3.3 V. Then run cipherwatt "
    "calibrate --session FILE, and put the new board in this plan.",
    "sleep": "Measure your whole device's mean current between reports, for example with a PPK2, "
    "and enter it as the battery's sleep_ua.",
}


@dataclass(frozen=True)
class Summary:
    """The parts of the page, in their order."""

    verdict: Verdict | None
    headline: str
    is_simulated: bool
    targets: Table[Check]
    remedies: list[str]
    setup: str
    parts: list[tuple[str, float]]
    """Where the battery's charge goes: titles with shares, the largest first."""
    changes: Table[Option]
    closing: list[tuple[str, str]]
    """Titles with their text: post-quantum TLS, and the measurement to take."""
    basis: str

    SIMULATED: ClassVar[str] = "These are estimates from an emulated board, not measurements."

    @property
    def tone(self) -> Tone:
        """The colour of its verdict."""
        return _TONES[self.verdict]


def summary_of(answer: Answer) -> Summary:
    """Put an answer into words."""
    best = answer.best
    closing = {"Post-quantum TLS": _quantum(answer), "Measure this next": _measurement(answer)}
    return Summary(
        answer.verdict,
        _headline(answer),
        best.result.run.info.origin == "simulated",
        _targets(best),
        list(_remedies(answer)),
        setup_sentence(best.life, answer.rivals),
        _parts(best.life),
        _changes(answer),
        [(title, text) for title, text in closing.items() if text],
        " ".join(_basis(best.life)),
    )


def _days(days: float) -> str:
    return duration(days * DAY_S)


_WRITERS: dict[str, Callable[[float], str]] = {
    "life_days": _days,
    "heap_bytes": partial(si, unit="B"),
    "security_bits": "{:.0f} bits".format,
    "latency_s": partial(si, unit="s", digits=2),
    "monthly_bytes": partial(si, unit="B"),
    PEAK: partial(si, unit="A", digits=2),
}


def _range(check: Check) -> str:
    if check.figure is None or check.figure[1] == check.figure[2]:
        return ""
    return span_text(*map(_WRITERS[check.name], check.figure[1:]))


def _headline(answer: Answer) -> str:
    checks = answer.best.checks
    life = f"The battery lasts about {_days(answer.best.days)}"
    life += f" ({span})" if (span := _range(checks["life_days"])) else ""
    has_radio = answer.best.result.run.info.setup.options.get("link") != "wire"
    life += "." if has_radio else ", but this setup uses no radio."
    names = listed([_TITLES[n].lower() for n in checks if checks[n].verdict == answer.verdict])
    openings = {
        "pass": "Meets every target. ",
        "marginal": f"May miss the target for {names}. ",
        "fail": f"Misses the target for {names}. ",
        None: "",
    }
    return openings[answer.verdict] + life


def _targets(best: Option) -> Table[Check]:
    def target(check: Check) -> str:
        return _WRITERS[check.name](check.target) if check.target else ""

    def figure(check: Check) -> str:
        return _WRITERS[check.name](check.figure[0]) if check.figure else "unknown"

    def verdict(check: Check) -> Cell:
        return Cell((check.verdict or "").capitalize(), tone=_TONES[check.verdict])

    columns: list[Column[Check]] = [
        Column("", lambda check: _TITLES[check.name], align="left"),
        Column("Target", target),
        Column("Estimate" if best.result.estimate else "Result", figure),
        Column("Range", _range),
        Column("Verdict", verdict, align="left"),
    ]
    checks = best.checks.values()
    rows = [own for own in checks if own.target] or [own for own in checks if own.figure]
    return Table([own for own in columns if any(own.cell(row).text for row in rows)], rows)


def _periods_s(life: Life, product: Product, name: str) -> tuple[float | None, float | None]:
    """Return the periods that meet a target: by the estimate, and by the whole range."""

    def is_met(other: Life) -> bool:
        check = checks_of(other, product)[name]
        return check.figure is not None and check.is_met_by(check.figure[0])

    def passes(other: Life) -> bool:
        return checks_of(other, product)[name].verdict == "pass"

    if not life.device.cycle.charges_c:
        return None, None
    return remedies.shortest_period_s(life, is_met), remedies.shortest_period_s(life, passes)


def _period_text(option: Option, product: Product, name: str) -> str:
    likely_s, sure_s = _periods_s(option.life, product, name)
    sure = f"report every {duration(sure_s)} for a safe margin" if sure_s else ""
    if not likely_s or likely_s == option.life.period_s:
        return sure
    if not sure_s or sure_s == likely_s:
        return f"report every {duration(likely_s)}"
    return f"report every {duration(likely_s)} ({duration(sure_s)} for a safe margin)"


def _cell_text(best: Option, product: Product) -> str:
    days = product.target("life_days")
    if best.days >= days:
        return ""
    if cell := remedies.smallest_cell(best.life, product):
        return f"use this cell: {cell[1].title}"
    if (size_c := remedies.capacity_c(best.life, days)) is None:
        return ""
    step_mah = 10 ** (math.floor(math.log10(size_c / 3.6)) - 1)
    return f"use at least {math.ceil(size_c / 3.6 / step_mah) * step_mah:,.6g} mAh of these cells"


def _life_remedies(answer: Answer) -> Iterator[str]:
    best, product, together = answer.best, answer.product, answer.together
    target = _days(product.target("life_days"))
    ways = (_period_text(best, product, "life_days"), _cell_text(best, product))
    if text := ", or ".join(filter(None, ways)):
        yield f"For {target} with no other change, {text}."
    elif best.days < product.target("life_days"):
        yield f"No period and no size of this cell reaches {target}."
    else:
        yield f"The estimate reaches {target}, but no period gives a safe margin."
    if together and together.checks["life_days"].verdict == "pass":
        yield "The changes together give a safe margin."
    elif together and (text := _period_text(together, product, "life_days")):
        yield f"With the changes together, {text}."


def _remedies(answer: Answer) -> Iterator[str]:
    best, product = answer.best, answer.product
    missed = [name for name, check in best.checks.items() if rank(check.verdict)]
    if PEAK in missed:
        yield "The cell cannot supply the peak current. Choose another, or add a large capacitor."
    if "life_days" in missed:
        yield from _life_remedies(answer)
    if "monthly_bytes" in missed:
        text = _period_text(best, product, "monthly_bytes")
        yield f"For the data limit, {text}." if text else "No period meets the data limit safely."
    if best.checks["security_bits"].verdict == "fail":
        yield "No setup is secure enough. The weakest key, also of an event, sets the level."
    helped = {name for change in answer.changes for name in change.improves(best)}
    for name in ("heap_bytes", "latency_s"):
        if name in missed and name not in helped:
            yield (
                f"No change that was run lowers the {_TITLES[name].lower()}. If this target is "
                "new, run the plan again with it."
            )


def _parts(life: Life) -> list[tuple[str, float]]:
    """Join the phases into the few parts that a reader can act on."""
    result = life.device.result
    titles = dict(_PARTS)
    for phase in result.phases if result.run.info.setup.suite else ():
        titles.setdefault(phase.name, "Waiting for the network" if phase.waiting else "Computing")
    # A regulator that steps down is no loss, and its gain applies to every part alike.
    losses_a = {name: max(loss_a, 0.0) for name, loss_a in life.losses_a.items()}
    sums: defaultdict[str, float] = defaultdict(float)
    for name, current_a in (*life.parts_a.items(), *losses_a.items()):
        sums[titles.get(name, name[:1].upper() + name[1:])] += current_a
    total_a = sum(sums.values())
    parts = sorted(((title, a / total_a) for title, a in sums.items()), key=lambda part: -part[1])
    parts = [part for part in parts if part[1] >= _LEAST_PART]
    if len(parts) > _MOST_PARTS + 1:
        return [*parts[:_MOST_PARTS], ("Other", sum(share for _, share in parts[_MOST_PARTS:]))]
    return parts


def _changes(answer: Answer) -> Table[Option]:
    def gain(option: Option) -> str:
        others = (name for name in option.improves(answer.best) if name != "life_days")
        texts = (f"{_TITLES[n].lower()} {_WRITERS[n](option.value(n) or 0)}" for n in others)
        return ", ".join((percent(answer.gain(option), signed=True), *texts))

    columns: list[Column[Option]] = [
        Column("Change", lambda option: option.title, align="left"),
        Column("How", lambda option: option.how, align="left"),
        Column("Battery life", lambda option: _days(option.days)),
        Column("Gain", gain),
    ]
    rows = [*answer.changes[:_MOST_CHANGES], *filter(None, [answer.together])]
    notes = []
    if not answer.is_explored:
        notes.append("To find more changes, run this setup in a plan that has [targets].")
    return Table(columns, rows, notes)


def _quantum(answer: Answer) -> str:
    if answer.quantum is None:
        return ""

    def added(metric: str) -> float:
        classical, safe = (result.headline(metric) or 0.0 for result in answer.quantum or ())
        return safe - classical

    life, setup = answer.best.life, answer.quantum[1].run.info.setup
    mean_a = (life.mean_current_a or 0.0) + added("charge_c") / life.period_s
    change = (life.supply.life_s(mean_a) or 0.0) / (life.life_s or 1.0) - 1
    data, heap = (METRICS[name].format(added(name)) for name in ("wire_bytes", "heap_peak_bytes"))
    text = (
        f"A hybrid ML-KEM key exchange adds {data} to each full handshake and {heap} of heap, "
        f"and changes the battery life by {percent(change, signed=True)}. Both runs used wolfSSL"
    )
    if setup.options.get("server") != answer.best.result.run.info.setup.options.get("server"):
        return f"{text} and the built-in server, as your server's profile has no ML-KEM."
    return f"{text}."


def _measurement(answer: Answer) -> str:
    has_sleep_current = answer.product.question().sleep_a is not None
    if (found := remedies.best_measurement(answer.best.life, has_sleep_current)) is None:
        return ""
    narrows = (
        f"The life's range narrows from a factor of {found.before:.1f} to about {found.after:.1f}."
    )
    return f"{_MEASUREMENTS[found.kind]} {narrows}"


def _basis(life: Life) -> Iterator[str]:
    yield f"Battery: {life.supply.title}, {life.supply.capacity_c / 3.6:,.0f} mAh."
    yield from life.warnings
    if estimate := life.device.result.estimate:
        yield estimate.note
