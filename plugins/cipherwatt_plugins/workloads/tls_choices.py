"""The settings of the TLS workloads: what can be chosen, and why the rest cannot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from cipherwatt.plugin import (
    Capabilities,
    Choice,
    Purpose,
    Reason,
    Security,
    Service,
    Setting,
    Setup,
    TlsPeer,
    Trait,
    Values,
    Workload,
)
from cipherwatt_plugins.crypto.libraries import MBEDTLS, WOLFSSL, WOLFSSL_HAS
from cipherwatt_plugins.crypto.suite_names import NO_SUITE, suite_choice
from cipherwatt_plugins.crypto.suites import (
    GROUPS,
    KEYS,
    NO_GROUP,
    RSA_KEYS,
    SAME_KEY,
    SUITES,
    TLS_GROUPS,
    TLS_KEYS,
    Authentication,
    Key,
    Suite,
)
from cipherwatt_plugins.firmware.settings import WORKLOAD, off_or_on, offered_options, option
from cipherwatt_plugins.net.servers.catalogue import setup_security
from cipherwatt_plugins.net.tls import host
from cipherwatt_plugins.workloads.choices import (
    chosen_library,
    group_setting,
    key_choices,
    key_setting,
    library_setting,
    suite_setting,
    unsupported,
    with_retained_state,
)
from cipherwatt_plugins.workloads.server_choices import (
    ServerLimits,
    following,
    imitates,
    server_settings,
)

DEFAULT_CURVE = "secp256r1"
_USUAL_KEYS = (DEFAULT_CURVE, "rsa2048", "secp384r1", "x25519")
_REPLAY = "Anyone who records early data can replay it, so it must be safe to act on twice."
_USE_TLS13 = "Choose a suite that starts with TLS_."
_CHAIN = Setting(
    "chain_length", "Chain length", 1,
    "How many certificates each side sends: its own, and intermediate ones.",
    tuple(map(Choice, (1, 2, 3))), advanced=True,
)  # fmt: skip
_CLIENT_KEY = Setting(
    "client_key", "Client key", SAME_KEY, "The key with which the client signs the handshake.",
    advanced=True,
)  # fmt: skip
_SAME_KEY = Choice(SAME_KEY, "Same kind as the server's", traits=(Trait.IMPLIED,))
_CHAIN_HELP = "A chain that leads to a trusted root."
_RAW_KEY_HELP = "A public key that the peer already knows (RFC 7250). The host uses wolfSSL."
_PSK_HELP = "A secret that both sides already have, so nothing is signed."
_NEWER = {name.lower() for name in (TLS_KEYS | TLS_GROUPS) if name not in KEYS | GROUPS}
"""The keys and groups that take wolfSSL and TLS 1.3."""


def _is_on(chosen: Values, name: str) -> bool:
    return str(chosen.get(name)).strip().lower() in ("true", "yes", "on", "1")


class TlsWorkload(Workload):
    """A workload in which the board is one end of a TLS or DTLS connection."""

    needs: ClassVar[tuple[type[Service], ...]] = (TlsPeer,)
    role: ClassVar[Literal["https", "https-client", "mqtt", "dtls"]] = "https"

    def settings(self, capabilities: Capabilities, chosen: Values) -> tuple[Setting, ...]:
        tls = _tls_settings(capabilities, chosen, self.role)
        return (*tls, *offered_options(WORKLOAD, self.role, chosen))

    def security(self, setup: Setup) -> Security | None:
        return setup_security(setup)

    def purpose(self, setup: Setup) -> Purpose:
        return _tls_purpose(setup, self.title, mutual=self.role == "mqtt")


def _tls_settings(capabilities: Capabilities, chosen: Values, role: str) -> list[Setting]:
    """Library and suite default to what the other choices need."""
    # An MQTT client authenticates, and only an HTTPS request is safe to replay as early data.
    mutual, early, datagram = role == "mqtt", role == "https-client", role == "dtls"
    said = {name: str(value).strip().lower() for name, value in chosen.items()}
    server = None if role == "https" else ServerLimits.of(chosen)
    keys = {said.get(name) for name in ("key", "client_key", "group")}
    is_newer = bool(_NEWER & (keys | server.keys if server else keys))
    is_early = _is_on(chosen, "early_data")
    default_suite = f"ECDHE-ECDSA-AES128-{'CCM8' if datagram else 'GCM-SHA256'}"
    if said.get("key") in RSA_KEYS:
        default_suite = "ECDHE-RSA-AES128-GCM-SHA256"
    if is_newer or is_early or said.get("authentication") in ("psk", "raw-key"):
        default_suite = "TLS_AES_128_GCM_SHA256"
    if server:
        built = capabilities["suites"] if "build" in capabilities else SUITES
        default_suite = server.default_suite(is_newer, built)
    is_dtls13 = datagram and said.get("suite", default_suite.lower()).startswith("tls_")
    needs_wolfssl = is_newer or is_early or is_dtls13 or said.get("authentication") == "raw-key"
    default = WOLFSSL if needs_wolfssl else MBEDTLS
    authentication = "psk" if is_early and not server else "certificate"
    library = chosen_library(capabilities, chosen, default)
    is_bundled_wolfssl = library == WOLFSSL and "build" not in capabilities
    usable = {**capabilities, **WOLFSSL_HAS} if is_bundled_wolfssl else capabilities
    offer = _Offer(usable, library, datagram, server)
    settings = [] if role == "https" else server_settings(chosen, datagram)
    settings += [*library_setting(capabilities, default), offer.suite_setting(default_suite)]
    if suite := SUITES.get(str(chosen.get("suite", default_suite))):
        settings += offer.handshake_settings(suite, chosen, mutual, authentication)
    if early and suite and suite.tls13 and chosen.get("authentication", authentication) == "psk":
        settings.append(off_or_on(option("early_data"), offer.no_early(chosen)))
    return settings


def _tls_purpose(setup: Setup, title: str, *, mutual: bool) -> Purpose:
    """Say what a connection is for. `mutual` is the workload's default, which a PSK also meets."""
    options = setup.options
    if options.get("client_certificate", mutual) != mutual:
        title += " without a client certificate" if mutual else " with a client certificate"
    if imitates(options):  # No product can choose the built-in server instead.
        title += " of a real server"
    # A kept or resumed connection leaves out the handshake that it depends on.
    same = ("payload_bytes", "qos", "keep_alive", "resumption", "broker", "echo", "sleep")
    strategy = "Full handshake" if setup.key else "Pre-shared key"
    purpose = with_retained_state(Purpose(title, same, strategy=strategy), setup)
    if (suite := SUITES.get(str(setup.suite))) is None:
        strategy = "Plain text, staying connected" if purpose.holds else "Plain text"
        return replace(purpose, unfit="it has no security at all", strategy=strategy)
    has_group = suite.has_group and options.get("group") != NO_GROUP
    caveats = {
        "There is no forward secrecy: a stolen key decrypts past traffic.": not has_group,
        "The 8-byte tag makes forgery easier.": "CCM8" in suite.name.replace("_", ""),
        _REPLAY: options.get("early_data"),
        "A raw key must be installed in its peer beforehand, and never expires.": (
            options.get("authentication") == "raw-key"
        ),
    }
    return replace(purpose, caveat=" ".join(text for text, applies in caveats.items() if applies))


@dataclass(frozen=True)
class _Offer:
    """What a board can do with one library, and with the real server that is imitated."""

    capabilities: Capabilities
    library: str
    datagram: bool
    server: ServerLimits | None

    def _missing(self, kind: str, name: str, title: str = "") -> str:
        if name in self.capabilities.get(kind, ()):
            return ""
        if "build" in self.capabilities:
            return unsupported(title or name, self.capabilities)
        if self.library == WOLFSSL:
            return Reason(f"The bundled wolfSSL has no {title or name}.", "Choose library mbedtls.")
        if name in WOLFSSL_HAS[kind] and WOLFSSL in self.capabilities.get("libraries", ()):
            return Reason(f"mbedTLS has no {title or name}.", "Choose library wolfssl.")
        return unsupported(title or name, self.capabilities)

    def _ruled_out(self, limit: str, title: str) -> str:
        """Refuse what every bundled image has, and a user's own build may lack."""
        is_limited = limit in self.capabilities.get("options", ())
        return unsupported(title, self.capabilities) if is_limited else ""

    def _built(self, default: str, refusal: Callable[[str], object]) -> str:
        """Return a default key or group, or the next usual one if a build lacks that."""
        others = _USUAL_KEYS if "build" in self.capabilities else ()
        return next((name for name in (default, *others) if others and not refusal(name)), default)

    def suite_setting(self, default: str) -> Setting:
        def refusal(suite: Suite) -> str:
            if self.server and (reason := self.server.no_suite(suite)):
                return reason
            if self.datagram and suite.tls13:
                reason = self._missing("options", "dtls13", "DTLS 1.3")
                if reason or "build" not in self.capabilities:
                    return reason
            return self._missing("suites", suite.name)

        choices = [suite_choice(suite, refusal(suite), self.datagram) for suite in SUITES.values()]
        text = "How keys are agreed, who authenticates, and how the data is encrypted."
        if not self.server:
            return suite_setting(default, text, (*choices, NO_SUITE))
        plain = replace(NO_SUITE, unavailable=self.server.needs_certificates())
        return following(suite_setting(default, text, (*choices, plain)))

    def handshake_settings(
        self, suite: Suite, chosen: Values, mutual: bool, default_authentication: str
    ) -> list[Setting]:
        settings, key, authentication = [], None, "psk"
        if suite.authentication != "psk":
            authentication = "certificate"
            if "libraries" in self.capabilities:
                settings.append(self._authentication_setting(suite, default_authentication))
                authentication = str(chosen.get("authentication", default_authentication))
        if authentication != "psk":
            default = "rsa2048" if suite.authentication == "rsa" else DEFAULT_CURVE
            default = self._built(
                default,
                lambda name: (
                    name not in TLS_KEYS or self._server_key_refusal(TLS_KEYS[name], suite)
                ),
            )
            key = TLS_KEYS.get(str(chosen.get("key")), TLS_KEYS[default])
            if self.server:
                key = TLS_KEYS[default := self.server.server(suite).key]
            choices = key_choices(TLS_KEYS, lambda other: self._server_key_refusal(other, suite))
            text = "The key with which the server signs the handshake, with its security level."
            setting = key_setting(default, text, choices)
            settings.append(following(setting) if self.server else setting)
        if suite.has_group:
            settings.append(self._group_setting(suite, key))
        if key is not None:
            text = "The client authenticates too."
            setting = Setting("client_certificate", "Client certificate", mutual, text)
            refusal = self._ruled_out("no client certificate", "client certificates")
            settings.append(off_or_on(setting, refusal) if refusal else setting)
            if _is_on({"client_certificate": mutual, **chosen}, "client_certificate"):
                settings.append(self._client_key_setting(suite, key, str(chosen.get("group"))))
        if authentication == "certificate" and not self.server:
            settings.append(_CHAIN)
        # In TLS 1.3 a ticket is itself a pre-shared key, so it would save nothing.
        no_tickets = self._missing("options", "resumption", "session tickets")
        if suite.tls13 and not no_tickets:
            no_tickets = self._ruled_out("no tls13 resumption", "PSK mode to resume with")
        if (not no_tickets or "build" in self.capabilities) and (key or not suite.tls13):
            refusal = no_tickets or (self.server.no_resumption(suite) if self.server else "")
            resumption = option("resumption")
            settings.append(off_or_on(resumption, refusal) if refusal else resumption)
        return settings

    def no_early(self, chosen: Values) -> str:
        if _is_on(chosen, "keep_alive"):
            return Reason("Early data is part of a handshake.", "Turn keep_alive off.")
        return self._missing("options", "early data")

    def _authentication_setting(self, suite: Suite, default: str) -> Setting:
        no_psk = self._missing("options", "tls13 psk", "PSK in TLS 1.3")
        if not suite.tls13:
            no_psk = Reason(
                "TLS 1.2 has separate suites for a PSK.", "Choose one with PSK, or TLS 1.3."
            )
        elif self.library == MBEDTLS and suite.name.endswith("384"):
            no_psk = no_psk or Reason(
                "mbedTLS takes a PSK only with SHA-256.", "Choose another suite."
            )
        elif suite.bits > 128:
            no_psk = no_psk or self._ruled_out("short psk", "room for a 256-bit PSK")
        no_chain = self._ruled_out("no tls13 certificates", "certificates") if suite.tls13 else ""
        no_raw_keys = self._missing("options", "raw keys", "raw public keys")
        if self.server:
            no_psk = no_raw_keys = self.server.needs_certificates()
        choices = (
            Choice("certificate", "Certificates", _CHAIN_HELP, no_chain, traits=(Trait.IMPLIED,)),
            Choice("raw-key", "Raw public keys", _RAW_KEY_HELP, no_raw_keys),
            Choice("psk", "Pre-shared key", _PSK_HELP, no_psk),
        )
        text = "How each side authenticates."
        return Setting(
            "authentication", "Credential type", default, text, choices, advanced=not suite.tls13
        )

    def _group_setting(self, suite: Suite, key: Key | None) -> Setting:
        choices = key_choices(TLS_GROUPS, lambda group: self._group_refusal(group, key, suite))
        needs = Reason(
            "Only a PSK in TLS 1.3 works without a key exchange.", "Set authentication to psk."
        )
        text = "The pre-shared key alone: the lowest energy, but no forward secrecy."
        alone = self._ruled_out("no tls13 psk alone", "PSK without a key exchange")
        choices += (Choice(NO_GROUP, "None", text, needs if key or not suite.tls13 else alone),)
        refusals = {choice.value: choice.unavailable for choice in choices}
        default = key.name if key and key.is_curve else DEFAULT_CURVE
        default = self._built(default, lambda name: refusals.get(name, True))
        text = "How the two sides agree on a fresh secret."
        if not self.server:
            return group_setting(default, text, choices)
        usable = [choice.value for choice in choices if not choice.unavailable]
        default = min(self.server.groups(suite), key=lambda name: name not in usable)
        return following(group_setting(default, text, choices))

    def _client_key_setting(self, suite: Suite, key: Key, group: str) -> Setting:
        def refusal(own: Key) -> str:
            if reason := self._key_refusal(own, suite, "certificate"):
                return reason
            if suite.tls13 or not own.is_curve or group not in GROUPS:
                return ""
            # A TLS 1.2 server takes only a certificate on a curve that the client has offered.
            offered = dict.fromkeys([group, key.name] if key.is_curve else [group])
            curves = tuple(offered | {own.name: None})
            if len(curves) > (2 if "second curve" in self.capabilities["options"] else 1):
                others = " and ".join(offered)
                return Reason(
                    f"In TLS 1.2 this board cannot offer the curve {own.name} beside {others}.",
                    f"Set group to {own.name}, or choose another client key.",
                )
            return host.lacks(curves, self.datagram)

        choices = (
            own if own.value == key.name else replace(own, traits=(*own.traits, Trait.NOTABLE))
            for own in key_choices(TLS_KEYS, refusal)
        )
        setting = replace(_CLIENT_KEY, choices=(_SAME_KEY, *choices))
        # By its name, so that a sweep of servers shows that the board's key changes with them.
        return replace(setting, default=key.name) if self.server else setting

    def _server_key_refusal(self, key: Key, suite: Suite) -> str:
        refusals = [self._key_refusal(key, suite, suite.authentication)]
        if self.server:
            lacking = (self._missing("keys", name) for name in self.server.server(suite).keys)
            refusals = [self.server.no_key(key, suite), *refusals, *lacking]
        return next(filter(None, refusals), "")

    def _key_refusal(self, key: Key, suite: Suite, wanted: Authentication) -> str:
        name = suite.name
        if key.name not in KEYS and not suite.tls13:
            return self._missing("keys", key.name) or Reason(
                f"{key.name} needs TLS 1.3.", _USE_TLS13
            )
        if wanted == "rsa" and not key.rsa_bits:
            return Reason(
                f"{name} needs an RSA key, not {key.name}.", "Choose rsa2048, or an ECDSA suite."
            )
        if wanted == "ecdsa" and key.rsa_bits:
            return Reason(
                f"{name} needs an EC key, not {key.name}.", "Choose secp256r1, or an RSA suite."
            )
        if suite.tls13 and not key.tls13:
            return Reason(
                f"TLS 1.3 has no {key.name} here.", "Choose a NIST curve from P-256 up, or TLS 1.2."
            )
        if refusal := self._missing("keys", key.name):
            return refusal
        if refusal := self._ruled_out(f"no certificate {key.name}", f"{key.name} certificates"):
            return refusal
        if key.name in host.UNCERTIFIABLE:
            return Reason(
                f"The host cannot make certificates on {key.name}.", "Choose another curve."
            )
        return host.lacks((key.name,), self.datagram) if key.is_curve else ""

    def _group_refusal(self, group: Key, key: Key | None, suite: Suite) -> str:
        if self.server and (reason := self.server.no_group(group, suite)):
            return reason
        if group.name not in GROUPS and not suite.tls13:
            return self._missing("keys", group.name) or Reason(
                f"{group.name} needs TLS 1.3.", _USE_TLS13
            )
        if suite.tls13 and not group.tls13:
            return Reason(
                f"TLS 1.3 has no group {group.name}.",
                "Choose x25519 or a NIST curve from P-256 up.",
            )
        if refusal := self._missing("keys", group.name):
            return refusal
        with_psk = self._ruled_out("no tls13 psk with group", "PSK with a key exchange")
        if with_psk and suite.tls13 and key is None:
            return with_psk
        curves = [key.name] if key and key.is_curve else []
        if curves and key is not group and "second curve" not in self.capabilities["options"]:
            return Reason(
                "This board exchanges keys only on the curve of its key.", f"Choose {curves[0]}."
            )
        if group.name not in GROUPS:  # The host's wolfSSL has those that its OpenSSL does not.
            return ""
        return host.lacks((group.name, *curves), self.datagram or key is None)
