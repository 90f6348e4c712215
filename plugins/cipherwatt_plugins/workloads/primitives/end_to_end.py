"""A message encrypted end to end, through a broker that cannot read it."""

import math
import os
from dataclasses import replace

from cipherwatt.plugin import (
    Board,
    Capabilities,
    Choice,
    Job,
    Purpose,
    Security,
    Setting,
    Setup,
    Trait,
    TransactionError,
    Transactions,
    Values,
    Workload,
)
from cipherwatt_plugins.crypto.suites import GROUPS, RSA_KEYS, Key
from cipherwatt_plugins.firmware.declaration import Given
from cipherwatt_plugins.firmware.services import Envelopes
from cipherwatt_plugins.firmware.settings import WORKLOAD, offered_options
from cipherwatt_plugins.firmware.transactor import Transactor
from cipherwatt_plugins.net.broker import Message
from cipherwatt_plugins.workloads.choices import unsupported
from cipherwatt_plugins.workloads.mqtt.workload import brokering, client_settings
from cipherwatt_plugins.workloads.primitives.workload import MESSAGE, offered_keys

_MODP = Key("modp2048", "MODP-2048", 112, "The 2048-bit prime group of RFC 3526.")
_SCHEMES = {
    "ecies": ("ECIES", "A fresh elliptic-curve key agreement, then AES-GCM.", GROUPS),
    "rsa-oaep": ("RSA-OAEP", "One RSA block, with AES-GCM for a longer message.", RSA_KEYS),
    "elgamal": (
        "ElGamal (for comparison only)",
        "The textbook scheme does not detect tampering, so do not deploy it.",
        {_MODP.name: _MODP},
    ),
}
_SCHEME = Setting(
    "scheme", "Scheme", "ecies", "How the message is encrypted.",
    traits=(Trait.IN_NAME, Trait.SUBJECT),
)  # fmt: skip
_CORRUPTED = TransactionError("The message did not arrive as it was sent.", code="wrong-result")


class EndToEndWorkload(Workload):
    """The MQTT connection is plain. It stays open unless the sleep ends it."""

    title = "End-to-end payload"
    description = "The board encrypts or decrypts one MQTT message with a public-key scheme."
    needs = (Envelopes,)

    def settings(self, capabilities: Capabilities, chosen: Values) -> tuple[Setting, ...]:
        supported = capabilities.get("schemes", ())
        choices = tuple(
            Choice(name, label, text, "" if name in supported else unsupported(name, capabilities))
            for name, (label, text, _) in _SCHEMES.items()
        )
        keys = _SCHEMES.get(str(chosen.get("scheme")), _SCHEMES["ecies"])[2]
        return (
            replace(_SCHEME, choices=choices),
            offered_keys(keys, capabilities),
            *offered_options(WORKLOAD, "end-to-end", chosen),
            replace(MESSAGE, default=128, maximum=8192),
        )

    def security(self, setup: Setup) -> Security:
        scheme = str(setup.options["scheme"])
        rated = Security(_SCHEMES[scheme][2][str(setup.key)].bits)
        return replace(rated, deprecated=True) if scheme == "elgamal" else rated

    def purpose(self, setup: Setup) -> Purpose:
        unfit = "it does not detect tampering" if setup.options["scheme"] == "elgamal" else ""
        holds = "" if setup.options.get("sleep") == "deep" else "its connection"
        same = ("direction", "payload_bytes", "qos", "sleep")
        return Purpose(self.title, same, unfit, holds=holds)

    def transactions(self, board: Board, setup: Setup, job: Job) -> Transactions:
        from cryptography.exceptions import InvalidTag

        from cipherwatt_plugins.firmware.peers import Peer, is_throwaway
        from cipherwatt_plugins.workloads.primitives.envelopes import ElGamal, envelope

        options, sends = setup.options, setup.options["direction"] == "send"
        keys = envelope(str(options["scheme"]), str(setup.key), job)
        message = os.urandom(int(options["payload_bytes"]))
        settings = client_settings("reply") | keys.shared
        settings["scheme"] = str(options["scheme"])
        own: dict[str, Given] = {"public": keys.public, "message": message}
        settings |= own if sends else {"secret": keys.secret}
        # The host encrypts before a transaction and decrypts after it, so the board never waits.
        sealed = b"" if sends else keys.seal(message)

        def route(published: Message) -> Message | None:
            nonlocal sealed
            if sends:
                sealed = published.payload
            return None if sends else Message(str(settings["reply_topic"]).encode(), sealed)

        def arrived() -> bytes | None:
            try:
                return keys.open(sealed) if sends else transactor.report.info.get("output")
            except (ValueError, InvalidTag):
                return None

        with Transactor(board, job) as transactor:
            if options["scheme"] == "elgamal":  # Each block takes powers of its own.
                transactor.silence_s *= math.ceil(len(message) / ElGamal.ROOM)
            keep_alive = transactor.network.keeps_connections
            plain = replace(setup, key=None, options={**options, "keep_alive": keep_alive})
            peer = Peer(
                transactor, plain, board_serves=False, is_public=is_throwaway(transactor, plain)
            )
            for outcome in peer.transactions(brokering(keep_alive, route), settings):
                if outcome and not outcome.error and arrived() != message:
                    outcome = outcome.failed(_CORRUPTED)
                sealed = b"" if sends else keys.seal(message)
                yield outcome
