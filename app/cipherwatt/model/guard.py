"""Keeps secrets out of all output. User input passes through `admitted`, and output `shown`.

A setup never holds a secret. It holds a reference, such as `env:VARIABLE`, which `revealed`
resolves for the plugin that needs the value.

A password such as "simulated" or "1" also occurs in ordinary output. Replacing it everywhere would
corrupt results, and the gaps would reveal it. Such a secret is matched as a whole word, and only in
text that is likely to quote it: `heard` hides all, `shown` those of 8 characters or more, and
`stored` none.
"""

import base64
import json
import math
import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

T = TypeVar("T")

HIDDEN = "[hidden]"
FROM_ENVIRONMENT = "env:"

_COMMON = re.compile(r".{0,7}|[A-Za-z ]{8,15}|[\d.]{8,11}", re.DOTALL)
"""Text that ordinary output may hold too: anything short, a word or two, or a number."""
_KEY_BLOCK = re.compile(
    r"-{3,5}BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY-{3,5}"
    r"(?:(?:[A-Za-z0-9+/=:,\s]|\\{1,2}[rn]|-(?!--)){0,20000}+-{3,5}END [A-Z0-9 ]{0,40}-{3,5}"
    r"|(?:(?:\s|\\{1,2}[rn])*+[A-Za-z0-9+/=]{16,}+)*+)"
)
_BARE_KEY = re.compile(r"\s*M(?:I[G-J]|[CEFH])[A-Za-z0-9+/]{61}[A-Za-z0-9+/=\s]*")
"""The lines between the markers of a PEM file: a DER sequence in Base64."""
_URL_LOGIN = re.compile(r"(?<=://)[^\s/@\"]{1,300}(?=@)")
_TOKEN_NAME = (
    r"([?&;#][\w.-]{0,30}(?:token|key|secret|pass|password|passwd|pw|pwd|auth|authorization|sig"
    r"|signature|credential|jwt)=)(?!\[hidden)"
)
_TOKEN_IN_VALUE = re.compile(_TOKEN_NAME + "([^&]+)", re.IGNORECASE)
_TOKEN_IN_TEXT = re.compile(_TOKEN_NAME + r"([^&\s\"'\\]+)", re.IGNORECASE)

_lock = threading.RLock()
_references: dict[str, str] = {}
"""The value of each reference."""
_hidden: dict[str, str] = {}
"""For each text that must stay secret, what is shown in its place."""
_public: set[str] = set()


def hide(secret: str) -> None:
    """Keep a password or a key out of all output, even if a device should repeat it."""
    _remember(secret, HIDDEN)


def allow(choice: str) -> None:
    """Register a setting's number or choice as public, even if a password is the same."""
    if choice not in _public:
        with _lock:
            _public.add(choice)
            _replacements.cache_clear()


def from_environment(variable: str, value: str) -> str:
    """Register a variable that the user has named, and return the reference to its value."""
    reference = FROM_ENVIRONMENT + variable
    _references[reference] = value
    for part in (value, value.strip(), _host_of(value)):
        if _hidden.get(part) != HIDDEN:
            _remember(part, reference)
    return reference


def source_of(value: object) -> str:
    """Return `env:VARIABLE` if that is where a value came from, else nothing."""
    sources = [name for name, held in list(_references.items()) if held == value]
    return next((name for name in sources if name.startswith(FROM_ENVIRONMENT)), "")


def any_private(values: Iterable[object]) -> bool:
    """Whether the user gave any of these texts as `env:VARIABLE`."""
    return any(isinstance(value, str) and source_of(revealed(value)) for value in values)


def is_key_text(text: str) -> bool:
    """Whether a text is the content of a key or certificate file."""
    return "-----BEGIN " in text or "PRIVATE KEY--" in text or bool(_BARE_KEY.fullmatch(text))


def has_token(text: str) -> bool:
    """Whether `admitted` takes a secret out of this text."""
    return bool(_TOKEN_IN_VALUE.search(text))


def without_keys(text: str) -> str:
    """Return a text without any private key in PEM."""
    return _KEY_BLOCK.sub(HIDDEN, text)


def admitted(text: str) -> str:
    """Return user input in a form that may be stored, with a URL's tokens redacted."""

    def redact(found: re.Match[str]) -> str:
        hide(found[2])
        return found[1] + HIDDEN

    masked = _TOKEN_IN_VALUE.sub(redact, text)
    if masked == text:
        return text
    with _lock:
        numbered, number = masked, 1
        while _references.setdefault(numbered, text) != text:  # Another token for the same URL.
            number += 1
            numbered = masked.replace(HIDDEN, f"[hidden-{number}]")
    return numbered


def revealed(value: T) -> T | str:
    """Return the value of a reference, and any other value unchanged."""
    return _references.get(value, value) if isinstance(value, str) else value


def is_lost(value: object) -> bool:
    """Whether this is a reference read from a file, whose value has not been entered again."""
    if not isinstance(value, str) or value in _references:
        return False
    return value.startswith(FROM_ENVIRONMENT) or "=[hidden" in value


def shown(text: str) -> str:
    """Return an error, a warning or a line of the log without any secret."""
    return _without_secrets(text, shortest_word=8)


def heard(text: str) -> str:
    """Return a text from a device or a library without any secret, however short or common."""
    return _without_secrets(text, shortest_word=1)


def stored(data: T) -> T:
    """Return results without any secret: texts, or lists and dictionaries of them."""
    result: Any = data
    if isinstance(data, str):
        reference = _hidden.get(data, HIDDEN)
        has_reference = reference != HIDDEN and data not in _public
        result = reference if has_reference else _without_secrets(data, shortest_word=math.inf)
    elif isinstance(data, dict):
        result = {name: stored(value) for name, value in data.items()}
    elif isinstance(data, list | tuple):
        result = type(data)(map(stored, data))
    return result  # type: ignore[no-any-return]


def _remember(secret: str, replacement: str) -> None:
    if secret.strip() and _hidden.get(secret) != replacement:
        with _lock:
            _hidden[secret] = replacement
            _replacements.cache_clear()


def _host_of(address: str) -> str:
    """Errors name the host of a URL or of HOST:PORT by itself."""
    try:
        parts = urlsplit(address.strip() if "://" in address else f"//{address.strip()}")
        return (parts.hostname or "") if parts.scheme or parts.port else ""
    except ValueError:
        return ""


def _spellings(secret: str) -> Iterator[str]:
    data = secret.encode(errors="replace")
    yield from (secret, repr(secret)[1:-1], repr(data)[2:-1], json.dumps(secret)[1:-1])
    yield from (quote(data), data.hex(), data.hex(" "), base64.b64encode(data).decode())
    if is_key_text(secret):
        yield from re.findall(r"[A-Za-z0-9+/=]{20,}", secret)


@cache
def _replacements(shortest_word: float) -> list[tuple[re.Pattern[str], str]]:
    """Return what to look for, the longest first, each with what takes its place."""
    found: dict[str, str] = {}
    for secret, replacement in _hidden.items():
        if not _COMMON.fullmatch(secret) and secret not in _public:
            for spelling in _spellings(secret):
                # The address 10.0.0.1 is not a part of 10.0.0.12.
                end = r"(?!\d)" if replacement != HIDDEN and spelling[-1].isdigit() else ""
                found[re.escape(spelling) + end] = replacement
        elif len(secret) >= shortest_word and (replacement == HIDDEN or secret not in _public):
            found[rf"(?<!\w){re.escape(secret)}(?!\w)"] = replacement
        elif replacement != HIDDEN and secret not in _public:
            found[f"(?<='){re.escape(secret)}(?=')"] = replacement
    return [(re.compile(text), found[text]) for text in sorted(found, key=len, reverse=True)]


def _without_secrets(text: str, shortest_word: float) -> str:
    with _lock:
        replacements = _replacements(shortest_word)
    for pattern, replacement in replacements:
        text = pattern.sub(replacement.replace("\\", r"\\"), text)
    text = _URL_LOGIN.sub(HIDDEN, without_keys(text))
    return _TOKEN_IN_TEXT.sub(rf"\1{HIDDEN}", text)
