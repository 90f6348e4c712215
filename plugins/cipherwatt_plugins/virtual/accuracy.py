"""The uncertainty of an estimate: the errors that `python -m tools.model` found, by kind."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from cipherwatt.plugin import Setup, Value, Values, data_folder
from cipherwatt_plugins.crypto.suites import SUITES, client_key
from cipherwatt_plugins.firmware.sdk.recipe import is_own_build
from cipherwatt_plugins.net.servers.catalogue import server_of
from cipherwatt_plugins.virtual.model import Model

ERRORS = data_folder("resources") / "model" / "errors.json"
RADIO_ERRORS = ERRORS.with_name("radio_error.json")
"""Written by `python -m tools.radio_error`."""
ALONE, BESIDE_WIFI = "alone", "beside Wi-Fi"
KIND_SEPARATOR = "; "
"""Between the kinds of work in a profile's [calibration]."""
_ASSUMED_CURRENTS = (0.5, 2.0)
"""The range of a Cortex-M board's currents, which no measurement checks. It is assumed too."""


def case_of(setup: Setup) -> str:
    """Say what else runs on the chip."""
    beside = setup.options.get("link") == "wifi" or setup.options.get("beside_wifi")
    return BESIDE_WIFI if beside else ALONE


def kinds_of(setup: Setup, model: Model) -> tuple[str, ...]:
    """Name the kinds of work that take a setup's time. A handshake's is in its public keys."""
    options, library = setup.options, setup.options.get("library", "mbedtls")
    if options.get("secure_element"):
        return ("secure element",)
    if library not in ("mbedtls", "native"):
        # Runs of one kind share most of their error, so the kind must tell the keys apart.
        return (f"{options.get('primitive', 'TLS')} with {setup.key or 'no key'} in {library}",)
    if setup.workload == "primitive":
        return (_primitive_kind(setup, model),)
    suite = SUITES.get(str(setup.suite))
    if suite is None or options.get("keep_alive") or options.get("resumption"):
        return ("connections with no full handshake",)
    keys: list[Value | None] = [] if suite.authentication == "psk" else [setup.key]
    server = server_of(setup.values())
    keys += [client_key(setup.values()) or None, *(server.keys if server else ())]
    if suite.has_group:
        keys.append(options.get("group"))
    kinds = sorted({_key_kind(str(key), setup, model) for key in keys if key not in (None, "none")})
    return tuple(kinds) or ("handshakes with no public key",)


def _primitive_kind(setup: Setup, model: Model) -> str:
    name = str(setup.options.get("primitive", "")).removeprefix("hmac-")
    if name.startswith("aes"):
        return _switched("AES", "aes", setup, model, setup.key != "aes192" or model.aes_192)
    if name.startswith("sha") and "-" not in name:
        fits = name[3:] not in ("384", "512") or model.sha_512
        return _switched("SHA", "sha", setup, model, fits)
    if name.startswith(("rsa", "ec", "ml")):
        return _key_kind(str(setup.key), setup, model)
    return "micro-ecc" if name.startswith("micro-ecc") else name.partition("-")[0]


def _key_kind(key: str, setup: Setup, model: Model) -> str:
    if "ml" in key.lower():
        return "post-quantum"
    if key in ("secp192r1", "secp256r1") and _is_on("ecc", setup, model):
        return "curves, curve accelerator on"
    return _switched("RSA" if key.startswith("rsa") else "curves", "bignum", setup, model)


def _switched(work: str, accelerator: str, setup: Setup, model: Model, fits: bool = True) -> str:
    if accelerator not in model.firmware.accelerators:
        return work
    return f"{work}, accelerator {'on' if fits and _is_on(accelerator, setup, model) else 'off'}"


def _is_on(accelerator: str, setup: Setup, model: Model) -> bool:
    wanted = setup.options.get(f"{accelerator}_accelerator", True)
    return accelerator in model.firmware.accelerators and bool(wanted)


def _joined(kinds: tuple[str, ...]) -> str:
    """Say once what they share, as in "RSA and curves, accelerator on"."""
    works, _, states = zip(*(kind.partition(", ") for kind in kinds), strict=True)
    if len(set(states)) > 1:
        return " and ".join(kinds)
    return ", ".join(filter(None, (" and ".join(works), states[0])))


def timing_of(model: Model) -> dict[str, Value]:
    """Return all that a board's times depend on, to tell whether a profile is the fitted one."""
    facts = ("core", "bignum_bits", "bignum_step_bits", "bignum_powers", "sha_512", "aes_192")
    return {name: getattr(model, name) for name in (*facts, "cache_bytes")} | dict(model.constants)


def currents_of(model: Model) -> list[float]:
    """The same for its currents."""
    return [current_a for mhz in sorted(model.currents_a) for current_a in model.currents_a[mhz]]


@cache
def _stored() -> Any:
    return json.loads(ERRORS.read_text("utf-8"))


@cache
def radio_errors() -> Any:
    """Return the errors on published whole connections, wake cycles and currents, by kind."""
    return json.loads(RADIO_ERRORS.read_text("utf-8"))["kinds"]


def range_facts(name: str, *ranges: Sequence[float]) -> dict[str, Value]:
    """Return the range that holds all these, as a run stores it."""
    lows, highs = zip(*ranges, strict=True)
    return {f"{name}_low": min(lows), f"{name}_high": max(highs)}


def _calibrated(setup: Setup, model: Model, kinds: Sequence[str]) -> dict[str, Value]:
    """Say what each part is calibrated on, as far as the measurement covers this setup."""
    sources, options = dict(model.calibration), setup.options
    measured_kinds = sources.pop("kinds", "").split(KIND_SEPARATOR)
    if "computing" in sources and not set(kinds) <= set(measured_kinds):
        sources["other_work"] = sources.pop("computing")
    if "join" in sources:
        # A board that skipped the scan or DHCP gave no time for it.
        tables = model.firmware.profile.tables
        times, was_static = (
            tables.get("radio_model", {}),
            tables.get("defaults", {}).get("static_address"),
        )
        is_measured = {
            "boot": options.get("boot_ms"),
            "join": "scan_ms" in times or options.get("remember_network"),
            "address": ("dhcp_ms" in times and not was_static) or options.get("static_address"),
        }
        sources["phases"] = " ".join(phase for phase, known in is_measured.items() if known)
    if resting := sources.get(_resting_part(options)):
        sources["resting"] = resting
    return {f"calibrated_{part}": source for part, source in sources.items()}


def _resting_part(options: Values) -> str:
    """Name the part that gives the current between transactions. None gives that of beacons."""
    sleep = options.get("sleep", "none")
    if sleep != "none":
        return f"{sleep}_sleep"
    if options.get("link") != "wifi":
        return "currents"
    return "" if options.get("wifi_power_save") else "listening"


def provenance(setup: Setup, model: Model) -> Values:
    """Describe the estimate for a setup. What no left-out figure covers gets the pooled error."""
    stored, profile = _stored(), model.firmware.profile
    board = stored["boards"].get(profile.based_on or profile.name, {})
    is_fitted = board.get("timing") == timing_of(model)
    kinds, case = kinds_of(setup, model), case_of(setup)
    known = board["errors"].get(case, {}) if is_fitted else {}
    pooled = stored["pooled"][case]
    by_kind = [known.get(kind, pooled) for kind in kinds]
    if is_built := is_own_build(setup.options):  # The model is fitted on other images.
        known, by_kind = {}, [*by_kind, pooled]
    chip = profile.title.removeprefix("Virtual ")
    found: dict[str, Value] = {
        "model_error": max(errors["time"] for errors in by_kind),
        "model_ratio_error": max(errors["ratio"] for errors in by_kind),
        "model_checked": all(kind in known for kind in kinds),
        "model_kind": f"{chip}, {_joined(kinds)}",
        "model_case": case,
    }
    if "current" in board and board["currents_a"] == currents_of(model):
        found["model_current_error"] = board["current"]
    times, currents = [errors["range"] for errors in by_kind], [stored["current_range"]]
    if setup.options.get("library", "mbedtls") not in ("mbedtls", "native") and not is_built:
        times.append(radio_errors()["other library"]["range"])
        found["model_other_builds"] = True
    found |= _calibrated(setup, model, kinds)
    if "calibrated_other_work" in found:
        # Nothing says that the factor holds for this work, so the range without it is kept too.
        times += [[end / model.computing_factor for end in ends] for ends in times]
    if setup.options.get("link") == "wifi":
        currents.append(radio_errors()["current"]["range"])
    if model.core.startswith("cortex"):
        currents.append(_ASSUMED_CURRENTS)
        found["model_currents_assumed"] = True
    return found | range_facts("model_time", *times) | range_facts("model_current", *currents)
