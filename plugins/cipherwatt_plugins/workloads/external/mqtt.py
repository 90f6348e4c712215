"""The device connects to the built-in broker."""

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from cipherwatt.plugin import (
    Board,
    Capabilities,
    Choice,
    InputError,
    Job,
    Setting,
    Setup,
    Trait,
    Transactions,
    Values,
    guard,
)
from cipherwatt_plugins.crypto.suites import KEYS, PLAIN
from cipherwatt_plugins.firmware.settings import option
from cipherwatt_plugins.net import network
from cipherwatt_plugins.net.stream import reason
from cipherwatt_plugins.workloads.choices import file_setting, key_choices
from cipherwatt_plugins.workloads.external.common import (
    TIMEOUT,
    ExternalWorkload,
    suite_and_group,
    tls_config,
)
from cipherwatt_plugins.workloads.external.device_broker import DeviceBroker
from cipherwatt_plugins.workloads.external.timing import DeviceLog

if TYPE_CHECKING:
    from cipherwatt_plugins.net.tls.endpoint import TlsEndpoint

_LISTEN = Setting(
    "listen", "Listen at", "", "This computer's ADDRESS:PORT on the device's network.", address=True
)
_BROKER_KEY = Setting(
    "broker_key", "Key type", "secp256r1", "For a temporary certificate.", advanced=True
)
_KEEP_ALIVE_HELP = "The device stays connected, and each message is a transaction."
_QUIET = Setting(
    "quiet_s", "Asleep after", 1.0,
    "A transaction ends when the device has published and then sends nothing for this long.",
    minimum=0.05, maximum=3600, advanced=True, unit="s",
)  # fmt: skip
_LATE_S = 0.5
"""On a kept connection the device may have finished this long before its message arrives."""


class DeviceMqttWorkload(ExternalWorkload):
    """The device connects to the built-in broker."""

    title = "MQTT from a device"
    description = "Wait for your device to connect and publish. Each connection is a transaction."
    traits = (Trait.SELF_PACED,)

    def settings(self, capabilities: Capabilities, chosen: Values) -> tuple[Setting, ...]:
        usable = {name: key for name, key in KEYS.items() if key.tls13 and not key.deprecated}
        settings = [
            _LISTEN,
            *suite_and_group(Choice(PLAIN, "None (plain text)")),
            replace(_BROKER_KEY, choices=key_choices(usable)),
            file_setting("certificate", "Broker's certificate", "Instead of a temporary one."),
            file_setting("private_key", "Private key file", "The key file of that certificate."),
            file_setting("ca", "Device's CA", "Require a client certificate that this CA signed."),
            replace(option("keep_alive"), help=_KEEP_ALIVE_HELP),
        ]
        if str(chosen.get("keep_alive")) != "True":
            settings.append(_QUIET)
        return (*settings, TIMEOUT)

    def transactions(self, board: Board, setup: Setup, job: Job) -> Transactions:
        text, keep_alive = str(setup.options["listen"]), bool(setup.options["keep_alive"])
        if not text.strip():
            raise InputError(
                "The broker has no address to listen at.",
                "Set listen to ADDRESS:PORT.",
                code="missing-setting",
            )
        address = network.split(text, 1883 if setup.suite == PLAIN else 8883)
        try:
            place = network.resolve(address, job.check)
            listener = network.Listener(place)
        except OSError as error:
            raise InputError(
                f"Cannot listen at '{text}': {reason(error)}.",
                "Check listen.",
                code="cannot-listen",
            ) from error
        with closing(listener):
            endpoint = None if setup.suite == PLAIN else self._endpoint(setup, place[0], job)
            log = DeviceLog(board, setup, job, _LATE_S if keep_alive else 0.0)
            quiet_s = None if keep_alive else float(setup.options.get("quiet_s", _QUIET.default))
            timeout_s = float(setup.options["timeout_s"])
            is_open = not guard.any_private(setup.options.values())
            with closing(DeviceBroker(listener, endpoint, timeout_s, quiet_s, is_open)) as broker:
                if keep_alive and (failure := log.merge(broker.next(job)).failure):
                    raise InputError(failure.cause, failure.fix, code=failure.code)
                yield None
                while True:
                    yield log.merge(broker.next(job))

    def _endpoint(self, setup: Setup, address: str, job: Job) -> "TlsEndpoint":
        from cipherwatt_plugins.net import pki, user_files
        from cipherwatt_plugins.net.tls.endpoint import TlsEndpoint

        options = {key: str(value) for key, value in setup.options.items()}
        config = tls_config(setup, server=True)
        own = user_files.identity(options["certificate"], options["private_key"])
        kind = pki.key_name(own.chain[0]) if own else options["broker_key"]
        needed = "rsa" if kind.startswith("rsa") else "ecdsa"
        if config.suite and not config.tls13 and config.suite.authentication != needed:
            raise InputError(
                f"The broker's key is {kind}, which {config.suite.name} cannot use.",
                f"Choose an ECDHE-{needed.upper()} suite or TLS 1.3, or another "
                f"{'certificate' if own else 'broker_key'}.",
            )
        if own is None:
            addresses = network.reachable_at(address)
            made = pki.credentials(options["broker_key"], job, address=",".join(addresses))
            own, path = made.server, pki.publish("ca", pki.pem([made.root]))
            job.warn(
                f"The broker has a temporary certificate for {', '.join(addresses)}. Have the "
                f"device trust {path}."
            )
        trusted = user_files.certificates(options["ca"]) if options["ca"] else ()
        return TlsEndpoint(replace(config, identity=own, trusted=trusted))
