"""The settings that choose a server, and what a real server rules out."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from cipherwatt.plugin import Choice, InputError, Reason, Setting, Trait, Values
from cipherwatt_plugins.crypto.suites import SUITES, TLS_KEYS, Key, Suite
from cipherwatt_plugins.net.servers import catalogue
from cipherwatt_plugins.net.servers.catalogue import BUILT_IN
from cipherwatt_plugins.net.servers.profile import STOCK_GROUPS, STOCK_SUITES, Server, ServerProfile

_BUILT_IN = Choice(
    BUILT_IN, "Built-in server", "It takes any suite, key and group that you choose.",
    short="built-in server", traits=(Trait.IMPLIED,),
)  # fmt: skip
_SERVER = Setting(
    "server", "Server", BUILT_IN,
    "The server to imitate, with its certificate chain, suites, groups and resumption. "
    "`cipherwatt probe` adds your own.",
    traits=(Trait.SELF_EXPLAINING,),
)  # fmt: skip
_CHAIN = Setting(
    "server_chain", "Server's chain", "",
    "A PEM file with your server's certificates. The built-in server sends throwaway certificates "
    "of the same keys, hashes and sizes.",
    advanced=True, picker="file", traits=(Trait.IMPLIED,), check=catalogue.chain_profile,
)  # fmt: skip
_NAMED = (Trait.IN_NAME, Trait.NOTABLE)
_USE_BUILT_IN = "Choose another, or the built-in server."


def server_settings(chosen: Values, datagram: bool) -> list[Setting]:
    """Offer the servers, to a board that is the client."""
    files = catalogue.profile_files()
    choices = (_BUILT_IN, *(_choice(name, path, datagram) for name, path in files.items()))
    chain = _CHAIN
    if _name(chosen) in files:
        chain = only_built_in(chain, f"The server {_name(chosen)} has its own chain.")
    elif str(chosen.get(chain.name, "")).strip():
        chain = replace(chain, traits=(*chain.traits, *_NAMED))
    return [replace(_SERVER, choices=choices), chain]


def _name(chosen: Values) -> str:
    return str(chosen.get("server", BUILT_IN)).strip().lower()


def imitates(chosen: Values) -> bool:
    """Whether the choices ask for a real server's shape."""
    return _name(chosen) != BUILT_IN or bool(str(chosen.get(_CHAIN.name, "")).strip())


def only_built_in(text: Setting, cause: str) -> Setting:
    """Return a text setting that must stay empty, since a real server is imitated."""

    def refuse(_value: str) -> NoReturn:
        fix = f"Leave {text.name} empty, or use the built-in server."
        raise InputError(cause, fix, code="unavailable-choice")

    return replace(text, check=refuse)


def _choice(name: str, path: Path, datagram: bool) -> Choice:
    try:
        profile = catalogue.profile_in(path)
    except InputError as error:
        return Choice(name, unavailable=Reason(error.cause, error.fix))
    refusal = ""
    if datagram and profile.tls12.suites:
        refusal = Reason(f"The profile {name} describes TLS, not DTLS.", _USE_BUILT_IN)
    text = f"Chain: {profile.tls12.shape}. As of {profile.date or 'an unknown date'}."
    return Choice(name, profile.title, text, refusal, short=profile.title, traits=_NAMED)


def following(setting: Setting) -> Setting:
    """Mark a setting whose default comes with the server, so that it does not name a run."""
    return replace(setting, traits=(*setting.traits, Trait.FOLLOWS))


@dataclass(frozen=True)
class ServerLimits:
    """What an imitated server can do. Each refusal is empty for a choice that it has."""

    profile: ServerProfile

    @classmethod
    def of(cls, chosen: Values) -> "ServerLimits | None":
        """Return None for the plain built-in server, and for one that the form will refuse."""
        with suppress(InputError):
            if profile := catalogue.chosen_profile(chosen):
                return cls(profile)
        return None

    @property
    def keys(self) -> set[str]:
        """The kinds of key with which the device verifies."""
        return {*self.profile.tls12.keys, *self.profile.tls13.keys}

    def server(self, suite: Suite) -> Server:
        """Return it in a suite's version of TLS."""
        return self.profile.speaking(suite.name)

    def default_suite(self, needs_tls13: bool, built: Collection[str] = SUITES) -> str:
        """Return the one that a stock client gets, which is of TLS 1.2 if the server has that.

        A user's own build has only those in `built`.
        """
        listed = (*self.profile.tls12.suites, *self.profile.tls13.suites)
        suites = [SUITES[name] for name in listed or STOCK_SUITES]
        usable = [suite for suite in suites if not self.no_suite(suite)] or suites
        usable = [suite for suite in usable if suite.name in built] or usable
        return min(
            usable, key=lambda it: (it.tls13 != needs_tls13, it.name not in STOCK_SUITES)
        ).name

    def groups(self, suite: Suite) -> list[str]:
        """Return its groups, the one that a stock client gets first."""
        listed = self.server(suite).groups or STOCK_GROUPS
        return sorted(listed, key=lambda name: name not in STOCK_GROUPS)

    def no_suite(self, suite: Suite) -> str:
        """Refuse a suite."""
        server, title = self.server(suite), self.profile.title
        if suite.authentication == "psk":
            return self.needs_certificates()
        if server.suites and not any(SUITES[name].tls13 == suite.tls13 for name in server.suites):
            version = "1.3" if suite.tls13 else "1.2"
            return Reason(f"{title} has no TLS {version}.", _USE_BUILT_IN)
        key = TLS_KEYS[server.key]
        fits = {"rsa": key.rsa_bits, "ecdsa": key.is_curve, "certificate": key.tls13}
        if not fits[suite.authentication]:
            cause = f"{title} signs with {key.title}, which {suite.name} cannot use."
            return Reason(cause, _USE_BUILT_IN)
        if server.suites and suite.name not in server.suites:
            names = dict.fromkeys((*self.profile.tls12.suites, *self.profile.tls13.suites))
            return Reason(f"{title} has no {suite.name}.", f"Choose from: {', '.join(names)}.")
        return ""

    def needs_certificates(self) -> str:
        """Refuse plain text, a pre-shared key or raw keys."""
        return Reason(f"{self.profile.title} authenticates with certificates.", _USE_BUILT_IN)

    def no_key(self, key: Key, suite: Suite) -> str:
        """Refuse a key for the server."""
        if key.name == (own := self.server(suite).key):
            return ""
        cause = f"{self.profile.title} signs with {TLS_KEYS[own].title}."
        return Reason(cause, "Leave key unset. The board's own key is client_key.")

    def no_group(self, group: Key, suite: Suite) -> str:
        """Refuse a group."""
        if not (listed := self.server(suite).groups) or group.name in listed:
            return ""
        cause = f"{self.profile.title} has no group {group.name}."
        return Reason(cause, f"Choose from: {', '.join(listed)}.")

    def no_resumption(self, suite: Suite) -> str:
        """Refuse resumption."""
        resumes, title = self.server(suite).resumption, self.profile.title
        if resumes is None:
            fix = "Probe it with a client certificate, or set resumption = true in its profile."
            return Reason(f"It is not known whether {title} resumes sessions.", fix)
        if not resumes:
            fix = "Turn resumption off. To avoid handshakes, turn keep_alive on."
            return Reason(f"{title} does not resume sessions.", fix)
        return ""
