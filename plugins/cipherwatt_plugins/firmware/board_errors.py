"""Turns the error that a board reports into one with a code, a cause and a fix."""

import math
from collections.abc import Mapping
from typing import TypeVar

from cipherwatt.plugin import OUT_OF_MEMORY, CipherWattError

Error = TypeVar("Error", bound=CipherWattError)

NOISE_FIX = "Use a shorter cable or a lower baud rate, then run again."
_NO_FIT = "The setup does not fit this board's RAM"
_LESS_RAM = "Choose a smaller key or payload, a PSK suite, or a board with more RAM."
_LESS_HEAP = (
    "Raise heap_limit_bytes. With mbedTLS, dynamic_buffers or a lower tls_in_bytes saves the most."
)
_BUFFERS = {"input": "tls_in_bytes", "record": "tls_in_bytes", "output": "tls_out_bytes"}
_LARGEST_BUFFER_BYTES = 16384
_FIXES = {
    "fragment": "Raise max_fragment_bytes. mbedTLS cannot split a handshake message.",
    "wifi": "Check wifi_ssid and wifi_password, and that the network is on 2.4 GHz.",
    "link": NOISE_FIX,
    "timeout": "Check for a firewall, or client isolation, between this computer and the board.",
    "unreachable": "Check for a firewall, or client isolation, between the board and its peer.",
    "topic": "Check topic against the broker's access rules.",
    "element": "Check the secure element's wires. You must provision it: CipherWatt never does.",
    "clock": "Log in as a user who may write to cpufreq, or leave the clock at 0.",
    "sleep": "Choose a lighter sleep mode.",
    "unsupported": "Choose another setting.",
}
_SETTING_FIXES = {"key_group": "Set key and group to the curve of the board's certificate."}
_RETURN_CODES = {
    1: ("unacceptable protocol version", "Allow MQTT 3.1.1 on the broker."),
    2: (
        "identifier rejected",
        "Check client_id. mosquitto also answers this to a keep-alive above its max_keepalive: "
        "then lower ping_s.",
    ),
    3: ("server unavailable", "Check that the broker's MQTT service runs, and try again."),
    4: ("bad user name or password", "Check broker_user and its password."),
    5: (
        "not authorized",
        "Check broker_user and its password, and that the broker's rules allow this client_id.",
    ),
}
"""Those of CONNACK in MQTT 3.1.1, section 3.2.2.3."""
_FIGURES = ("return_code", "needed_bytes", "available_bytes")


def explain(error: str, results: Mapping[str, bytes], kind: type[Error]) -> Error:
    """Return the board's "code: text" as a `kind`, with the figures among the command's results."""
    code, _, text = error.partition(": ")
    numbers = {name: int(results[name]) for name in _FIGURES if results.get(name, b"").isdigit()}
    needed, available = numbers.get("needed_bytes"), numbers.get("available_bytes", 0)
    if code in ("ram", "memory"):
        if not needed:
            detail = text
        elif code == "ram":
            detail = f"it needs {_kib(needed)}, and the board has {_kib(available)}"
        else:
            detail = (
                f"it needs at least {_kib(needed)} of heap, and the board gave {_kib(available)}"
            )
        return kind(f"{_NO_FIT}: {detail}.", _LESS_RAM, code=OUT_OF_MEMORY)
    if code == "limit" and needed:
        cause = f"The setup needs {needed:,} bytes of heap, and heap_limit_bytes is {available:,}."
        return kind(cause, _LESS_HEAP, code=OUT_OF_MEMORY)
    if setting := results.get("setting", b"").decode(errors="replace"):
        fix = _SETTING_FIXES.get(setting, "Choose another setup, or another board.")
        return kind(f"The board reports: {text}.", fix, code="unsupported-setting")
    if code == "login" and (number := numbers.get("return_code")):
        meaning, fix = _RETURN_CODES.get(number, ("not defined", "See the broker's log."))
        cause = f"The broker refused the connection: {meaning} (return code {number})."
        return kind(cause, fix, code="board-login")
    if needed:
        text += f" ({needed:,} bytes, with room for {available:,})"
    if code in _BUFFERS:
        fix = _buffer_fix(code, needed, available)
        if "compiled_in" in results:
            option = f"MBEDTLS_SSL_{'OUT' if code == 'output' else 'IN'}_CONTENT_LEN"
            fix += f" In a named build that is {option}: change it, and build again."
        return kind(f"The board reports: {text}.", fix, code="board-buffer")
    return kind(f"The board reports: {text}.", _FIXES.get(code, ""), code=f"board-{code}")


def _buffer_fix(code: str, needed: int | None, available: int) -> str:
    name = _BUFFERS[code]
    if not needed:
        return f"Raise {name}."
    if needed > _LARGEST_BUFFER_BYTES:
        return "mbedTLS has no buffer that large. Use a shorter chain, or library wolfssl."
    if code == "record":
        # Smaller records come first, since a small board has no RAM for a larger buffer.
        fragment = next((size for size in (4096, 2048, 1024) if size <= available), 512)
        return (
            f"In a TLS 1.2 client, set max_fragment_bytes={fragment}. Otherwise, raise {name} to "
            f"{needed}."
        )
    # The next handshake may be a few bytes longer, since signatures vary.
    return f"Raise {name} to {min(math.ceil((needed + 64) / 256) * 256, _LARGEST_BUFFER_BYTES)}."


def _kib(size: int) -> str:
    return f"{size / 1024:.1f} KiB"
