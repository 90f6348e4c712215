"""The common interface of the TLS libraries: bytes in and out, and no sockets."""

from typing import Protocol

from cipherwatt.plugin import TransactionError


def tls_error(reason: str) -> TransactionError:
    """Return the error for a reason that OpenSSL gives. The fix depends on the workload."""
    return TransactionError(f"TLS failed: {reason or 'unexpected end of data'}.", code="tls-failed")


def logged_secrets(key_log: str) -> dict[str, bytes]:
    """Read lines in the format of SSLKEYLOGFILE."""
    lines = (line.split() for line in key_log.splitlines() if not line.startswith("#"))
    return {label: bytes.fromhex(secret) for label, _, secret in lines}


class Engine(Protocol):
    """One connection. Each call raises `TransactionError` when the library gives up."""

    is_early: bool
    """A server has read early data, and may answer it before the handshake has ended."""
    secrets: dict[str, bytes]
    """The connection's secrets so far, by their labels in a key log."""

    def feed(self, data: bytes) -> None:
        """Hand over what came from the peer."""

    def drain(self) -> bytes:
        """Take what is to go to the peer."""

    def handshake(self) -> bool:
        """Go as far as the bytes so far allow, and say whether the handshake is complete."""

    def read(self) -> bytes | None:
        """Return plain text; None if more must come first; empty once the peer has closed."""

    def write(self, data: bytes) -> None:
        """Encrypt all of `data`."""

    def shutdown(self) -> None:
        """Send close_notify, and keep the session if it is to be resumed."""

    def settled(self) -> tuple[str, str, str, bool]:
        """Return version, suite, group (empty if not known) and whether it was resumed."""

    def peer_chain(self) -> tuple[bytes, ...]:
        """Return the peer's certificate in DER, if it showed one, then those known of its chain."""
