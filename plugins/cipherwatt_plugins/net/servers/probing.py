"""Finds a real server's facts by handshakes. It sends no data, and follows no address."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.serialization import Encoding
from OpenSSL import SSL

from cipherwatt.plugin import InputError, Job, TransactionError
from cipherwatt_plugins.crypto.suites import HYBRIDS, ML_KEM, SUITES, TLS_GROUPS, TLS_KEYS
from cipherwatt_plugins.net import network
from cipherwatt_plugins.net.chain_rules import accept_old_roots
from cipherwatt_plugins.net.identity import Identity
from cipherwatt_plugins.net.servers.chains import shape_of
from cipherwatt_plugins.net.servers.profile import STOCK_GROUPS, STOCK_SUITES, Server
from cipherwatt_plugins.net.stream import POLL_S, SocketStream, socket_errors
from cipherwatt_plugins.net.tls import pyopenssl, records

TIMEOUT_S = 10.0
_TICKET_WAIT_S = 1.0
_MOST_BYTES = 1 << 18


@dataclass(frozen=True)
class _Answer:
    suite: str
    group: str
    chain: tuple[bytes, ...]
    asks_certificate: bool
    resumed: bool
    session: SSL.Session | None
    """None if the server ended the connection, as it does without a client certificate."""


@dataclass
class Probe:
    """`name` is sent as SNI, and `trusted` holds the device's roots in DER."""

    name: str
    address: network.Address
    job: Job
    alpn: str = ""
    identity: Identity | None = None
    trusted: Sequence[bytes] = ()
    connections: int = field(default=0, init=False)
    asks_certificate: bool = field(default=False, init=False)

    def server(self, tls13: bool) -> Server | None:
        """Return the facts of one version of TLS; None if the server refuses that version."""
        suites = [
            name
            for name in dict.fromkeys((*STOCK_SUITES, *SUITES))
            if SUITES[name].tls13 == tls13 and SUITES[name].authentication != "psk"
        ]
        groups = [*STOCK_GROUPS]
        if tls13:
            groups = [name for name in groups if TLS_GROUPS[name].tls13]
            groups += filter(pyopenssl.has_group, (*HYBRIDS, *ML_KEM))
        context = self._context(suites, groups)
        if (first := self._handshake(context, wants_session=True)) is None:
            return None
        self.asks_certificate |= first.asks_certificate
        chain, root = shape_of(self.name, first.chain, self.trusted, as_sent=True)
        resumption = self._resumes(context, first)
        # A server with two keys shows the other chain for the other kind of suite.
        kind = SUITES[first.suite].authentication
        suites = [name for name in suites if SUITES[name].authentication == kind]
        # A TLS 1.2 server needs the curve of its certificate among the offered ones.
        needed = [chain[0].key] if TLS_KEYS[chain[0].key].is_curve and not tls13 else []
        answers = self._walk(first, suites, groups, needed)
        found_suites = tuple(dict.fromkeys(answer.suite for answer in answers))
        found_groups = tuple(dict.fromkeys(answer.group for answer in answers))
        return Server(chain, root, found_suites, found_groups, resumption)

    def _walk(
        self, first: _Answer, suites: list[str], groups: list[str], needed: list[str]
    ) -> list[_Answer]:
        """Offer what the server has not chosen yet, so that the answers come in its order.

        Suites and groups are tried together while both give news, which saves connections.
        """
        answers = [first]
        for new_suite, new_group in ((True, True), (True, False), (False, True)):
            while True:
                other_suites = [it for it in suites if all(it != old.suite for old in answers)]
                other_groups = [it for it in groups if all(it != old.group for old in answers)]
                offered_suites = other_suites if new_suite else suites
                offered_groups = other_groups if new_group else groups
                if not offered_suites or not offered_groups:
                    break
                context = self._context(offered_suites, [*offered_groups, *needed])
                answer = self._handshake(context)
                if answer is None or answer.group not in offered_groups:
                    break
                answers.append(answer)
        return answers

    def _resumes(self, context: SSL.Context, first: _Answer) -> bool | None:
        second = self._handshake(context, first.session) if first.session else None
        if second and second.resumed:
            return True
        # Some servers finish the handshake of a client that they will then refuse.
        is_refused = second is None or (first.asks_certificate and self.identity is None)
        return None if is_refused else False

    def _context(self, suites: Sequence[str], groups: Sequence[str]) -> SSL.Context:
        context, tls13 = SSL.Context(SSL.TLS_CLIENT_METHOD), SUITES[suites[0]].tls13
        version = SSL.TLS1_3_VERSION if tls13 else SSL.TLS1_2_VERSION
        context.set_min_proto_version(version)
        context.set_max_proto_version(version)
        names = ":".join(suites).encode()
        context.set_cipher_list((b"HIGH" if tls13 else names) + b":@SECLEVEL=0")
        if tls13:
            context.set_tls13_ciphersuites(names)
        pyopenssl.set_groups(context, tuple(dict.fromkeys(groups)))
        if self.alpn:
            context.set_alpn_protos([self.alpn.encode()])
        if self.identity:
            pyopenssl.identify(context, self.identity)
        return context

    def _handshake(
        self, context: SSL.Context, session: SSL.Session | None = None, wants_session: bool = False
    ) -> _Answer | None:
        """Return None if the server refuses the offer."""
        tls, states = SSL.Connection(context), set[bytes]()
        tls.set_info_callback(lambda tls, _where, _result: states.add(tls.get_state_string()))
        if not _is_address(self.name):
            tls.set_tlsext_host_name(self.name.encode("idna"))
        tls.set_connect_state()
        if session:
            tls.set_session(session)
        with closing(_Exchange(tls, self._dial())) as exchange:
            is_open = exchange.drive(tls.do_handshake, TIMEOUT_S)
            if is_open is None:
                cause = f"{self.name} has not finished a handshake in {TIMEOUT_S:.0f} s."
                raise TransactionError(cause, "Check that the port is one for TLS.", code="timeout")
            if is_open and wants_session and tls.get_protocol_version() == SSL.TLS1_3_VERSION:
                # A ticket, or the refusal of the client, comes after the handshake.
                is_open = exchange.drive(lambda: tls.recv(1), _TICKET_WAIT_S) is not False
        accept_old_roots()
        links = tls.get_peer_cert_chain(as_cryptography=True) or []
        suite, resumed = tls.get_cipher_name() or "", pyopenssl.is_resumed(tls)
        group = records.key_exchange_group(exchange.received, False, False)
        if suite not in SUITES or not (resumed or (links and group)):
            return None
        chain = tuple(link.public_bytes(Encoding.DER) for link in links)
        asks = any(b"certificate request" in state for state in states)
        return _Answer(suite, group, chain, asks, resumed, tls.get_session() if is_open else None)

    def _dial(self) -> SocketStream:
        self.connections += 1
        self.job.progress(f"Connection {self.connections} to {self.name}", None)
        with socket_errors(TransactionError, f"{self.name} cannot be reached", "Check the port."):
            connected = network.dial(self.address, TIMEOUT_S, self.job.check)
        return SocketStream(connected, self.job.check)


def _is_address(name: str) -> bool:
    return ":" in name or name.replace(".", "").isdigit()


class _Exchange:
    """Carries one connection's bytes, within limits of time and size."""

    def __init__(self, tls: SSL.Connection, stream: SocketStream) -> None:
        self._tls, self._stream = tls, stream
        self.received = b""

    def drive(self, step: Callable[[], object], limit_s: float) -> bool | None:
        """Repeat a call until it succeeds (True), the server refuses (False), or time is up."""
        end_s = time.monotonic() + limit_s
        while time.monotonic() < end_s:
            try:
                step()
            except SSL.WantReadError:
                self._flush()
            except SSL.Error:
                return False
            else:
                self._flush()
                return True
            if (data := self._stream.poll(POLL_S)) == b"":
                return False
            if data:
                self.received += data
                self._tls.bio_write(data)
            if len(self.received) > _MOST_BYTES:
                cause = f"The server's handshake is over the limit of {_MOST_BYTES >> 10} KiB."
                raise InputError(cause, "Check the address.", code="limit-exceeded")
        return None

    def _flush(self) -> None:
        with suppress(SSL.WantReadError, TransactionError):  # The next read finds a lost peer.
            while True:
                self._stream.send(self._tls.bio_read(65536))

    def close(self) -> None:
        with suppress(SSL.Error):  # OpenSSL resumes only a session that was closed properly.
            self._tls.shutdown()
        self._flush()
        self._stream.close()
