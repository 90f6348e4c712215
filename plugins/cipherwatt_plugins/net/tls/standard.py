"""TLS 1.2 through the standard `ssl` module, for the curves that pyOpenSSL's build leaves out."""

import secrets
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cipherwatt.plugin import TransactionError
from cipherwatt_plugins.net import pki
from cipherwatt_plugins.net.identity import Identity
from cipherwatt_plugins.net.tls.config import TlsConfig, openssl_name
from cipherwatt_plugins.net.tls.engine import logged_secrets, tls_error


class StandardSsl:
    """An `ssl` context made from a `TlsConfig` that has certificates and one curve."""

    def __init__(self, config: TlsConfig) -> None:
        assert config.suite is not None
        self.config = config
        self.session: ssl.SSLSession | None = None
        role = ssl.PROTOCOL_TLS_SERVER if config.server else ssl.PROTOCOL_TLS_CLIENT
        self.context = context = ssl.SSLContext(role)
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(f"{config.suite.name}:@SECLEVEL={config.security_level}")
        context.set_ecdh_curve(openssl_name(config.groups[0]))
        if not config.resumption:
            context.options |= ssl.OP_NO_TICKET
        if config.identity:
            self._load_identity(config.identity)
        if config.trusted:
            context.load_verify_locations(cadata=b"".join(config.trusted))
            context.verify_mode = ssl.CERT_REQUIRED

    def _load_identity(self, identity: Identity) -> None:
        # The module reads keys from files alone, so the key touches the disk encrypted.
        password = secrets.token_hex().encode()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "identity.pem"
            path.write_bytes(pki.key_pem(identity.key, password) + pki.pem(identity.chain))
            self.context.load_cert_chain(path, password=password)

    def engine(self) -> "_Connection":
        return _Connection(self)


def _failure(error: ssl.SSLError) -> TransactionError:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = f"The certificate was refused: {error.verify_message}."
        return TransactionError(cause, code="certificate-refused")
    return tls_error((error.reason or "").lower().replace("_", " "))


class _Connection:
    is_early = False

    def __init__(self, library: StandardSsl) -> None:
        self._library = library
        self.secrets: dict[str, bytes] = {}
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        server = library.config.server
        self._tls = library.context.wrap_bio(
            self._incoming,
            self._outgoing,
            server_side=server,
            server_hostname=None if server else library.config.server_name,
            session=library.session,
        )

    def feed(self, data: bytes) -> None:
        self._incoming.write(data)

    def drain(self) -> bytes:
        return self._outgoing.read()

    @contextmanager
    def _logging_keys(self) -> Iterator[None]:
        """The module gives secrets only to a file. It is used only with our throwaway keys."""
        context: Any = self._library.context
        with tempfile.TemporaryDirectory() as folder:
            context.keylog_filename = path = Path(folder) / "keys.txt"
            try:
                yield
            finally:
                context.keylog_filename = None
                self.secrets.update(logged_secrets(path.read_text()))

    def handshake(self) -> bool:
        try:
            with self._logging_keys():
                self._tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        except ssl.SSLError as error:
            raise _failure(error) from error
        return True

    def read(self) -> bytes | None:
        try:
            return self._tls.read(65536)
        except ssl.SSLWantReadError:
            return None
        except ssl.SSLZeroReturnError:
            return b""
        except ssl.SSLError as error:
            raise _failure(error) from error

    def write(self, data: bytes) -> None:
        try:
            self._tls.write(data)
        except ssl.SSLError as error:
            raise _failure(error) from error

    def shutdown(self) -> None:
        if self._library.config.resumption and not self._library.config.server:
            self._library.session = self._tls.session
        with suppress(ssl.SSLError):
            self._tls.unwrap()

    def settled(self) -> tuple[str, str, str, bool]:
        cipher = self._tls.cipher()
        suite = cipher[0] if cipher else ""
        return self._tls.version() or "", suite, "", bool(self._tls.session_reused)

    def peer_chain(self) -> tuple[bytes, ...]:
        own = self._tls.getpeercert(binary_form=True)
        return (own,) if own else ()
