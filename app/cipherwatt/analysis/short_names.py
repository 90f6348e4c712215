"""What runs are called where they are shown together: "B · TLS 1.3, resumed".

Files for other programs keep the full labels of `labels.py`.
"""

import re
import string
import textwrap
from collections import Counter
from collections.abc import Sequence

from cipherwatt.analysis.labels import (
    SEPARATOR,
    followed_runs,
    label_parts,
    numbered,
    run_labels,
    with_follow_ups,
    without_follow_ups,
)
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Trait

SWITCHES = {"keep_alive": "staying connected", "resumption": "resumed"}
_MOST_WORDS, _MOST_CHARACTERS, _MOST_SHARED = 3, 40, 7


def run_letter(run: Run) -> str:
    """Return the letter of a run's id. After Z comes AA."""
    letters, number = "", run.id
    while number > 0:
        number, place = divmod(number - 1, len(string.ascii_uppercase))
        letters = string.ascii_uppercase[place] + letters
    return letters


def chip_name(board: str) -> str:
    """Write virtual-esp32c3 as ESP32-C3."""
    name = board.removeprefix("virtual-")
    if not re.fullmatch(r"esp32([a-z]\d+)?", name):
        return name
    return name.upper().replace("ESP32", "ESP32-").removesuffix("-")


def tls_version(run: Run) -> str:
    """Return the version that was negotiated, such as "TLS 1.3"; empty if it is unknown."""
    if run.info.setup.suite == "none":
        return "plain text"
    return str(run.info.negotiated.get("version", "")).replace("v", " ")


def short_names(runs: Sequence[Run]) -> list[str]:
    """Name runs by their letters and by what most sets them apart. A user's name is kept."""
    if len(runs) < 2:
        return run_labels(runs)
    return numbered([lettered(*pair) for pair in zip(runs, short_words(runs), strict=True)])


def lettered(run: Run, words: str) -> str:
    """Put a run's letter before some words, unless the user has named the run."""
    if run.info.name and not run.info.follows_up:
        return run.info.name
    return SEPARATOR.join(filter(None, (run_letter(run), words)))


def reference(run: Run) -> str:
    """Return how other runs refer to a run: by its letter, or by the user's name for it."""
    return lettered(run, "")


def short_words(runs: Sequence[Run]) -> list[str]:
    """Return each run's short name without its letter."""
    own, followed = without_follow_ups(runs), set(followed_runs(runs).values())
    words = {
        run: run.info.name
        or ", ".join(parts.values())
        or ("as planned" if run in followed else _alone(run))
        for run, parts in zip(own, _fitted(_plain_parts(own)), strict=True)
    }
    return with_follow_ups(runs, words, reference)


def named_settings(runs: Sequence[Run]) -> set[str]:
    """Return the settings that the short names give for every setup."""
    own = without_follow_ups(runs)
    if any(run.info.name for run in own):
        return set()
    whole = _plain_parts(own)
    return set[str]().union(*whole) - _dropped(whole)


def unnamed_settings(runs: Sequence[Run]) -> list[str]:
    """Return the swept settings for which some short name has no room."""
    own = [run for run in runs if not run.info.name]
    dropped = _dropped(_plain_parts(own))
    return [name for name in SettingTable.of(own).swept() if name in dropped] if dropped else []


def shared_text(runs: Sequence[Run]) -> str:
    """Say the main settings that several runs have in common; empty if there are none."""
    if len(runs) < 2:
        return ""
    own, lead = without_follow_ups(runs), "Common to all runs"
    if len(own) < len(runs):
        lead = "Common to the planned setups" if own[1:] else "As planned"
    table = SettingTable.of(own)
    words = [
        chip_name(str(value)) if name == "board" else table.label(name, value)
        for name, value in table.shared().items()
        if value not in ("", "built-in")
        and (name == "payload_bytes" or table.has(name, Trait.IN_NAME, Trait.NOTABLE))
    ]
    return f"{lead}: {', '.join(words[:_MOST_SHARED])}." if words else ""


def _alone(run: Run) -> str:
    text = run_labels([run])[0].replace(SEPARATOR, ", ")
    return textwrap.shorten(text, _MOST_CHARACTERS, placeholder="…").replace(",…", "…")


def _protocol(run: Run) -> str:
    """A pre-shared key has no setting `key` to name it."""
    version = tls_version(run)
    return f"{version} PSK" if version and "PSK" in (run.info.setup.suite or "") else version


def _plain_parts(runs: Sequence[Run]) -> list[dict[str, str]]:
    """Return what sets each run apart, by setting, in ordinary words where those are enough."""
    table = SettingTable.of(runs)
    rows = label_parts(table)
    suites = {run.info.setup.suite: version for run in runs if (version := _protocol(run))}
    plain = {
        "board": [chip_name(run.info.setup.board or "") for run in runs],
        "suite": [_protocol(run) or suites.get(run.info.setup.suite, "") for run in runs],
    }
    for name, texts in plain.items():
        named = [(row, text) for row, text in zip(rows, texts, strict=True) if name in row and text]
        # A word is enough if it stands for one value. The key tells ECDSA suites from RSA ones.
        keyed = {(text, row.get("key"), row[name]) for row, text in named}
        meanings = Counter((text, key) for text, key, _ in keyed)
        for row, text in named if len(set(texts)) > 1 else ():
            if meanings[text, row.get("key")] == 1:
                row[name] = text
    used = {name: words for name, words in SWITCHES.items() if any(v.get(name) for v in table.rows)}
    for row, values in zip(rows, table.rows, strict=True):
        if "authentication" in row and values["authentication"] == "psk":
            row["authentication"] = "PSK"
        for name, words in used.items():
            if name in row and values[name]:
                row[name] = words
            elif name in row and len(row) > 1:
                del row[name]
    return rows


def _dropped(rows: Sequence[dict[str, str]]) -> set[str]:
    pairs = zip(rows, _fitted(rows), strict=True)
    return {name for parts, kept in pairs for name in parts.keys() - kept.keys()}


def _fitted(rows: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Keep the parts that fit a name: those that tell it from a like one, and then the rarest."""
    counts = Counter(part for row in rows for part in row.items())
    needed: list[set[str]] = [set() for _ in rows]
    fitted = [_fit(row, set(), counts) for row in rows]
    tries = [list(fitted)]
    for _ in range(_MOST_WORDS):  # A new name may again equal another.
        alike: dict[tuple[str, ...], list[int]] = {}
        for index, kept in enumerate(fitted):
            alike.setdefault(tuple(kept.values()), []).append(index)
        for group in (group for group in alike.values() if len(group) > 1):
            shared = set.intersection(*(set(rows[index].items()) for index in group))
            for index in group:
                needed[index] |= {name for name, _ in rows[index].items() - shared}
                fitted[index] = _fit(rows[index], needed[index], counts)
        tries.append(list(fitted))
    return max(tries, key=lambda names: len({tuple(kept.values()) for kept in names}))


def _fit(row: dict[str, str], needed: set[str], counts: Counter[tuple[str, str]]) -> dict[str, str]:
    kept: dict[str, str] = {}
    for name, text in sorted(row.items(), key=lambda part: (part[0] not in needed, counts[part])):
        fits = len(", ".join([*kept.values(), text])) <= _MOST_CHARACTERS
        if not kept or (fits and len(kept) < _MOST_WORDS):
            kept[name] = text
    return {name: text for name, text in row.items() if name in kept}
