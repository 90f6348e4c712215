"""The host fetches a URL from the device."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from cipherwatt.plugin import (
    Board,
    Capabilities,
    InputError,
    Job,
    Outcome,
    Security,
    Setting,
    Setup,
    TransactionError,
    Transactions,
    Values,
    guard,
)
from cipherwatt_plugins.firmware.settings import option
from cipherwatt_plugins.net import http, network
from cipherwatt_plugins.net.keep_alive import repeat
from cipherwatt_plugins.net.stream import Stream, socket_errors
from cipherwatt_plugins.workloads.choices import file_setting
from cipherwatt_plugins.workloads.external.common import (
    TIMEOUT,
    ExternalWorkload,
    suite_and_group,
    tls_config,
)
from cipherwatt_plugins.workloads.external.timing import (
    DeviceLog,
    PhaseTimer,
    TimedStream,
    silent,
    with_fix,
)

if TYPE_CHECKING:
    from cipherwatt_plugins.net.tls.endpoint import TlsEndpoint

_REDIRECT = "The device answers {}. That answer is measured, and the page it leads to is not."
_PIN_HELP = "Instead of a CA: accept exactly this certificate, whatever its names and dates."
_NAME_HELP = "The name in the device's certificate, if it differs from the URL's."
_HANDSHAKE_FIX = (
    "The device may not support the suite or group, have a key that the suite cannot use (RSA "
    "with an ECDSA suite, or the reverse), or require a client certificate. Check each of these."
)
_FIXES_BY_CODE = {
    "certificate-wrong-name": "Set server_name to that name, or use pin instead of ca.",
    "certificate-untrusted": "Set ca to that CA, or set pin to the device's own certificate.",
    "certificate-expired": "Renew the certificate, or use it as pin instead of ca.",
    "certificate-not-yet-valid": "Check this computer's clock, or use pin instead of ca.",
    "certificate-not-pinned": "Set pin to the device's current certificate.",
    "handshake-closed": _HANDSHAKE_FIX,
}
_FIXES_BY_REASON = {
    "certificate required": "Set certificate and private_key for the client certificate.",
    "unknown ca": "Use a client certificate from a CA that the device trusts.",
    "handshake": _HANDSHAKE_FIX,
    "wrong version number": "That port does not use TLS. Check it, or begin the url with http://.",
}


class _Client:
    """Makes one request after another, on a connection each or on one that is kept."""

    def __init__(self, setup: Setup, job: Job, url: str, endpoint: "TlsEndpoint | None") -> None:
        self._job, self._endpoint = job, endpoint
        self._timeout_s = float(setup.options["timeout_s"])
        self._keep_alive = bool(setup.options["keep_alive"])
        parts = urlsplit(url)
        self._host = parts.netloc
        path = f"{parts.path or '/'}?{parts.query}".removesuffix("?")
        self._path = quote(path, "/?&=%+,;:@", errors="surrogateescape")
        self._name, port = network.split(url, 443 if endpoint else 80)
        cause = f"'{self._name}' is unknown"
        with socket_errors(InputError, cause, "Check the url.", "unknown-host"):
            self._address = network.resolve((self._name, port), job.check)
        self._stream: Stream | None = None
        self._negotiated: Values = {}
        self._chain: tuple[bytes, ...] = ()
        self._timer = PhaseTimer(shows_handshake=not guard.any_private(setup.options.values()))

    @property
    def is_connected(self) -> bool:
        return self._stream is not None

    def request(self) -> Outcome:
        self._timer.restart()
        error, warning, is_kept = None, "", False
        try:
            stream = self._stream or self._connect()
            answer = http.fetch(stream, self._host, self._path, self._keep_alive)
            is_kept = self._keep_alive and not answer.closes
            warning = _REDIRECT.format(answer.status) if answer.status >= 300 else ""
        except TransactionError as failure:
            error = with_fix(failure, _FIXES_BY_CODE, _FIXES_BY_REASON)
        if not is_kept:
            self.close()
        outcome = self._timer.outcome(time.perf_counter(), error, self._negotiated)
        warning = f"{warning} {outcome.warning}".strip()
        return replace(outcome, warning=warning, security=None if error else self._security())

    def _security(self) -> Security | None:
        from cipherwatt_plugins.net.chain_security import connection_security, path_to_root

        if self._endpoint is None:
            return None
        config = self._endpoint.config
        path = path_to_root(self._chain, config.trusted or (config.pinned,))
        own = config.identity.chain if config.identity else ()
        return connection_security(self._negotiated, path, own)

    def close(self) -> None:
        if self._stream is not None:
            with suppress(TransactionError):
                self._stream.close()
        self._stream = None

    def _watch(self) -> None:
        self._job.check()
        if time.perf_counter() - self._timer.start_s > self._timeout_s:
            raise silent()

    def _connect(self) -> Stream:
        fix = "Check the url, and for a firewall or client isolation."
        with socket_errors(TransactionError, f"'{self._name}' cannot be reached", fix):
            dialled = network.dial(self._address, self._timeout_s, self._job.check)
        self._timer.note_trip(self._timer.end("connect"))
        self._stream = TimedStream(dialled, self._watch, self._timer)
        if self._endpoint is not None:
            self._stream = secured = self._endpoint.secure(self._stream)
            self._negotiated, self._chain = secured.negotiated, secured.peer_chain
            self._timer.end("handshake")
        return self._stream


class UrlWorkload(ExternalWorkload):
    """The host fetches a URL from the device."""

    title = "HTTPS request to a URL"
    description = "Fetch a page from a device with its own firmware, verifying it against your CA."

    def settings(self, capabilities: Capabilities, chosen: Values) -> tuple[Setting, ...]:
        return (
            Setting("url", "URL", "", "Such as https://192.168.1.50/status.", address=True),
            file_setting("ca", "CA", "The device's CA certificate, or its own.", advanced=False),
            file_setting("pin", "Pinned certificate", _PIN_HELP),
            Setting("server_name", "Name", "", _NAME_HELP, advanced=True),
            file_setting("certificate", "Client certificate", "If the device requires one."),
            file_setting("private_key", "Client key", "The file with that certificate's key."),
            *suite_and_group(),
            option("keep_alive"),
            TIMEOUT,
        )

    def transactions(self, board: Board, setup: Setup, job: Job) -> Transactions:
        url, keep_alive = str(setup.options["url"]).strip(), bool(setup.options["keep_alive"])
        if not url.lower().startswith(("https://", "http://")):
            raise InputError(
                "The device's url is missing.",
                "Write it like https://192.168.1.50/.",
                code="missing-setting",
            )
        endpoint = self._endpoint(setup, url) if url.lower().startswith("https") else None
        client, log = _Client(setup, job, url, endpoint), DeviceLog(board, setup, job)

        def transact() -> Outcome:
            outcome = log.merge(client.request())
            if keep_alive and not outcome.error and not client.is_connected:
                log.merge(client.request())  # It said that it would close. This is not measured.
            return outcome

        with closing(client):
            if keep_alive:
                if failure := log.merge(client.request()).failure:
                    raise InputError(failure.cause, failure.fix, code=failure.code)
                if not client.is_connected:
                    cause = "The device closes the connection after each answer."
                    raise InputError(cause, "Turn keep_alive off.")
            yield from repeat(transact, keep_alive)

    def _endpoint(self, setup: Setup, url: str) -> "TlsEndpoint":
        from cipherwatt_plugins.net import user_files
        from cipherwatt_plugins.net.tls.endpoint import TlsEndpoint

        options = {key: str(value) for key, value in setup.options.items()}
        ca, pin = options["ca"], options.get("pin", "")
        if bool(ca) == bool(pin):
            raise InputError(
                "The device's certificate must be verified.",
                "Set either ca to its CA, or pin to the certificate itself.",
                code="missing-setting",
            )
        config = replace(
            tls_config(setup, server=False),
            trusted=user_files.certificates(ca) if ca else (),
            pinned=user_files.certificates(pin)[0] if pin else b"",
            identity=user_files.identity(options["certificate"], options["private_key"]),
            server_name=options["server_name"] or network.split(url, 443)[0],
        )
        return TlsEndpoint(config)
