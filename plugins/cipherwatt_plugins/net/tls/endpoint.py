"""The host's end of TLS connections, over any `Stream`."""

from contextlib import suppress

from cipherwatt.plugin import TransactionError, Value
from cipherwatt_plugins.crypto.suites import GROUPS, NO_GROUP
from cipherwatt_plugins.net import pki
from cipherwatt_plugins.net.stream import POLL_S, Stream
from cipherwatt_plugins.net.tls import host, records
from cipherwatt_plugins.net.tls.config import TlsConfig
from cipherwatt_plugins.net.tls.emulated import EmulatedWolfSsl
from cipherwatt_plugins.net.tls.engine import Engine
from cipherwatt_plugins.net.tls.pyopenssl import DATAGRAM_BYTES, PyOpenSsl, has_dtls
from cipherwatt_plugins.net.tls.standard import StandardSsl

_RECORD_BYTES = 16384
"""As real servers fill them. The library sends less if the client has asked for that."""


def _library(config: TlsConfig) -> PyOpenSsl | StandardSsl | EmulatedWolfSsl:
    missing = [group for group in config.groups if not host.pyopenssl_has(group)]
    if missing and missing[0] in GROUPS:
        return StandardSsl(config)
    if missing or config.raw_key or (config.datagram and not has_dtls(config.suite)):
        return EmulatedWolfSsl(config)
    return PyOpenSsl(config)


class TlsEndpoint:
    """Makes connections with one configuration, through whichever library can."""

    def __init__(self, config: TlsConfig) -> None:
        self.config = config
        self._library = _library(config)

    def secure(self, stream: Stream) -> "TlsStream":
        """Do the handshake. Verify the peer, and that it used the pinned suite and group."""
        secured = TlsStream(stream, self._library.engine(), self.config)
        secured.handshake()
        if isinstance(self._library, EmulatedWolfSsl):
            secured.negotiated["host_library"] = "wolfSSL"
        return secured


class TlsStream(Stream):
    """Plain text in and out of a TLS connection."""

    def __init__(self, stream: Stream, engine: Engine, config: TlsConfig) -> None:
        self._stream = stream
        self._engine = engine
        self._config = config
        if stream.tap is not None:
            stream.tap.secrets = engine.secrets
        self._repeats = records.Repeats()
        self.negotiated: dict[str, Value] = {}
        self.peer_chain: tuple[bytes, ...] = ()

    def handshake(self) -> None:
        """Run the handshake and fill in `negotiated`."""
        from_server = b""
        while True:
            try:
                done = self._engine.handshake()
            except TransactionError:
                with suppress(TransactionError):
                    self._flush()
                raise
            sent = self._flush()
            if self._config.server:
                from_server += sent
            if done:
                break
            if not (data := self._stream.receive()):
                cause = "The peer closed the connection during the handshake."
                raise TransactionError(cause, code="handshake-closed")
            self._repeats.hear(data)
            self._engine.feed(data)
            if not self._config.server:
                from_server += data
        self._settle(from_server)

    def _settle(self, from_server: bytes) -> None:
        config = self._config
        version, suite, group, resumed = self._engine.settled()
        on_wire = records.key_exchange_group(from_server, config.datagram, "PSK" in suite)
        group = on_wire or (NO_GROUP if config.tls13 else group)
        by_psk = config.tls13 and bool(config.psk)  # which libraries count as resuming
        self.negotiated = {"version": version, "suite": suite, "resumed": resumed and not by_psk}
        if group:
            self.negotiated["group"] = group
        self.peer_chain = self._engine.peer_chain()
        if self.peer_chain:
            self.negotiated["peer_key"] = pki.key_name(self.peer_chain[0])
        if by_psk or config.raw_key:  # This end has nothing else to show, and trusts nothing else.
            self.negotiated["authentication"] = "psk" if by_psk else "raw-key"
        if config.raw_key and config.trusted:
            self.negotiated["peer_key"] = config.client_key if config.server else config.key
        if config.early_data:
            self.negotiated["early_data"] = self._engine.is_early
        pinned = NO_GROUP if config.psk_only else next(iter(config.groups), group)
        if group and group != pinned:
            raise TransactionError(f"The handshake used {group}, not {pinned}.", code="wrong-group")

    def _flush(self) -> bytes:
        data = self._engine.drain()
        if self._config.datagram:
            data = self._repeats.sift(data)
            for datagram in records.datagrams(data, DATAGRAM_BYTES):
                self._stream.send(datagram)
        elif data:
            self._stream.send(data)
        return data

    def send(self, data: bytes) -> None:
        for start in range(0, len(data), _RECORD_BYTES):
            self._engine.write(data[start : start + _RECORD_BYTES])
        self._flush()

    def poll(self, wait_s: float) -> bytes | None:
        while (text := self._engine.read()) is None:
            self._flush()
            if not (data := self._stream.poll(wait_s)):
                return data
            self._engine.feed(data)
        return text

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        with suppress(TransactionError):
            while self._engine.is_early and self.poll(POLL_S) != b"":
                pass  # The client has yet to finish its handshake.
        self._engine.shutdown()
        with suppress(TransactionError):
            self._flush()
        self._stream.close()
