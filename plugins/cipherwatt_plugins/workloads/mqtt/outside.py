"""Lets the board talk to the user's broker: directly on Wi-Fi, or through the host."""

import math
import os
import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from cipherwatt.plugin import (
    CipherWattError,
    InputError,
    Outcome,
    Security,
    Setup,
    TransactionError,
    Transactions,
    Values,
    guard,
)
from cipherwatt_plugins.crypto.suites import GROUPS, TLS_GROUPS, Suite
from cipherwatt_plugins.firmware.declaration import Given
from cipherwatt_plugins.firmware.peers import board_settings, pinned, require_resumption
from cipherwatt_plugins.firmware.transactor import Transactor, peer_settings
from cipherwatt_plugins.firmware.wire_stream import SimulatedStream
from cipherwatt_plugins.net import chain_rules, network, pki, user_files
from cipherwatt_plugins.net.chain_security import connection_security, path_to_root
from cipherwatt_plugins.net.dissection.tap import Tap
from cipherwatt_plugins.net.keep_alive import repeat
from cipherwatt_plugins.net.stream import SocketStream, Stream, relay, socket_errors
from cipherwatt_plugins.net.tls import records
from cipherwatt_plugins.net.tls.config import TlsConfig
from cipherwatt_plugins.workloads.mqtt import diagnosis
from cipherwatt_plugins.workloads.mqtt.login import NO_PSK, plain_text_refusal

_MOST_CA_BYTES = 65536
_DIAL_S = 10.0
_SILENCE_S = 60.0
_ANSWER_S = 8.0
_FIRST_FLIGHT_BYTES = 32768
_DROPPED = (
    "Check topic and client_id: a broker silently drops what its access rules do not allow. If "
    "this client may only publish, turn echo off."
)
_CLOSED = "Check topic and client_id: some brokers disconnect when their access rules refuse those."


class _BrokerStream(SocketStream):
    """Keeps the start of what the broker sends, which names the group, and times its answers."""

    first_flight = b""
    sent_s = 0.0

    def took_s(self) -> float:
        """Return how long after our last data the broker's latest came."""
        return max(self.heard_s - self.sent_s, 0.0)

    def send(self, data: bytes) -> None:
        super().send(data)
        self.sent_s = time.perf_counter()

    def poll(self, wait_s: float) -> bytes | None:
        data = super().poll(wait_s)
        if data and len(self.first_flight) < _FIRST_FLIGHT_BYTES:
            self.first_flight += data
        return data


class OutsideBroker:
    """The board does all of TLS and MQTT itself. The host only carries bytes."""

    def __init__(self, transactor: Transactor, setup: Setup) -> None:
        self._transactor, self._setup = transactor, setup
        self._config = pinned(setup)
        if self._config is None and (refusal := plain_text_refusal(setup.options)):
            raise InputError(refusal.cause, refusal.fix)
        usual_port = 8883 if self._config else 1883
        self._name, port = network.split(str(setup.options["broker"]), usual_port)
        cause = f"The broker '{self._name}' is unknown"
        with socket_errors(InputError, cause, "Check its name.", "unknown-host"):
            self._address = network.resolve((self._name, port), transactor.job.check)
        self._ends: tuple[Stream, _BrokerStream] | None = None
        self._diagnoses: dict[str, tuple[str, str]] = {}
        self._roots: tuple[bytes, ...] = ()
        """All of broker_ca. The board may get fewer."""
        # Only data that passes through the host can be delayed by it.
        self._is_direct = bool(transactor.network.address) and transactor.network.path.is_ideal

    def transactions(self, client: dict[str, Given]) -> Transactions:
        """Load the board, and yield as `Workload.transactions` does."""
        transactor, options = self._transactor, self._setup.options
        user = str(options["broker_user"])
        password = os.environ.get("CIPHERWATT_BROKER_PASSWORD", "")
        guard.hide(password)
        login: dict[str, Given] = {"username": user, "password": password if user else ""}
        self._config = self._with_files()
        if self._config:
            self._roots = self._config.trusted
            if options.get("certificate_bundle", "none") != "none":
                self._config = replace(self._config, trusted=self._sound_roots(self._config))
        settings = board_settings(self._setup, self._config) | client | login
        transactor.silence_s = _SILENCE_S
        place = peer_settings(self._address) if self._is_direct else transactor.listen()
        transactor.load(settings | place)
        try:
            if options["keep_alive"] or options.get("resumption"):
                try:
                    transactor.rehearse(self._talk)
                except InputError as error:
                    raise self._diagnosed(error) from error
            yield from repeat(self._transact, bool(options["keep_alive"]))
        finally:
            self._hang_up()

    def _transact(self) -> Outcome:
        outcome = require_resumption(self._transactor.transact(self._talk), self._setup)
        if outcome.failure:
            return outcome.failed(self._diagnosed(outcome.failure))
        return replace(outcome, security=self._security(outcome.negotiated))

    def _security(self, negotiated: Values) -> Security | None:
        if (config := self._config) is None:
            return None
        # On Wi-Fi the host does not see which of the offered groups the broker has chosen.
        weakest = min(config.groups, key=lambda name: TLS_GROUPS[name].bits, default="")
        settled = {"suite": str(self._setup.suite), "group": weakest, **negotiated}
        own = config.identity.chain if config.identity else ()
        return connection_security(settled, self._verified_path, own)

    @cached_property
    def _verified_path(self) -> list[bytes]:
        """The board does not report the chain that it has verified, so ask the broker for it."""
        assert self._config is not None
        return path_to_root(self._shown_chain(self._config.suite), self._config.trusted)

    def _shown_chain(self, suite: Suite | None = None) -> list[bytes]:
        alpn = str(self._setup.options.get("alpn", "")).strip()
        try:
            return diagnosis.chain_of(self._dial(limit_s=_ANSWER_S), self._name, alpn, suite)
        except TransactionError:
            return []

    def _diagnosed(self, error: CipherWattError) -> CipherWattError:
        """Add what the board's phases and the broker's certificate show of the cause."""
        report, config = self._transactor.report, self._config
        code, was_connected = report.error_code, "transfer" in report.text("phases")
        cause = fix = ""
        if code == "timeout" and was_connected:
            fix = _DROPPED
        elif config and code == "closed" and was_connected:
            fix = _CLOSED
        elif config and code in ("tls", "certificate", "closed"):
            if code not in self._diagnoses:
                whole, chain = replace(config, trusted=self._roots), self._shown_chain()
                self._diagnoses[code] = diagnosis.explain(chain, whole, code == "certificate")
            cause, fix = self._diagnoses[code]
        cause, fix = f"{error.cause} {cause}".strip(), f"{error.fix} {fix}".strip()
        return type(error)(cause, fix, code=error.code)

    def _with_files(self) -> TlsConfig | None:
        config, files = self._config, {key: str(path) for key, path in self._setup.options.items()}
        if config is None:
            return None
        if self._setup.key is None:
            raise InputError(NO_PSK.cause, NO_PSK.fix)
        if not files["broker_ca"]:
            raise InputError(
                "The broker's certificate must be verified.",
                "Set broker_ca.",
                code="missing-setting",
            )
        identity = user_files.identity(files["broker_certificate"], files["broker_key"])
        groups = config.groups
        kind = pki.key_name(identity.chain[0]) if identity else ""
        if kind in GROUPS and kind not in groups and config.suite and not config.suite.tls13:
            # A TLS 1.2 server takes only a certificate on a curve that the client has offered.
            if len(groups) > 1:
                raise InputError(
                    f"The board can offer two curves, and its certificate needs {kind}.",
                    f"Set group to {kind} or {groups[1]}.",
                )
            groups = (*groups, kind)
        trusted = user_files.certificates(files["broker_ca"])
        if sum(map(len, trusted)) > _MOST_CA_BYTES:
            raise InputError(
                f"broker_ca holds {len(trusted)} certificates, and a board takes 64 KiB of them at "
                "most.",
                "Use only the one that signed the broker's.",
                code="limit-exceeded",
            )
        client = replace(config, server=False, server_name=self._name)
        return replace(client, trusted=trusted, identity=identity, groups=groups)

    def _sound_roots(self, config: TlsConfig) -> tuple[bytes, ...]:
        """Return those that mbedTLS takes without a bundle, since a real login depends on them."""
        restricted = list(filter(chain_rules.is_restricted, config.trusted))
        shown = (self._shown_chain(config.suite) or self._shown_chain()) if restricted else []
        sound, flaws = [], []
        for root in config.trusted:
            path = path_to_root(shown, [root])
            if flaw := chain_rules.flaw(root, path[:-1], config.deprecated):
                flaws.append(flaw)
            elif path or root not in restricted:
                sound.append(root)
        if sound:
            return tuple(sound)
        if flaws:
            cause, fix = f"broker_ca cannot be trusted. {flaws[0]}", diagnosis.RENEW
        elif shown:
            cause, fix = diagnosis.explain(shown, config, board_refused=True)
        else:
            cause = "The broker shows this computer no certificate to check against broker_ca."
            fix = "Check its address, or set certificate_bundle=none, so that the board checks it."
        raise InputError(cause, fix, code="invalid-chain")

    def _talk(self) -> Values:
        config, link = self._config, self._transactor.link
        offered = {"group": config.groups[0]} if config and len(config.groups) == 1 else {}
        if self._ends is None:
            is_private = guard.any_private(self._setup.options.values())
            self._transactor.tap = tap = Tap(shows_handshake=not is_private)
            tap.secrets = {} if config else None  # Only the board and the broker know them.
        if self._is_direct:
            return offered
        wire, broker = self._ends = self._ends or self._connect()
        try:
            relay(wire, broker, lambda: self._is_over(broker))
            if not link.reply.done:
                wire.close()
        except TransactionError:
            self._hang_up()
            raise
        if link.reply.error or not self._setup.options["keep_alive"]:
            self._hang_up()
        group = records.key_exchange_group(broker.first_flight, False, False) if config else ""
        return {"group": group} if group else offered

    def _is_over(self, broker: _BrokerStream) -> bool:
        link = self._transactor.link
        quiet_s = min(time.perf_counter() - broker.heard_s, time.monotonic() - link.heard_s)
        if link.reply.asking and not link.reply.done and quiet_s > _ANSWER_S:
            raise TransactionError(
                f"The broker has not answered for {_ANSWER_S:.0f} s.", _DROPPED, code="peer-silent"
            )
        return link.reply.done

    def _connect(self) -> tuple[Stream, _BrokerStream]:
        board = self._transactor.connection()
        start_s = time.perf_counter()
        broker = self._dial()
        if isinstance(board, SimulatedStream):
            dialling_s = [time.perf_counter() - start_s]
            # TCP's own handshake has really crossed the network too, and delays the first answer.
            board.peer_took_s = lambda: broker.took_s() + (dialling_s.pop() if dialling_s else 0.0)
        return board, broker

    def _dial(self, limit_s: float = math.inf) -> _BrokerStream:
        end_s = time.monotonic() + limit_s

        def watch() -> None:
            self._transactor.job.check()
            if time.monotonic() > end_s:
                raise TransactionError(
                    "The broker does not answer.", "Check its address.", code="peer-silent"
                )

        cause = f"The broker '{self._name}' cannot be reached"
        with socket_errors(TransactionError, cause, "Check its address."):
            return _BrokerStream(network.dial(self._address, _DIAL_S, watch), watch)

    def _hang_up(self) -> None:
        ends, self._ends = self._ends, None
        if ends is not None:
            ends[1].close()
            if self._transactor.network.address:
                with suppress(TransactionError):
                    ends[0].close()
