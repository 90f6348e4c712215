"""The runs that a product needs after its plan's own: events, changes and post-quantum TLS."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cipherwatt.analysis.battery.day import Event, mark, role
from cipherwatt.analysis.product.answer import (
    CLASSICAL,
    JOINED_BY,
    POST_QUANTUM,
    Answer,
    answer_for,
    change_title,
    known_changes,
)
from cipherwatt.analysis.product.checks import rank
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.results import RunResult
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.model.errors import InputError
from cipherwatt.model.run import CHANGE, EVENT, OF, QUANTUM
from cipherwatt.model.settings import Values, refuse_unknown
from cipherwatt.model.setup import Setup

_IN_WOLFSSL: Values = {
    "library": "wolfssl", "suite": "TLS_AES_128_GCM_SHA256", "resumption": False,
}  # fmt: skip
_CONNECTING: Values = {"keep_alive": False, "resumption": False}
_GROUPS = {CLASSICAL: "secp256r1", POST_QUANTUM: "SecP256r1MLKEM768"}
_EVENT_SHARE = 0.05
"""An event with more of the charge than this is run again with each change."""


@dataclass(frozen=True)
class FollowUp:
    """A run to add. `roles` go into its provenance."""

    setup: Setup
    name: str
    roles: Values


def event_setup(catalog: Catalog, chosen: Values, event: Event) -> Setup:
    """Return a setup as an event changes it, or raise the reason why it cannot."""
    if "board" in event.settings:
        cause = f"The event '{event.name}' sets the board, but a product has only one."
        raise InputError(cause, "Remove board from its set. To compare boards, use [settings].")
    connecting = _CONNECTING if event.is_elsewhere else {}
    form = catalog.form({**chosen, **connecting, **event.settings})
    if error := form.error:
        cause = f"The event '{event.name}' cannot run. {error.cause}"
        raise InputError(cause, error.fix, code=error.code)
    refuse_unknown(event.settings, form.values, f"The event '{event.name}' has no setting")
    return form.setup


@dataclass
class FollowUps:
    """`chosen` has what the plan states for each of its setups, by the `sweep` of its run."""

    catalog: Catalog
    product: Product
    chosen: Mapping[str, Values]

    def first(self) -> Iterator[FollowUp]:
        """Yield what the battery life of each setup needs."""
        planned = {owner: self.catalog.form(chosen).setup for owner, chosen in self.chosen.items()}
        for owner, chosen in self.chosen.items():
            yield from self._fallback(planned[owner], "", owner, planned.values())
            yield from self._events(owner, chosen)

    def changes(self, results: Sequence[RunResult]) -> Iterator[FollowUp]:
        """Yield each change that the best setup allows, and the two runs for post-quantum TLS."""
        if (answer := answer_for(results, self.product)) is None:
            return
        tried = {result.run.info.setup for result in results if not role(result, OF)}
        for key, about in known_changes().items():
            found = self._changed(answer, key) if _applies(about, answer) else None
            if found and found.setup not in tried:
                yield found
                yield from self._fallback(found.setup, found.name, mark(answer.best.result), tried)
        yield from self._quantum(answer)

    def together(self, results: Sequence[RunResult]) -> Iterator[FollowUp]:
        """Yield one run with all the helpful changes of the firmware that go with each other."""
        if (answer := answer_for(results, self.product)) is None:
            return
        keys: list[str] = []
        found = None
        firmware = [key for key, about in known_changes().items() if not about.get("alone")]
        for key in (change.key for change in answer.changes if change.key in firmware):
            if more := self._changed(answer, JOINED_BY.join([*keys, key])):
                keys, found = [*keys, key], more
        if found and len(keys) > 1:
            yield found
            recorded = [result.run.info.setup for result in results]
            yield from self._fallback(found.setup, found.name, mark(answer.best.result), recorded)

    def changed_events(self, results: Sequence[RunResult]) -> Iterator[FollowUp]:
        """Yield the events of the runs with a change, if they matter to a verdict."""
        if (answer := answer_for(results, self.product)) is None or not _events_matter(answer):
            return
        for result in results:
            if result.ok and (key := role(result, CHANGE)):
                try:
                    chosen = {**self.chosen[role(result, OF)], **_settings(key)}
                    yield from list(self._events(mark(result), chosen))
                except InputError:
                    continue  # It keeps the event of the setup that it changes.

    def _fallback(
        self, setup: Setup, change: str, owner: str, known: Collection[Setup]
    ) -> Iterator[FollowUp]:
        """A resumed or kept connection begins with a full handshake, which its run leaves out."""
        if self.catalog.workloads[str(setup.workload)].purpose(setup).holds:
            full = self.catalog.form({**setup.values(), **_CONNECTING}).setup
            if full not in known:
                name = f"{change}, full handshake" if change else "With a full handshake"
                yield FollowUp(full, name, {OF: owner})

    def _events(self, owner: str, chosen: Values) -> Iterator[FollowUp]:
        for event in self.product.events:
            if event.settings:
                setup = event_setup(self.catalog, chosen, event)
                yield FollowUp(setup, event.name, {EVENT: event.key, OF: owner})

    def _changed(self, answer: Answer, key: str) -> FollowUp | None:
        if (setup := self._with(answer, _settings(key))) is None:
            return None
        security = self.catalog.security(setup)
        if security and security.bits < answer.best.least_bits:
            return None
        return FollowUp(setup, change_title(key), {CHANGE: key, OF: mark(answer.best.result)})

    def _with(self, answer: Answer, settings: Values) -> Setup | None:
        """Return the best setup with these settings; None if it cannot have them."""
        form = self.catalog.form({**self.chosen[mark(answer.best.result)], **settings})
        if form.error or not settings.keys() <= form.values.keys():
            return None
        needs_flashing = any(
            choice.own_image and choice.value == settings.get(setting.name)
            for setting in form.settings
            for choice in setting.choices
        )
        # The user has agreed to the images of the plan, and to no other.
        return None if needs_flashing and not answer.best.result.estimate else form.setup

    def _quantum(self, answer: Answer) -> Iterator[FollowUp]:
        """Only wolfSSL has ML-KEM, so the classical run has that library too."""
        info = answer.best.result.run.info
        options = info.setup.options
        if options.get("broker") or options.get("keep_alive") or options.get("resumption"):
            return  # Few of their transactions have a full handshake of ours.
        if not info.security or not info.security.bits or info.security.quantum_safe_key_exchange:
            return
        for server in ({}, {"server": "built-in"}):
            setups = {
                kind: self._with(answer, {**_IN_WOLFSSL, **server, "group": group})
                for kind, group in _GROUPS.items()
            }
            if all(setups.values()):
                for kind, setup in setups.items():
                    assert setup is not None
                    roles = {QUANTUM: kind, OF: mark(answer.best.result)}
                    yield FollowUp(setup, f"wolfSSL, {kind}", roles)
                return


def _settings(key: str) -> Values:
    parts = (known_changes()[part]["set"] for part in key.split(JOINED_BY))
    return {name: value for part in parts for name, value in part.items()}


def _applies(about: Mapping[str, Any], answer: Answer) -> bool:
    values = answer.best.result.run.info.setup.values()
    if "for" in about and not rank(answer.best.checks[about["for"]].verdict):
        return False
    return all(values.get(name) in wanted for name, wanted in about.get("when", {}).items())


def _events_matter(answer: Answer) -> bool:
    life = answer.best.life
    run_a = sum(life.parts_a[extra.name] for extra in life.device.extras if extra.result)
    is_large = run_a > _EVENT_SHARE * (life.mean_current_a or 0.0)
    # A single event can decide these, however rare it is.
    checks = (answer.best.checks[name] for name in ("heap_bytes", "security_bits"))
    return is_large or any(rank(check.verdict) for check in checks)
