"""Reads a configuration header as the compiler does, and writes one that includes no other."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cipherwatt.plugin import InputError, decode_text, read_file
from cipherwatt_plugins.building.zig import ToolFailed, Zig

Options = dict[str, str]
"""The value of each macro. The key of one with parameters has them too, as in "MIN(a,b)"."""

_MARKER = re.compile(r'# (\d+) "(.*)"([ \d]*)')
_DIRECTIVE = re.compile(r"#(define|undef) (\w+)(\([^)]*\))? ?(.*)")
_NOT_FOUND = re.compile(r"error: '([\w./ +-]+)' file not found")
_MOST_MISSING = 40


@dataclass
class Configuration:
    """A library's options, and where in the user's files each was last defined or undefined."""

    options: Options = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)
    """By the macro's name, such as "config.h, line 12: #undef MBEDTLS_ECP_C"."""
    before: Options = field(default_factory=dict)
    """The options that the user's files started from."""
    missing: list[str] = field(default_factory=list)
    """The headers that were not found, and were taken as empty."""
    notes: list[str] = field(default_factory=list)
    """Sentences on the options that reading the files has added."""


def name_of(key: str) -> str:
    """Return a macro's name without its parameters."""
    return key.partition("(")[0]


def read_header(
    path: Path,
    toolchain: Zig,
    folders: Iterable[Path],
    before: Options | None = None,
    ending: str = "",
    empty: Sequence[str] = (),
) -> Configuration:
    """Preprocess `before`, the file and `ending`. The headers in `empty` are taken as such."""
    found = Configuration(dict(before or {}), before=dict(before or {}))
    title = re.sub(r'["\\\s]', " ", path.name)
    text = f'{header_text(found.options)}#line 1 "{title}"\n{decode_text(read_file(path))}\n\n'
    with tempfile.TemporaryDirectory() as name:
        main, stand_ins = Path(name, "main", "configuration"), Path(name, "empty", *"abcd")
        _write(main, text + ending)
        for header in empty:
            _write(stand_ins / header, "")
        flags = ["-dD", *(f"-I{folder}" for folder in (stand_ins, path.parent, *folders))]
        while True:
            try:
                output = toolchain.preprocess(flags, main)
                break
            except ToolFailed as error:
                absent = _NOT_FOUND.search(error.lines[0])
                place = (stand_ins / absent[1]).resolve() if absent else Path()
                is_inside = place.is_relative_to(Path(name).resolve())
                if not absent or not is_inside or len(found.missing) >= _MOST_MISSING:
                    cause = f"{path} cannot be read as a C header: {error.lines[0]}."
                    fix = "Correct that line, or name the folder of its headers with --include."
                    raise InputError(cause, fix, code="build-failed") from error
                found.missing.append(absent[1])
                _write(place, "")
    _follow(found, _directives(output, main.name))
    return found


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", newline="")


def _directives(output: str, own_file: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yield each #define and #undef with its place, but not the compiler's and the C library's."""
    file, number, is_users = "", 0, False
    for line in output.splitlines():
        if marker := _MARKER.fullmatch(line):
            path = marker[2].encode().decode("unicode_escape").encode("latin-1")
            file, number = re.split(r"[/\\]", path.decode(errors="replace"))[-1], int(marker[1])
            is_users = "3" not in marker[3] and file != own_file and not file.startswith("<")
            continue
        if is_users and (directive := _DIRECTIVE.fullmatch(line.rstrip())):
            yield f"{file}, line {number}", directive
        number += 1


def _follow(found: Configuration, directives: Iterable[tuple[str, re.Match[str]]]) -> None:
    keys = {name_of(key): key for key in found.options}
    for place, directive in directives:
        action, name, parameters, value = directive.groups("")
        found.options.pop(keys.pop(name, name), None)
        found.lines[name] = f"{place}: #{action} {name}"
        if action == "define":
            keys[name] = name + parameters
            found.options[keys[name]] = value


def macros(output: str) -> Options:
    """Return the macros in the output of the preprocessor's -dM, by their names."""
    return {own[2]: own[4] for own in map(_DIRECTIVE.fullmatch, output.splitlines()) if own}


def header_text(options: Mapping[str, str]) -> str:
    """Write options as C."""
    return "".join(f"#define {key} {value}".rstrip() + "\n" for key, value in options.items())


def with_references(kept: Options, options: Options) -> Options:
    """Add to `kept` the other `options` that its values use."""
    keys = {name_of(key): key for key in options}
    found, waiting = dict(kept), list(kept.values())
    while waiting:
        for name in re.findall(r"\w+", waiting.pop()):
            if name in keys and keys[name] not in found:
                found[keys[name]] = options[keys[name]]
                waiting.append(options[keys[name]])
    return found


def is_data(value: str) -> bool:
    """Whether a value is text or a list of bytes. Those cost nothing, and may be secrets."""
    return bool(re.search(r"""["'{]|(\b0[xX]\w\w\s*,\s*){7}""", value))
