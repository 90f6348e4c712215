"""Draws setups from what the catalogue offers, as someone does who fills in the form at random."""

import math
import random

from support.benches import catalog

BOARDS = [name for name, profile in catalog().profiles.items() if profile.simulated] + ["local"]
_CHANGED = 0.5
"""The share of settings that leave their default."""
_CHANGED_SERVER = 0.15
"""A real server leaves little else to draw, and most take long."""


def _value(setting, rng):
    """Return any value that the setting offers; None for free text, such as an address."""
    if setting.choices:
        usable = (choice.value for choice in setting.choices if not choice.unavailable)
        return rng.choice([value for value in usable if value != "minimal"])
    if isinstance(setting.default, bool):
        return not setting.default
    if isinstance(setting.default, str):
        return None
    low, high = setting.minimum, setting.maximum
    if rng.random() < 0.2:
        value = rng.choice((low, high))
    elif isinstance(setting.default, float):
        value = rng.uniform(low, high)
    else:
        value = round(math.exp(rng.uniform(math.log(low or 1), math.log(high))))
    step = setting.multiple_of
    return max(value - value % step, step) if step else value


def draw(seed, minimal=False):
    """Return the choices of one setup. A minimal build limits the others, so it is chosen first."""
    rng = random.Random(seed)
    chosen = {"board": rng.choice(BOARDS)}
    # A longer loop only takes longer, and the test leaves this computer's clock alone.
    passed = {"board", "loop_s"}
    if minimal:
        chosen = {"board": rng.choice(BOARDS[:-1]), "sdk": "minimal"}
    if minimal or "esp32" not in chosen["board"]:
        passed.add("sdk")
    if chosen["board"] == "local":
        passed.add("clock_mhz")
    while rest := [field for field in catalog().form(chosen).settings if field.name not in passed]:
        setting = rest[0]
        passed.add(setting.name)
        is_main = setting.name in ("workload", "suite", "primitive", "scheme")
        share = _CHANGED_SERVER if setting.name == "server" else _CHANGED
        if (is_main or rng.random() < share) and (value := _value(setting, rng)) is not None:
            chosen[setting.name] = value
    return chosen


def takes_long(setup):
    """Whether emulating it may take ten seconds or more."""
    values = setup.values()
    if values.get("payload_bytes", 0) > 65536:
        return True
    keys = f"{setup.key} {values.get('group')} {values.get('client_key')}"
    if values.get("server", "built-in") not in ("built-in", "aws-iot"):
        return True  # Their chains have keys of 4096 bits, which take long to generate.
    is_general = "brainpool" in keys or values.get("nist_optimisation") is False
    is_large = any(size in keys for size in ("384", "512", "521", "3072", "4096"))
    return setup.board != "local" and (
        values.get("primitive") == "rsa-keygen"
        or values.get("scheme") == "elgamal"
        or (values.get("library") != "wolfssl" and (is_general or is_large))
    )
