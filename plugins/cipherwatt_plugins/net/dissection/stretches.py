"""Finds each message's stretch of a transaction, from the phases that the board reports.

Phases and messages are both in the board's order, but nothing says which belong together. Of all
the ways to deal the phases out in order, the one is taken in which they fit their messages best.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from cipherwatt.plugin import Phase
from cipherwatt_plugins.net.dissection.contents import Row
from cipherwatt_plugins.net.dissection.dissector import DATA, REPEATED, SEALED_HANDSHAKE
from cipherwatt_plugins.net.path import FIRST_TIMEOUT_S

_PREPARATION = ("boot", "load keys", "join", "address", "sntp", "dns", "connect")
_SIGNED = ("ServerKeyExchange", "CertificateVerify")
_HELLOS = ("ClientHello", "ServerHello", "HelloRetryRequest")
_SHARED = ("transfer", "session", "finished", "hello")
"""One such phase may both read a message and make the answer."""
_GENERAL = ("hello", "finished")
"""These also hold the small steps between the others."""
_TURN = ["sent", "received"]
_ANY_WAY = {
    "hello": (*_HELLOS, "HelloVerifyRequest", "ServerHelloDone", "EncryptedExtensions"),
    "certificate": ("Certificate",),
    "finished": ("CertificateVerify", "Finished", "NewSessionTicket"),
    "ticket": ("NewSessionTicket",),
    "session": ("CONNECT", "CONNACK", "SUBSCRIBE", "SUBACK", DATA),
    "close": ("DISCONNECT", "Alert", "Alert: close_notify"),
}
_WRONG_WAY, _WHOLE_TIME, _ONE_PHASE, _WELL_FORMED = -5.0, 100.0, 0.1, 0.3
"""Scores. Long phases decide first, so that each computation lands on its own message."""


def stretches(rows: Sequence[Row], phases: Sequence[Phase]) -> list[tuple[float, float]]:
    """Return the start and end for each row. One that has no phase of its own takes no time."""
    if not rows or not phases:
        return [(0.0, 0.0)] * len(rows)
    summed = summed_phases(phases)
    own = _connected(phases[: len(phases) - len(summed)], rows[0])
    owners = _deal(rows, own)
    lengths = [0.0] * (len(rows) + 1)
    for index, (phase, owner) in enumerate(zip(own, owners, strict=True)):
        # After a wait, the board first reads the message that it has waited for.
        follows_wait = index > 0 and own[index - 1].name == "wait"
        is_shared = follows_wait and phase.name in _SHARED and owner < len(rows)
        first = owners[index - 1] if is_shared else owner
        _share(lengths, rows, range(first, owner + 1), phase.end_s - phase.start_s)
    rest_s = sum(phase.end_s - phase.start_s for phase in summed if phase.name != "close")
    _share(lengths, rows, range(min(owners[-1], len(rows) - 1), len(rows)), rest_s)
    edges = list(accumulate(lengths, initial=own[0].start_s))
    return list(pairwise(edges[:-1]))


def without_retries(phases: Sequence[Phase]) -> list[Phase]:
    """Join a wait that DTLS's timer ended, the retransmission and the next wait into one wait."""
    joined: list[Phase] = []
    lapsed: int | None = None
    for phase in phases:
        if phase.name == "wait" and lapsed is not None:
            joined[lapsed:] = [replace(joined[lapsed], end_s=phase.end_s)]
        else:
            joined.append(phase)
        if phase.name == "wait":
            timeouts = (phase.end_s - phase.start_s) / FIRST_TIMEOUT_S
            has_lapsed = any(math.isclose(timeouts, 2**n, rel_tol=0.01) for n in range(7))
            lapsed = len(joined) - 1 if has_lapsed else None
        elif phase.name not in (*_GENERAL, "send"):
            lapsed = None
    return joined


def summed_phases(phases: Sequence[Phase]) -> Sequence[Phase]:
    """Return the totals with which the firmware ends a full list of 64, 128 or more phases."""
    is_full = len(phases) > 64 and phases[-1].waiting  # A wait is otherwise never the last.
    return phases[1 << (len(phases) - 1).bit_length() - 1 :] if is_full else ()


def _share(lengths: list[float], rows: Sequence[Row], owners: range, length_s: float) -> None:
    sizes = [rows[owner].size for owner in owners] if len(owners) > 1 else [1]
    for owner, size in zip(owners, sizes, strict=True):
        lengths[owner] += length_s * size / sum(sizes)


def _connected(phases: Sequence[Phase], first: Row) -> Sequence[Phase]:
    """Leave out what precedes the connection. On the serial link, a client opens it in a wait."""
    names = [phase.name for phase in phases]
    before = names[: names.index("send")] if "send" in names else names
    opening = (*_PREPARATION, "wait") if first.direction == "sent" else _PREPARATION
    last = max((index for index, name in enumerate(before) if name in opening), default=-1)
    return phases[last + 1 :] or phases[-1:]


def _deal(rows: Sequence[Row], phases: Sequence[Phase]) -> list[int]:
    """Return each phase's row, by dynamic programming. `len(rows)` stands for after the last."""
    names = [phase.name for phase in phases]
    for index in range(1, len(names) - 1):
        if names[index - 1 : index + 2] == ["certificate", "verification", "certificate"]:
            names[index] = "certificate"
    context = {*names, *(row.name for row in rows)}
    fits = {
        name: [*(_fits(name, row, context) for row in rows), name == "close"] for name in set(names)
    }
    ways = [*(row.direction for row in rows), ""]
    # The wait that ends in a retransmission belongs to it.
    is_awaited = [row.direction == "received" or row.name.endswith(REPEATED) for row in rows]
    waits = [*(_ONE_PHASE if awaited else _WRONG_WAY for awaited in is_awaited), 0.0]
    busy_s = sum(phase.end_s - phase.start_s for phase in phases if not phase.waiting) or 1.0
    # A vendor's mbedTLS has no phase for the signature in CertificateVerify.
    is_apart = bool({"signature", "verification"} & context)
    signed = [row.name == "CertificateVerify" and not is_apart for row in rows] + [False]
    scores, origins = [_ONE_PHASE] * len(rows) + [0.0], list[list[int]]()
    previous = exchange = ""
    for name, phase in zip(names, phases, strict=True):
        weight = _WHOLE_TIME * (phase.end_s - phase.start_s) / busy_s
        best, best_at, came_from = float("-inf"), 0, []
        for at, way in enumerate(ways):
            staying, arriving = scores[at], best + (_ONE_PHASE if way and origins else 0.0)
            came_from.append(at if staying >= arriving else best_at)
            leaving = staying + (_WELL_FORMED if (previous, way) == ("send", "sent") else 0.0)
            if leaving > best:
                best, best_at = leaving, at
            scores[at] = max(staying, arriving)
            if name == "send":
                scores[at] += 0.0 if way == "sent" else _WRONG_WAY
            elif name == "wait":
                is_answer = exchange == "send" and at > 0 and ways[at - 1 : at + 1] == _TURN
                scores[at] += _WELL_FORMED if is_answer else 0.0
                scores[at] += waits[at]
            elif fits[name][at]:
                scores[at] += _ONE_PHASE + (weight if name not in _GENERAL or signed[at] else 0.0)
        origins.append(came_from)
        previous, exchange = name, name if phase.waiting else exchange
    owners = [scores.index(max(scores))]
    for came_from in reversed(origins[1:]):
        owners.append(came_from[owners[-1]])
    return owners[::-1]


def _fits(phase: str, row: Row, context: set[str]) -> bool:
    """Whether a phase computes for a message. `context` names all phases and messages."""
    name, is_sent = row.name, row.direction == "sent"
    is_signed = name in _SIGNED or name == SEALED_HANDSHAKE
    if phase in ("signature", "verification"):
        return is_signed and is_sent == (phase == "signature")
    if phase == "key exchange":
        if "ClientKeyExchange" not in context and "ServerKeyExchange" not in context:
            return name in _HELLOS
        # A vendor's mbedTLS has no phase for the signature, which it checks in this one.
        is_checked = "Certificate" in context and "verification" not in context
        return name == "ClientKeyExchange" or (is_signed and (is_sent or is_checked))
    if phase == "handshake":  # The Linux agent has one phase for each flight.
        return name in (*_SIGNED, "ClientKeyExchange", "ClientHello") and is_sent
    if phase in ("encrypt", "decrypt"):
        return name == "PUBLISH" and is_sent == (phase == "encrypt")
    if phase == "transfer":
        is_data = row.protocol in ("HTTP", "MQTT") or name == DATA
        return is_data and (name == DATA or name not in _ANY_WAY["session"] + _ANY_WAY["close"])
    if name == SEALED_HANDSHAKE:
        return phase in ("certificate", "finished")
    return name in _ANY_WAY.get(phase, ())
