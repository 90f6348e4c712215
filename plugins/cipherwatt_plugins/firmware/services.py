"""The services of a board with our firmware."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from cipherwatt.plugin import (
    InputError,
    Inputs,
    Job,
    Primitives,
    Service,
    Setup,
    TlsPeer,
    TransactionError,
    Transactions,
)
from cipherwatt_plugins.firmware.transactor import Transactor

_REPORT = "Send us a problem report."
_MOST_OPERATIONS = 10_000_000
_WRONG = TransactionError(
    "The board's result does not match that of the host's library.", _REPORT, code="wrong-result"
)


class Envelopes(Service):
    """The firmware's `end-to-end` workload."""

    title = "end-to-end encryption in its firmware"


class FirmwareTlsPeer(TlsPeer):
    """The host is the other end, over the serial link or Wi-Fi."""

    def transactions(
        self,
        role: str,
        setup: Setup,
        converse: Callable[[Any], None],
        job: Job,
        extra: Inputs | None = None,
    ) -> Transactions:
        from cipherwatt_plugins.firmware.peers import Peer, is_throwaway

        with Transactor(self.board, job) as transactor:
            in_role, is_public = replace(setup, workload=role), is_throwaway(transactor, setup)
            peer = Peer(transactor, in_role, role == "https", role == "dtls", is_public)
            yield from peer.transactions(converse, dict(extra or {}))


class FirmwarePrimitives(Primitives):
    """The board loops the operation itself, so that the link is not measured."""

    def transactions(
        self,
        name: str,
        inputs: Inputs,
        check: Callable[[bytes], bool],
        job: Job,
        *,
        loop_s: float = 0.05,
        forgeries: Sequence[Inputs] = (),
    ) -> Transactions:
        settings = {"workload": "primitive", "primitive": name, **inputs}
        with Transactor(self.board, job) as transactor:
            for forgery in forgeries:
                if _accepts(transactor, {**settings, **forgery}):
                    raise InputError(
                        f"The board's {name} accepted a forged {' and '.join(forgery)}, so its "
                        "figures would be meaningless.",
                        _REPORT,
                        code="wrong-result",
                    )
            transactor.load(settings)
            if name == "rsa-keygen":  # A search for primes has no bound, and no need to loop.
                transactor.silence_s, operations = math.inf, 1
            else:
                operations = _calibrate(transactor, loop_s)
            yield None
            while True:
                outcome = transactor.transact()
                if not outcome.error and not check(transactor.report.info.get("output", b"")):
                    outcome = outcome.failed(_WRONG)
                yield replace(outcome, counters=replace(outcome.counters, operations=operations))


def _accepts(transactor: Transactor, settings: Inputs) -> bool:
    """A board may refuse when it gets ready, since a Linux one tries the operation then."""
    try:
        transactor.load(settings)
    except InputError:
        return False
    return not transactor.transact(quiet=True).error


def _calibrate(transactor: Transactor, least_s: float) -> int:
    """Find how often the operation must be looped, and tell the board."""
    operations = 1
    # The first time fills the flash cache and a key's tables, so only a long one says enough.
    if (transactor.rehearse().duration_s or 0.0) >= 25 * least_s:
        return operations
    while operations < _MOST_OPERATIONS:
        took_s = max(transactor.rehearse().duration_s or 0.0, 1e-6)
        if took_s >= least_s:
            break
        operations = min(math.ceil(1.05 * operations * least_s / took_s), _MOST_OPERATIONS)
        transactor.link.set({"operations": operations}, transactor.job)
        if took_s > least_s / 20:  # Long enough to scale from.
            break
    return operations
