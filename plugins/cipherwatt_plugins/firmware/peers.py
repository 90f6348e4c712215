"""The two ends of a setup's connection: the board's settings, and the host as its peer."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cipherwatt.plugin import (
    InputError,
    Outcome,
    Setup,
    TransactionError,
    Transactions,
    Values,
    guard,
)
from cipherwatt_plugins.crypto.suites import KEYS, PLAIN, SUITES, TLS_GROUPS, client_key
from cipherwatt_plugins.firmware.declaration import Encoding, Given
from cipherwatt_plugins.firmware.sdk.own import psk_bytes
from cipherwatt_plugins.firmware.settings import SETTINGS, WORKLOAD, chosen_values
from cipherwatt_plugins.firmware.transactor import Transactor
from cipherwatt_plugins.net import pki
from cipherwatt_plugins.net.dissection.tap import Tap
from cipherwatt_plugins.net.identity import Identity
from cipherwatt_plugins.net.keep_alive import repeat
from cipherwatt_plugins.net.servers.catalogue import server_of, setup_security
from cipherwatt_plugins.net.servers.imitation import imitation
from cipherwatt_plugins.net.stream import Stream
from cipherwatt_plugins.net.tls.config import TlsConfig
from cipherwatt_plugins.net.tls.endpoint import TlsEndpoint

_OUR_WORKLOADS = ("https", "https-client", "dtls", "mqtt", "end-to-end")
"""Those known to send only what we make up. A plugin's may send anything."""
_NO_TEXT = (Encoding.FLAG, Encoding.NUMBER, Encoding.ENUMERATION)

NOT_RESUMED = TransactionError(
    "The session was not resumed, so this transaction was a full handshake.",
    "Check that the peer issues and accepts session tickets, or turn resumption off.",
    code="not-resumed",
)


def require_resumption(outcome: Outcome, setup: Setup) -> Outcome:
    """Fail a transaction that should have resumed its session, if the board says it did not."""
    should_resume = setup.options.get("resumption") and not setup.options.get("keep_alive")
    if should_resume and not outcome.error and not outcome.negotiated.get("resumed"):
        return outcome.failed(NOT_RESUMED)
    return outcome


def pinned(setup: Setup, datagram: bool = False) -> TlsConfig | None:
    """Return a server's configuration, as yet without credentials; None for plain text."""
    if setup.suite in (None, PLAIN):
        return None
    if setup.suite not in SUITES:
        raise InputError(
            f"There is no suite '{setup.suite}'.", f"Choose from: {', '.join(SUITES)}."
        )
    wanted, key = SUITES[setup.suite].authentication, KEYS.get(str(setup.key))
    given = "psk" if setup.key is None else "rsa" if key and key.rsa_bits else "ecdsa"
    if wanted not in (given, "certificate"):
        kind = "no key" if wanted == "psk" else f"a key for {wanted.upper()}"
        raise InputError(
            f"{setup.suite} takes {kind}, not {setup.key}.", "Change the key or suite."
        )
    # A TLS 1.2 client must also offer the curves of both certificates.
    keys = [setup.key, client_key(setup.values())]
    curves = [setup.options.get("group"), *([] if SUITES[setup.suite].tls13 else keys)]
    return TlsConfig(
        server=True,
        suite=SUITES[setup.suite],
        groups=tuple(dict.fromkeys(str(name) for name in curves if name in TLS_GROUPS)),
        resumption=bool(setup.options.get("resumption")),
        datagram=datagram,
        deprecated=setup_security(setup).deprecated,
        key=setup.key or "",
        client_key=client_key(setup.values()),
        raw_key=setup.options.get("authentication") == "raw-key",
        early_data=bool(setup.options.get("early_data")),
    )


def configs(
    transactor: Transactor, setup: Setup, board_serves: bool, datagram: bool = False
) -> tuple[TlsConfig, TlsConfig] | None:
    """Return the board's configuration and the host's; None for plain text."""
    if (server := pinned(setup, datagram)) is None:
        return None
    if setup.key is None:
        psk = secrets.token_bytes(psk_bytes(setup.options))
        server = replace(server, psk=psk, psk_identity="cipherwatt")
    client = replace(server, server=False, server_name=pki.SERVER_NAME)
    if setup.key is not None:
        identity, root = _authentication(transactor, setup, server, board_serves, of_server=True)
        server, client = replace(server, identity=identity), replace(client, trusted=(root,))
    if server.client_key:
        identity, root = _authentication(transactor, setup, server, board_serves, of_server=False)
        server, client = replace(server, trusted=(root,)), replace(client, identity=identity)
    return (server, client) if board_serves else (client, server)


def _authentication(
    transactor: Transactor, setup: Setup, config: TlsConfig, board_serves: bool, *, of_server: bool
) -> tuple[Identity, bytes]:
    """Return what one side shows, and what the other side trusts."""
    if of_server and (real := server_of(setup.values())):
        return imitation(real, transactor.job)
    length = int(setup.options.get("chain_length", 1))
    if transactor.element_key and of_server == board_serves:
        made = pki.credentials_for_element(transactor.element_key, length, "", board_serves)
    else:
        kind = config.key if of_server else config.client_key
        made = pki.credentials(kind, transactor.job, length)
    identity = made.server if of_server else made.client
    if config.raw_key:
        return pki.raw(identity), pki.raw(identity).chain[0]
    return identity, made.root


def board_settings(setup: Setup, config: TlsConfig | None) -> dict[str, Given]:
    """Return a setup as the firmware takes it."""
    settings = {"workload": str(setup.workload), **chosen_values(WORKLOAD, setup.options)}
    return settings | (config.firmware_settings() if config else {})


def is_throwaway(transactor: Transactor, setup: Setup) -> bool:
    """Whether a connection between the board and `Peer` holds no key or text of the user's."""
    given = (name for name, value in chosen_values(WORKLOAD, setup.options).items() if value)
    has_own_key = bool(transactor.element_key) and not transactor.network.simulated
    declared = (SETTINGS[name] for name in given)
    has_no_text = all(
        own.encoding in _NO_TEXT or (own.option and own.option.choices) for own in declared
    )
    return setup.workload in _OUR_WORKLOADS and has_no_text and not has_own_key


class Peer:
    """The host's end. `converse` does one transaction's talking on a secured connection."""

    def __init__(
        self,
        transactor: Transactor,
        setup: Setup,
        board_serves: bool,
        datagram: bool = False,
        is_public: bool = False,
    ) -> None:
        """With `is_public`, which `is_throwaway` decides, captures keep their keys."""
        self._is_public = is_public
        self._shows_handshake = not datagram and not guard.any_private(setup.options.values())
        self._transactor, self._setup = transactor, setup
        self._board_serves, self._datagram = board_serves, datagram
        both = configs(transactor, setup, board_serves, datagram)
        self._board_config: TlsConfig | None
        self._board_config, host_config = both or (None, None)
        self._endpoint = TlsEndpoint(host_config) if host_config else None
        self._keep_alive = bool(setup.options.get("keep_alive"))
        self._stream: Stream | None = None
        self._negotiated: Values = {}
        real = server_of(setup.values())
        # With the shape, a run is understood after its profile or its file has changed.
        self._imitated: Values = {"server_chain": real.shape} if real else {}

    def transactions(
        self, converse: Callable[[Stream], None], extra: dict[str, Given]
    ) -> Transactions:
        """Load the board, and yield as `Workload.transactions` does."""
        place = {} if self._board_serves else self._transactor.listen(self._datagram)
        self._transactor.load(board_settings(self._setup, self._board_config) | place | extra)
        try:
            talk = partial(self._talk, converse)
            if self._keep_alive or self._setup.options.get("resumption"):
                self._transactor.rehearse(talk)
            yield from repeat(
                lambda: require_resumption(self._transactor.transact(talk), self._setup),
                self._keep_alive,
            )
        finally:
            self._drop()

    def _talk(self, converse: Callable[[Stream], None]) -> Values:
        try:
            stream = self._stream or self._connect()
            converse(stream)
        except TransactionError:
            self._drop(tell_board=True)
            raise
        if self._keep_alive:
            stream.flush()
        else:
            self._stream = None
            stream.close()
        return self._negotiated

    def _connect(self) -> Stream:
        self._transactor.tap = Tap(self._datagram, self._is_public, self._shows_handshake)
        self._stream = self._transactor.connection()
        if self._endpoint is not None:
            self._stream = secured = self._endpoint.secure(self._stream)
            self._negotiated = {**secured.negotiated, **self._imitated}
        return self._stream

    def _drop(self, tell_board: bool = False) -> None:
        stream, self._stream = self._stream, None
        if stream is not None and (tell_board or self._transactor.network.address):
            with suppress(TransactionError):
                stream.close()
