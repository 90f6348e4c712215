"""What a setup may choose when its `sdk` is a user's own build, or the minimal one."""

from dataclasses import replace

from cipherwatt.plugin import Capabilities, Choice, Profile, Reason, Value, Values
from cipherwatt_plugins.crypto.libraries import MBEDTLS, TITLES
from cipherwatt_plugins.crypto.primitives import PRIMITIVES
from cipherwatt_plugins.crypto.sizes import certificate_bytes
from cipherwatt_plugins.crypto.suites import KEYS, client_key
from cipherwatt_plugins.firmware.sdk.recipe import (
    CERTIFICATE_BUNDLE,
    MINIMAL,
    chosen_recipe,
    is_minimal,
    is_own_build,
    stored_recipes,
)
from cipherwatt_plugins.net.servers.catalogue import BUILT_IN

OWN_MBEDTLS, BUFFER_SIZES = "own-mbedtls", "buffer-sizes"
"""Features beside those of a bundle."""
IN_MBEDTLS = ("", "chacha20", "sha3")
"""What a primitive may need, if mbedTLS itself is to have it."""
_MINIMAL = Choice(
    MINIMAL, "Minimal build",
    "The smallest configuration of mbedTLS for this setup, compiled at its first run. It shows the "
    "setup's own flash and RAM, and needs the extra 'build'.",
    own_image=True, short="minimal build",
)  # fmt: skip
_ONLY_VIRTUAL = Reason("A build runs only on a virtual board.", "Choose one, or another sdk.")
_MINIMAL_WORKLOADS = ("https", "https-client", "mqtt", "dtls", "primitive")
_WHOLE_RECORD, _LEAST_BYTES, _STEP_BYTES = 16384, 1024, 256
_HEADER_BYTES, _TICKET_BYTES, _CHAIN_FRAMING = 256, 512, 64


def can_build(profile: Profile) -> bool:
    """Whether the board runs an image for the virtual bench."""
    return profile.bundle.startswith("virtual-")


def runs_build(profile: Profile, chosen: Values) -> bool:
    """Whether a setup runs an image that is compiled on this computer."""
    return can_build(profile) and is_own_build(chosen)


def build_choices(profile: Profile) -> list[Choice]:
    """Offer the builds, or say why a real board cannot run them."""
    stored = (
        Choice(
            name, f"Build {name}", f"{TITLES[own.library]} {own.version}, from {own.origin}.",
            own_image=True, short=f"build {name}",
        )
        for name, own in stored_recipes().items()
        if own.library in TITLES
    )  # fmt: skip
    refusal = "" if can_build(profile) else _ONLY_VIRTUAL
    return [replace(choice, unavailable=refusal) for choice in (_MINIMAL, *stored)]


def build_capabilities(chosen: Values) -> Capabilities:
    """Return the capabilities in which the chosen build differs from the bundled images."""
    name = (str(chosen["sdk"]).strip().lower(),)
    if (recipe := chosen_recipe(chosen)) is None:
        primitives = tuple(name for name, own in PRIMITIVES.items() if own.needs in IN_MBEDTLS)
        found = {"workloads": _MINIMAL_WORKLOADS, "primitives": primitives}
        return {**found, "libraries": (MBEDTLS,), "build": name}
    offers = dict(recipe.offers)
    role = "server" if chosen.get("workload") == "https" else "client"
    if f"{role} resumption" in offers.setdefault("options", ()):
        offers["options"] += ("resumption",)
    return {**offers, "libraries": (recipe.library,), "build": name}


def build_features(chosen: Values) -> tuple[str, ...]:
    """Return the features of the chosen build's image, which decide the board's options."""
    if (recipe := chosen_recipe(chosen)) is None:
        return OWN_MBEDTLS, BUFFER_SIZES, "max-fragment"
    features = recipe.offers.get("features", ())
    features += (OWN_MBEDTLS,) if recipe.library == MBEDTLS else ()
    return (*features, CERTIFICATE_BUNDLE) if CERTIFICATE_BUNDLE in recipe.parts else features


def build_defaults(chosen: Values) -> Values:
    """Return the defaults that the chosen build brings."""
    if recipe := chosen_recipe(chosen):
        return recipe.defaults
    return _smallest_buffers(chosen) if is_minimal(chosen) else {}


def psk_bytes(options: Values) -> int:
    """Return the length of the pre-shared key that a setup's firmware takes."""
    recipe = chosen_recipe(options)
    return 16 if recipe and "short psk" in recipe.offers.get("options", ()) else 32


def _smallest_buffers(chosen: Values) -> dict[str, Value]:
    """A real server may send whole records, unless it is asked for smaller ones."""

    def number(name: str) -> int:
        return value if isinstance(value := chosen.get(name), int) else 0

    def chain_bytes(key: object) -> int:
        size = certificate_bytes(str(key)) * max(number("chain_length"), 1) if key in KEYS else 0
        return size + _CHAIN_FRAMING + (_TICKET_BYTES if chosen.get("resumption") is True else 0)

    server, client = chain_bytes(chosen.get("key")), chain_bytes(client_key(chosen))
    is_server = chosen.get("workload") == "https"
    own, peers = (server, client) if is_server else (client, server)
    if chosen.get("resumption") is True:  # A ticket holds the client's certificate.
        own, peers = max(own, client), max(peers, client)
    data = _HEADER_BYTES + (0 if is_server else number("payload_bytes"))
    is_real = chosen.get("server", BUILT_IN) != BUILT_IN or chosen.get("server_chain")
    if is_real or chosen.get("broker"):
        peers = _WHOLE_RECORD
    sizes = {"tls_in_bytes": max(peers, number("max_fragment_bytes") or data)}
    sizes["tls_out_bytes"] = max(own, number("max_fragment_bytes"))
    return {
        name: min(max(size + -size % _STEP_BYTES, _LEAST_BYTES), _WHOLE_RECORD)
        for name, size in sizes.items()
    }
