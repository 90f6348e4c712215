"""TLS and DTLS through pyOpenSSL, with certificates or a PSK, on all but the rare curves."""

import ipaddress
from contextlib import suppress
from typing import Any

from cryptography import x509
from cryptography.hazmat.bindings.openssl.binding import Binding
from OpenSSL import SSL, crypto

from cipherwatt.plugin import InputError, TransactionError
from cipherwatt_plugins.crypto.suites import ML_DSA, TLS_GROUPS, Suite
from cipherwatt_plugins.net import pki
from cipherwatt_plugins.net.identity import Identity
from cipherwatt_plugins.net.tls.config import TlsConfig, openssl_name
from cipherwatt_plugins.net.tls.engine import logged_secrets, tls_error

# pyOpenSSL has no call for group lists, PSK or name checks; the bindings beneath it do.
_lib: Any = Binding().lib
_ffi: Any = Binding().ffi

DATAGRAM_BYTES = 1000
_TLS_VERSIONS = SSL.TLS1_2_VERSION, SSL.TLS1_3_VERSION
_DTLS_1_2, _DTLS_1_3 = 0xFEFD, 0xFEFC
_OP_ALLOW_NO_DHE_KEX = 1 << 10
_EARLY_BYTES = 4096
_EARLY_ERROR, _EARLY_FINISH = 0, 2
_NOT_YET_VALID, _EXPIRED, _UNTRUSTED, _MISNAMED = 9, 10, (2, 18, 19, 20, 21), (62, 64)
"""Among OpenSSL's X509_V_ERR codes."""
_ANY_SUITE = b"HIGH:!aNULL:!PSK:!SRP"
_CLASSICAL = "ECDSA+SHA256:ECDSA+SHA384:ECDSA+SHA512:ed25519:RSA-PSS+SHA256"
_OUR_NAMES = {openssl_name(group): group for group in TLS_GROUPS}


def set_groups(context: SSL.Context, groups: tuple[str, ...]) -> bool:
    """Offer these groups, and say whether this build of OpenSSL has them all."""
    names = ":".join(map(openssl_name, groups)).encode()
    accepted = _lib.SSL_CTX_set1_curves_list(context._context, names)
    _lib.ERR_clear_error()
    return bool(accepted)


def has_group(group: str) -> bool:
    """Whether this build of OpenSSL has the group."""
    return set_groups(SSL.Context(SSL.TLS_METHOD), (group,))


def has_dtls(suite: Suite | None) -> bool:
    """Whether this build of OpenSSL has a suite in DTLS. DTLS 1.3 came with 4.1, without CCM_8."""
    if suite is None or not suite.tls13:
        return True
    return int(SSL.OPENSSL_VERSION_NUMBER) >= 0x40100000 and "CCM_8" not in suite.name


def identify(context: SSL.Context, identity: Identity) -> None:
    """Load a chain and its key, or raise `SSL.Error`."""
    leaf, *rest = map(x509.load_der_x509_certificate, identity.chain)
    context.use_certificate(leaf)
    for certificate in rest:
        context.add_extra_chain_cert(certificate)
    # pyOpenSSL's own call refuses ML-DSA by its type.
    data = _ffi.new("char[]", identity.key)
    source = _ffi.gc(_lib.BIO_new_mem_buf(data, len(identity.key)), _lib.BIO_free)
    key = _ffi.gc(_lib.d2i_PrivateKey_bio(source, _ffi.NULL), _lib.EVP_PKEY_free)
    if not _lib.SSL_CTX_use_PrivateKey(context._context, key):
        _lib.ERR_clear_error()
        raise SSL.Error([("", "", "the private key does not match it")])


def is_resumed(tls: SSL.Connection) -> bool:
    """Whether the handshake resumed a session."""
    return bool(_lib.SSL_session_reused(tls._ssl))


def _reason(error: SSL.Error) -> str:
    reasons = error.args[0] if error.args and isinstance(error.args[0], list) else []
    return str(reasons[0][2]) if reasons else ""


def _last_failure() -> TransactionError:
    reason = _lib.ERR_reason_error_string(_lib.ERR_get_error())
    _lib.ERR_clear_error()
    return tls_error(_ffi.string(reason).decode() if reason else "")


def _stored_session(config: TlsConfig, version: int) -> bytes:
    """Write a PSK as OpenSSL stores a session: no binding can allow it early data."""

    def der(tag: int, content: bytes) -> bytes:
        return bytes([tag, len(content)]) + content

    def integer(value: int) -> bytes:
        return der(2, value.to_bytes(value.bit_length() // 8 + 1))

    assert config.suite is not None
    texts = config.suite.number.to_bytes(2), b"", config.psk  # The session has no id.
    early = der(0xAF, integer(_EARLY_BYTES)) if config.early_data else b""
    strings = b"".join(der(4, text) for text in texts)
    return der(0x30, integer(1) + integer(version) + strings + early)


class _Logged(SSL.Connection):
    """A connection that keeps its secrets."""

    secrets: dict[str, bytes]


def _log_key(tls: SSL.Connection, line: bytes) -> None:
    if isinstance(tls, _Logged):
        tls.secrets.update(logged_secrets(line.decode()))


class PyOpenSsl:
    """A pyOpenSSL context made from a `TlsConfig`."""

    def __init__(self, config: TlsConfig) -> None:
        self.config = config
        self.session: SSL.Session | None = None
        self.context = SSL.Context(SSL.DTLS_METHOD if config.datagram else SSL.TLS_METHOD)
        self._ctx = self.context._context
        self.context.set_keylog_callback(_log_key)
        self._pin()
        try:
            self._load_certificates()
        except SSL.Error as error:
            fix = "Use another one, with a key such as P-256 or RSA-2048."
            raise InputError(f"OpenSSL refuses the certificate: {_reason(error)}.", fix) from error
        if config.psk and config.tls13:
            self._set_tls13_psk()
        elif config.psk:
            self._set_tls12_psk()
        if config.early_data:
            _lib.SSL_CTX_set_max_early_data(self._ctx, _EARLY_BYTES)
        if config.server and config.resumption:
            self.context.set_session_id(b"cipherwatt")
        elif not config.resumption:
            self.context.set_options(SSL.OP_NO_TICKET)
            self.context.set_session_cache_mode(SSL.SESS_CACHE_OFF)

    def _pin(self) -> None:
        config, context, suite = self.config, self.context, self.config.suite
        version_12, version_13 = (_DTLS_1_2, _DTLS_1_3) if config.datagram else _TLS_VERSIONS
        self.version = version_13 if config.tls13 else version_12
        context.set_min_proto_version(self.version)
        if suite:
            context.set_max_proto_version(self.version)
        keys = dict.fromkeys(filter(None, (config.key, config.client_key)))
        if keys.keys() & ML_DSA:
            schemes = (key.replace("-", "") if key in ML_DSA else _CLASSICAL for key in keys)
            _lib.SSL_CTX_set1_sigalgs_list(self._ctx, ":".join(schemes).encode())
        names = suite.name.encode() if suite and not suite.tls13 else _ANY_SUITE
        context.set_cipher_list(names + b":@SECLEVEL=%d" % config.security_level)
        if suite and suite.tls13:
            context.set_tls13_ciphersuites(suite.name.encode())
        if config.groups and not set_groups(context, config.groups):
            cause = f"OpenSSL on this computer does not support {config.groups[0]}."
            raise TransactionError(cause, "Choose another group.", code="unsupported-setting")
        context.set_options(SSL.OP_CIPHER_SERVER_PREFERENCE | SSL.OP_NO_RENEGOTIATION)
        # Only the chain that was asked for is sent, without the root that OpenSSL would add.
        context.set_mode(8)  # SSL_MODE_NO_AUTO_CHAIN
        if config.datagram:
            context.set_options(SSL.OP_NO_QUERY_MTU)

    def _load_certificates(self) -> None:
        config, context = self.config, self.context
        if config.identity:
            identify(context, config.identity)
        store = context.get_cert_store()
        assert store is not None
        for root in config.trusted:
            store.add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, root))
        store.set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)
        if config.trusted or not config.server:
            context.set_verify(SSL.VERIFY_PEER | SSL.VERIFY_FAIL_IF_NO_PEER_CERT, self._verify)

    def _verify(
        self, tls: SSL.Connection, shown: crypto.X509, code: int, depth: int, is_valid: int
    ) -> bool:
        """Keep the certificate that is refused, so that the error can say what it is."""
        if pinned := self.config.pinned:
            is_valid = depth > 0 or crypto.dump_certificate(crypto.FILETYPE_ASN1, shown) == pinned
        if not is_valid:
            tls.set_app_data(shown)
        return bool(is_valid)

    def _set_tls13_psk(self) -> None:
        """Make the key a session, since the older callbacks serve only suites with SHA-256."""
        config, name = self.config, self.config.psk_identity.encode()
        stored = _stored_session(config, self.version)
        kept_name, kept = _ffi.new("unsigned char[]", name), _ffi.new("unsigned char[]", stored)

        def session() -> Any:
            start = _ffi.new("unsigned char **", kept)
            return _lib.d2i_SSL_SESSION(_ffi.NULL, start, len(stored))

        def as_server(_ssl: Any, identity: Any, size: int, out: Any) -> int:
            out[0] = session() if _ffi.buffer(identity, size)[:] == name else _ffi.NULL
            return 1

        def as_client(_ssl: Any, _hash: Any, identity: Any, size: Any, out: Any) -> int:
            identity[0], size[0], out[0] = kept_name, len(name), session()
            return 1

        if config.psk_only:
            self.context.set_options(_OP_ALLOW_NO_DHE_KEX)
            set_groups(self.context, ("x25519",))  # Its client offers a share all the same.
        if config.server:
            form = "int(SSL *, const unsigned char *, size_t, SSL_SESSION **)"
            self._callback = _ffi.callback(form, as_server)
            _lib.SSL_CTX_set_psk_find_session_callback(self._ctx, self._callback)
        else:
            form = "int(SSL *, const EVP_MD *, const unsigned char **, size_t *, SSL_SESSION **)"
            self._callback = _ffi.callback(form, as_client)
            _lib.SSL_CTX_set_psk_use_session_callback(self._ctx, self._callback)

    def _set_tls12_psk(self) -> None:
        key, name = self.config.psk, self.config.psk_identity.encode()

        def as_server(_ssl: Any, identity: Any, out: Any, room: int) -> int:
            if _ffi.string(identity) != name or len(key) > room:
                return 0
            _ffi.memmove(out, key, len(key))
            return len(key)

        def as_client(_ssl: Any, _hint: Any, identity: Any, most: int, out: Any, room: int) -> int:
            if len(name) >= most or len(key) > room:
                return 0
            _ffi.memmove(identity, name + b"\0", len(name) + 1)
            _ffi.memmove(out, key, len(key))
            return len(key)

        tail = "unsigned char *, unsigned int)"
        if self.config.server:
            self._callback = _ffi.callback(f"unsigned int(SSL *, const char *, {tail}", as_server)
            _lib.SSL_CTX_set_psk_server_callback(self._ctx, self._callback)
        else:
            self._callback = _ffi.callback(
                f"unsigned int(SSL *, const char *, char *, unsigned int, {tail}", as_client
            )
            _lib.SSL_CTX_set_psk_client_callback(self._ctx, self._callback)

    def engine(self) -> "_Connection":
        return _Connection(self)


class _Connection:
    def __init__(self, library: PyOpenSsl) -> None:
        self._library = library
        config = library.config
        self._tls = _Logged(library.context, None)
        self.secrets = self._tls.secrets = dict[str, bytes]()
        self._ssl = self._tls._ssl
        self._awaits_early = config.early_data and config.server
        self._early_text = b""
        self.is_early = False
        if config.datagram:
            self._tls.set_ciphertext_mtu(DATAGRAM_BYTES)
        if config.server:
            self._tls.set_accept_state()
            return
        self._tls.set_connect_state()
        self._verify_name(config.server_name)
        if library.session:
            self._tls.set_session(library.session)

    def _verify_name(self, name: str) -> None:
        checks = _lib.SSL_get0_param(self._ssl)
        try:
            packed = ipaddress.ip_address(name).packed
            accepted = _lib.X509_VERIFY_PARAM_set1_ip(checks, packed, len(packed))
        except ValueError:
            accepted = False
            with suppress(UnicodeError):
                encoded = name.encode("idna")
                self._tls.set_tlsext_host_name(encoded)
                accepted = _lib.X509_VERIFY_PARAM_set1_host(checks, encoded, len(encoded))
        if not accepted or not name:
            raise TransactionError(f"'{name}' cannot be the name of a server.", "Check the name.")

    def _failure(self, error: SSL.Error) -> TransactionError:
        if (refused := self._tls.get_app_data()) is None:
            return tls_error(_reason(error))
        config, result = self._library.config, _lib.SSL_get_verify_result(self._ssl)
        reason = _ffi.string(_lib.X509_verify_cert_error_string(result)).decode()
        kind = {_NOT_YET_VALID: "not-yet-valid", _EXPIRED: "expired"}.get(result, "refused")
        with suppress(ValueError):  # OpenSSL reads some that `cryptography` does not.
            if config.pinned:
                kind, reason = "not-pinned", "it is not the pinned one"
            elif result in _UNTRUSTED:
                kind = "untrusted"
                issuer = refused.to_cryptography().issuer.rfc4514_string()
                reason += f". Its chain goes back to '{issuer}', which is not a trusted CA"
            elif result in _MISNAMED:
                kind = "wrong-name"
                names = ", ".join(pki.names(refused.to_cryptography())[:4]) or "no name"
                reason += f". The certificate is for '{names}', not for {config.server_name}"
        cause = f"The certificate was refused: {reason}."
        return TransactionError(cause, code=f"certificate-{kind}")

    def feed(self, data: bytes) -> None:
        self._tls.bio_write(data)

    def drain(self) -> bytes:
        data = b""
        with suppress(SSL.WantReadError):
            while True:
                data += self._tls.bio_read(65536)
        return data

    def _read_early(self) -> None:
        """Take in what has come of the early data, until the client says that it has ended."""
        text, size = _ffi.new("char[]", _EARLY_BYTES), _ffi.new("size_t *")
        while self._awaits_early:
            result = _lib.SSL_read_early_data(self._ssl, text, _EARLY_BYTES, size)
            if result == _EARLY_ERROR:
                if _lib.SSL_get_error(self._ssl, 0) == _lib.SSL_ERROR_WANT_READ:
                    return
                raise _last_failure()
            self._early_text += _ffi.buffer(text, size[0])[:]
            self.is_early = self._awaits_early = result != _EARLY_FINISH

    def handshake(self) -> bool:
        self._read_early()
        if self._awaits_early:
            return self.is_early
        try:
            self._tls.do_handshake()
        except SSL.WantReadError:
            return False
        except SSL.Error as error:
            raise self._failure(error) from error
        return True

    def read(self) -> bytes | None:
        self._read_early()
        if self._early_text or self._awaits_early:
            text, self._early_text = self._early_text, b""
            return text or None
        try:
            return self._tls.recv(65536)
        except SSL.WantReadError:
            return None
        except SSL.ZeroReturnError:
            return b""
        except SSL.Error as error:
            raise self._failure(error) from error

    def write(self, data: bytes) -> None:
        if self.is_early:
            if not _lib.SSL_write_early_data(self._ssl, data, len(data), _ffi.new("size_t *")):
                raise _last_failure()
            return
        try:
            self._tls.sendall(data)
        except SSL.Error as error:
            raise self._failure(error) from error

    def shutdown(self) -> None:
        with suppress(SSL.Error):
            self._tls.shutdown()
        if self._library.config.resumption and not self._library.config.server:
            self._library.session = self._tls.get_session()

    def settled(self) -> tuple[str, str, str, bool]:
        version = self._tls.get_protocol_version_name()
        # Before TLS 1.3 OpenSSL names a group even where none was used.
        group = (self._tls.get_group_name() or "") if version == "TLSv1.3" else ""
        resumed = is_resumed(self._tls)
        return version, self._tls.get_cipher_name() or "", _OUR_NAMES.get(group, group), resumed

    def peer_chain(self) -> tuple[bytes, ...]:
        if (own := self._tls.get_peer_certificate()) is None:
            return ()
        chain = self._tls.get_verified_chain() or [own]  # A resumed session has verified none.
        return tuple(crypto.dump_certificate(crypto.FILETYPE_ASN1, link) for link in chain)
