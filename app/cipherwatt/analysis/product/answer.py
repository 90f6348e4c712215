"""Does a product meet its targets, with which setup, and which changes would help most?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from cipherwatt.analysis.battery.day import mark, role
from cipherwatt.analysis.battery.life import Life, life_of, lives
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.product.checks import (
    AT_LEAST,
    Check,
    Verdict,
    checks_of,
    rank,
    worst,
)
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.results import RunResult
from cipherwatt.model.errors import InputError
from cipherwatt.model.folders import resource_toml
from cipherwatt.model.run import CHANGE, EVENT, OF, QUANTUM
from cipherwatt.model.settings import Value
from cipherwatt.model.units import duration

JOINED_BY = "+"
"""Between the keys of changes that one run has together."""
CLASSICAL, POST_QUANTUM = "classical", "post-quantum"
LONGER_PERIOD = "longer-period"
_LEAST_GAIN = 0.02
_TIE = 0.005
_LONGER = 2
_OF_A_KEPT_CONNECTION = ("keep_alive", "resumption", "ping_s", "ticket_lifetime_s")


@cache
def known_changes() -> dict[str, dict[str, Any]]:
    """Return the changes that are worth a try, by key. The file explains their entries."""
    return resource_toml("changes.toml")


@dataclass(frozen=True)
class Option:
    """A setup of the plan, or the best of them with a change, against the targets."""

    life: Life
    checks: dict[str, Check]
    key: str = ""
    title: str = ""
    how: str = ""

    @property
    def result(self) -> RunResult:
        """The run that shows it."""
        return self.life.device.result

    @property
    def days(self) -> float:
        """How long its battery lasts."""
        return self.value("life_days") or 0.0

    @property
    def bits(self) -> float:
        """Its security level; 0 if that is unknown."""
        return self.value("security_bits") or 0

    @property
    def least_bits(self) -> float:
        """The security level that a change of it must keep."""
        return min(self.checks["security_bits"].target or self.bits, self.bits)

    def value(self, name: str) -> float | None:
        """Return its figure for one of the targets."""
        return figure[0] if (figure := self.checks[name].figure) else None

    def improves(self, other: "Option") -> list[str]:
        """Name what it does better: battery life, and the targets that the other does not pass."""
        names = ["life_days"] if self.days > other.days * (1 + _LEAST_GAIN) else []
        for name in ("heap_bytes", "flash_bytes", "latency_s", "monthly_bytes"):
            own, before = self.value(name), other.value(name)
            if rank(other.checks[name].verdict) and own and before:
                names += [name] if own < before * (1 - _LEAST_GAIN) else []
        if rank(other.checks["security_bits"].verdict) and self.bits > other.bits:
            names.append("security_bits")
        return names


@dataclass(frozen=True)
class Answer:
    """`changes` are the helpful ones, the most helpful first. Each is tried alone on `best`."""

    product: Product
    best: Option
    rivals: tuple[RunResult, ...]
    """The setups among which it was chosen, itself included."""
    changes: tuple[Option, ...]
    together: Option | None
    quantum: tuple[RunResult, RunResult] | None
    """A classical and a post-quantum run that differ only in their key exchange."""
    tried: frozenset[str]
    """The keys of the changes that were run on this setup."""
    explored: tuple[RunResult, ...]
    """The setups on which changes were run."""
    needs_heap: Option | None = None
    """A change that would last longer than any other, and that only the heap target rules out."""

    @property
    def verdict(self) -> Verdict | None:
        """That of the target that fares worst; None without targets."""
        return worst(self.best.checks.values())

    def gain(self, option: Option) -> float:
        """Return the share by which a change lengthens the battery's life."""
        return option.days / self.best.days - 1


def answer_for(results: Sequence[RunResult], product: Product, sweep_id: str = "") -> Answer | None:
    """Answer from the runs of one sweep, or from all. None if no run has a battery life."""
    results = [result for result in results if mark(result).startswith(sweep_id)]
    connecting = {_connection(own): own for own in results if not _holds(own) and own.ok}
    options = []
    for life in lives(results, product.question(), with_follow_ups=True):
        if life.life_s:
            life = _with_handshake(life, connecting)
            options.append(Option(life, checks_of(life, product)))
    if not (planned := [own for own in options if not role(own.result, OF)]):
        return None
    owners = {role(result, OF) for result in results if role(result, CHANGE)}
    explored = [own for own in planned if mark(own.result) in owners]
    best = min(planned, key=_preference)
    # Another period can make two setups equal. Then the one whose changes are known is better.
    best = next((own for own in explored if _is_as_good(own, best)), best)
    tried = [result for result in results if mark(best.result) == role(result, OF) != ""]
    changed = [_named(own) for own in options if own.result in tried and role(own.result, CHANGE)]
    helpful = [own for own in (*changed, *_longer(best, product)) if _helps(own, best)]
    helpful.sort(key=lambda own: (_shortfall(own), -own.days))
    quantum = {role(own, QUANTUM): own for own in tried if own.ok and not role(own, EVENT)}
    has_both = CLASSICAL in quantum and POST_QUANTUM in quantum
    return Answer(
        product,
        best,
        tuple(own.result for own in planned),
        tuple(_best_of_each_group([own for own in helpful if JOINED_BY not in own.key])),
        next((own for own in helpful if JOINED_BY in own.key), None),
        (quantum[CLASSICAL], quantum[POST_QUANTUM]) if has_both else None,
        frozenset(role(own, CHANGE) for own in tried if role(own, CHANGE)),
        tuple(own.result for own in explored),
        _needing_heap(changed, helpful, best),
    )


def _needing_heap(
    changed: Sequence[Option], helpful: Sequence[Option], best: Option
) -> Option | None:
    def helps_otherwise(option: Option) -> bool:
        checks = {**option.checks, "heap_bytes": best.checks["heap_bytes"]}
        return _helps(replace(option, checks=checks), best)

    most_days = max(own.days for own in (best, *helpful) if own.key != LONGER_PERIOD)
    found = [own for own in changed if own.days > most_days and own.value("heap_bytes")]
    return max(filter(helps_otherwise, found), key=lambda own: own.days, default=None)


def why_unanswered(results: Sequence[RunResult], product: Product) -> InputError:
    """Return the reason why `answer_for` has no answer."""
    first = next(iter(lives(results, product.question())), None)
    errors = (result.run.info.error for result in results if result.run.info.error)
    why = " ".join(first.warnings) if first else next(errors, "Finish a run that has a meter.")
    if first and first.device.is_known:
        why = "The transaction and the events take longer than the period. Choose a longer one."
    return InputError("No run has a battery life, so there is no answer.", why, code="no-result")


def _is_as_good(option: Option, best: Option) -> bool:
    fares_alike = _preference(option)[:-1] == _preference(best)[:-1]
    return fares_alike and option.days >= best.days * (1 - _TIE)


def _holds(result: RunResult) -> bool:
    return bool(result.purpose and result.purpose.holds)


def _connection(result: RunResult) -> frozenset[tuple[str, Value]]:
    values = result.run.info.setup.values()
    return frozenset(item for item in values.items() if item[0] not in _OF_A_KEPT_CONNECTION)


def _with_handshake(life: Life, connecting: Mapping[Any, RunResult]) -> Life:
    """A kept connection's run never shows its handshake, so its twin that connects stands in."""
    if life.device.renewing or not _holds(life.device.result):
        return life
    twin = connecting.get(_connection(life.device.result))
    return replace(life, device=replace(life.device, renewing=twin))


def _shortfall(option: Option) -> int:
    return sum(rank(check.verdict) for check in option.checks.values())


def _preference(option: Option) -> tuple[object, ...]:
    """Security comes first: if no setup has enough, the most secure is the best."""
    missing_bits = max(option.checks["security_bits"].target - option.bits, 0)
    is_unfit, verdict = not option.life.device.is_fit, worst(option.checks.values())
    return missing_bits, is_unfit, rank(verdict), _shortfall(option), -option.days


def _named(option: Option) -> Option:
    key = role(option.result, CHANGE)
    how = known_changes().get(key, {}).get("how", "")
    if JOINED_BY in key:
        how = listed(change_names(key))
        how = how[:1].upper() + how[1:]
    return Option(option.life, option.checks, key, change_title(key), how)


def change_names(key: str) -> list[str]:
    """Return a few words for each of the changes that a run has."""
    return [known_changes().get(part, {}).get("short", part) for part in key.split(JOINED_BY)]


def change_title(key: str) -> str:
    """Return the title of a change, or of several together."""
    if JOINED_BY in key:
        return "Firmware changes together"
    return str(known_changes().get(key, {}).get("title", key))


def _longer(best: Option, product: Product) -> Iterator[Option]:
    """A period needs no run, since the transaction stays the same."""
    if best.life.device.cycle.charges_c:
        life = life_of(best.life.device, _LONGER * best.life.period_s, best.life.supply)
        title = f"Report every {duration(life.period_s)}"
        yield Option(life, checks_of(life, product), LONGER_PERIOD, title)


def _helps(option: Option, best: Option) -> bool:
    """It must keep the security, and leave no target worse off unless that still passes."""
    is_secure = option.bits >= best.least_bits and option.life.device.is_fit
    if option.result is not best.result and not is_secure:
        return False
    is_worse = any(_is_worse(own, best.checks.get(name)) for name, own in option.checks.items())
    return not is_worse and bool(option.improves(best))


def _is_worse(check: Check, before: Check | None) -> bool:
    if check.name == "flash_bytes" and check.figure and check.is_met_by(check.figure[0]):
        return False  # Most changes add a little code, and the range is far wider than that.
    if before is None or rank(check.verdict) > rank(before.verdict):
        return True
    if not (rank(check.verdict) and check.figure and before.figure):
        return False
    # The figure before, with some slack, is taken as the target.
    slack = -_LEAST_GAIN if check.name in AT_LEAST else _LEAST_GAIN
    return not replace(check, target=before.figure[0] * (1 + slack)).is_met_by(check.figure[0])


def _best_of_each_group(options: Sequence[Option]) -> list[Option]:
    groups: dict[str, Option] = {}
    for option in options:
        groups.setdefault(known_changes().get(option.key, {}).get("group", option.key), option)
    return list(groups.values())


def as_json(answer: Answer) -> dict[str, Any]:
    """Return the report's `answer`."""

    def figures(option: Option) -> dict[str, Any]:
        days = option.checks["life_days"].figure
        return {
            "verdict": worst(option.checks.values()),
            "run": option.result.run.id,
            "days": option.days,
            "days_range": list(days[1:]) if days else None,
        }

    def change(option: Option) -> dict[str, Any]:
        about = {"key": option.key, "title": option.title, "how": option.how}
        return about | figures(option) | {"gain": answer.gain(option)}

    targets = {
        name: {
            "target": check.target or None,
            "value": check.figure[0] if check.figure else None,
            "range": list(check.figure[1:]) if check.figure else None,
            "verdict": check.verdict,
        }
        for name, check in answer.best.checks.items()
    }
    return figures(answer.best) | {
        "finished": not answer.product.is_unfinished,
        "origin": answer.best.result.run.info.origin,
        "targets": targets,
        "changes": list(map(change, answer.changes)),
        "together": change(answer.together) if answer.together else None,
    }
