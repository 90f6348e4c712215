"""The answer in words: what the one page, the terminal and the window show. All is plain text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from cipherwatt.analysis.battery.life import Life, peak_warning
from cipherwatt.analysis.battery.rest import sleeper_among
from cipherwatt.analysis.fit import footprint
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.product import remedies
from cipherwatt.analysis.product.answer import LONGER_PERIOD, Answer, Option
from cipherwatt.analysis.product.checks import Check, Verdict
from cipherwatt.analysis.product.figure_words import TITLES, written
from cipherwatt.analysis.product.next_steps import next_steps
from cipherwatt.analysis.product.setup_words import setup_sentence
from cipherwatt.analysis.table import Cell, Column, Table, Tone
from cipherwatt.model.units import span_text

_TONES: dict[Verdict | None, Tone] = {
    "pass": "good", "marginal": "warning", "fail": "danger", None: "text",
}  # fmt: skip
_GAINS = {
    "heap_bytes": "heap {}", "flash_bytes": "flash {}", "security_bits": "{}",
    "latency_s": "latency {}", "monthly_bytes": "data {}",
}  # fmt: skip
_AS_A_FACTOR = 10
_QUANTUM = "Post-quantum TLS"
_MOST_WORDS = 370
"""With its title and headings, the page then has under 400."""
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
    "and enter it as the battery's Sleep current (sleep_ua).",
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

    def texts(self) -> Iterator[str]:
        """Yield all that it says."""
        yield from (self.headline, *self.remedies, self.setup, self.basis)
        yield self.SIMULATED if self.is_simulated else ""
        yield from (f"{title} {percent(share)}" for title, share in self.parts)
        tables = (*self.targets.texts(), *self.changes.texts(), self.changes.notes)
        for row in (*tables, *self.closing):
            yield from row


def summary_of(answer: Answer) -> Summary:
    """Put an answer into words."""
    best = answer.best
    closing = {_QUANTUM: _quantum(answer), "Measure this next": _measurement(answer)}
    summary = Summary(
        answer.verdict,
        _headline(answer),
        best.result.run.info.origin == "simulated",
        _targets(best),
        list(next_steps(answer)),
        setup_sentence(best.life, answer.rivals),
        _parts(best.life),
        _changes(answer, answer.changes[:_MOST_CHANGES]),
        [(title, text) for title, text in closing.items() if text],
        " ".join([*_flash_scope(best), *_basis(best.life)]),
    )
    return _shortened(summary, answer)


def _shortened(summary: Summary, answer: Answer) -> Summary:
    """Leave out the least useful changes until it fits a page, and then post-quantum TLS."""

    def fits() -> bool:
        return sum(len(text.split()) for text in summary.texts()) <= _MOST_WORDS

    # Everybody knows that a longer period helps, and the advice names the one that is needed.
    changes = [own for own in answer.changes[:_MOST_CHANGES] if own.key != LONGER_PERIOD]
    while changes and not fits():
        summary = replace(summary, changes=_changes(answer, changes))
        changes = changes[:-1]
    if fits():
        return summary
    return replace(summary, closing=[own for own in summary.closing if own[0] != _QUANTUM])


def _range(check: Check) -> str:
    if check.figure is None or check.figure[1] == check.figure[2]:
        return ""
    return span_text(*(written(check.name, end) for end in check.figure[1:]))


def _headline(answer: Answer) -> str:
    checks = answer.best.checks
    life = f"The battery lasts about {written('life_days', answer.best.days)}"
    life += f" ({span})" if (span := _range(checks["life_days"])) else ""
    has_radio = answer.best.result.run.info.setup.options.get("link") != "wire"
    life += "." if has_radio else ", but this setup uses no radio."
    names = listed([TITLES[n].lower() for n in checks if checks[n].verdict == answer.verdict])
    openings = {
        "pass": "Meets every target. ",
        "marginal": f"May miss the target for {names}. ",
        "fail": f"Misses the target for {names}. ",
        None: "",
    }
    stopped = "The sweep is unfinished. " if answer.product.is_unfinished else ""
    return stopped + openings[answer.verdict] + life


def _targets(best: Option) -> Table[Check]:
    def target(check: Check) -> str:
        return written(check.name, check.target) if check.target else ""

    def figure(check: Check) -> str:
        return written(check.name, check.figure[0]) if check.figure else "unknown"

    def verdict(check: Check) -> Cell:
        return Cell((check.verdict or "").capitalize(), tone=_TONES[check.verdict])

    columns: list[Column[Check]] = [
        Column("", lambda check: TITLES[check.name], align="left"),
        Column("Target", target),
        Column("Estimate" if best.result.estimate else "Result", figure),
        Column("Range", _range),
        Column("Verdict", verdict, align="left"),
    ]
    checks = best.checks.values()
    rows = [own for own in checks if own.target] or [own for own in checks if own.figure]
    return Table([own for own in columns if any(own.cell(row).text for row in rows)], rows)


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


def _changes(answer: Answer, changes: Sequence[Option]) -> Table[Option]:
    def gain(option: Option) -> str:
        share = round(answer.gain(option), 3) or 0.0  # Never "−0 %".
        life = f"×{share + 1:,.0f}" if share + 1 >= _AS_A_FACTOR else percent(share, signed=True)
        others = (name for name in option.improves(answer.best) if name != "life_days")
        texts = (_GAINS[name].format(written(name, option.value(name) or 0)) for name in others)
        return ", ".join((life, *texts))

    columns: list[Column[Option]] = [
        Column("Change", lambda option: option.title, align="left"),
        Column("How", lambda option: option.how, align="left"),
        Column("Battery life", lambda option: written("life_days", option.days)),
        Column("Gain", gain),
    ]
    rows = [*changes, *filter(None, [answer.together])]
    if (option := answer.needs_heap) and (figure := option.checks["heap_bytes"].figure):
        life, heap = written("life_days", option.days), written("heap_bytes", figure[2])
        return Table(columns, rows, [f"{option.title}: {life}, but it may need {heap} of heap."])
    if answer.tried or answer.product.is_unfinished:
        return Table(columns, rows)
    if answer.explored:
        note = "Changes were run on another setup. Put these values in the plan, and run it again."
    else:
        note = "To find more changes, run this setup in a plan that has [targets]."
    return Table(columns, rows, [note])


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
    # Beside a setup in deep sleep, the figure would be taken as that one's.
    is_of_another = bool(answer.best.life.rest.keeps and sleeper_among(answer.rivals))
    found = remedies.best_measurement(answer.best.life, has_sleep_current or is_of_another)
    if found is None:
        return ""
    narrows = (
        f"The life's range narrows from a factor of {found.before:.1f} to about {found.after:.1f}."
    )
    return f"{_MEASUREMENTS[found.kind]} {narrows}"


def _flash_scope(best: Option) -> Iterator[str]:
    check, own = best.checks["flash_bytes"], footprint(best.result)
    if check.figure and own and own.library_flash_bytes:
        yield (
            f"Of the flash, the library takes {written(check.name, own.library_flash_bytes)}. The "
            "rest is our test firmware and any root certificates, with no OS or network stack."
        )


def _basis(life: Life) -> Iterator[str]:
    yield f"Battery: {life.supply.title}, {life.supply.capacity_c / 3.6:,.0f} mAh."
    # The peak current is among the targets.
    yield from (text for text in life.warnings if text != peak_warning(life.device, life.supply))
    if estimate := life.device.result.estimate:
        yield estimate.note
