"""Collects the licence texts of everything in the firmware images into one file."""

import json
import os
import re
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from tools.firmware.bundles import CRATE, RUST_TARGETS
from tools.firmware.libraries import CRATES, ROOT, fetch

TARGET = ROOT / "firmware_bundles" / "LICENCES.txt"
_HEAD = """\
The licence texts of the works in these firmware images, as their sources give them.
THIRD-PARTY-NOTICES.md says what each work is for.
`python -m tools.firmware --licences` writes this file.
"""
_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
# The work, the library that brings it, and the licence file in that library's crate.
_C_LIBRARIES = (
    ("Mbed TLS", "mbedtls", "mbedtls/LICENSE"),
    ("micro-ecc", "micro-ecc", "micro-ecc/LICENSE.txt"),
    ("Monocypher", "monocypher", "Monocypher/LICENCE.md"),
    ("mldsa-native", "mldsa", "mldsa-native/LICENSE"),
    ("mlkem-native, from AWS-LC", "mlkem", "aws-lc/LICENSE"),
    ("wolfSSL", "wolfssl", "wolfssl-src/LICENSING"),
    ("wolfSSL", "wolfssl", "wolfssl-src/COPYING"),
    ("ESP-IDF's boot loaders, from espflash", "espflash", "LICENSE-APACHE"),
)
_DEBIAN = {"picolibc": "picolibc-arm-none-eabi", "avr-libc": "avr-libc"}


def write() -> None:
    """Write each text once, under the names of all works that have it."""
    works: dict[str, tuple[str, list[str]]] = {}
    for name, text in (*_c_libraries(), *_rust_crates()):
        names = works.setdefault(" ".join(text.split()), (text.strip("\r\n"), []))[1]
        if name not in names:
            names.append(name)
    rule = "=" * 79
    parts = ["\n".join(["", rule, *names, rule, "", text, ""]) for text, names in works.values()]
    TARGET.write_text(_HEAD + "".join(parts).replace("\r\n", "\n"), "utf-8")


def _c_libraries() -> Iterator[tuple[str, str]]:
    for name, library, inside in _C_LIBRARIES:
        crate = CRATES[library]
        with tarfile.open(fetch(crate)) as archive:
            content = archive.extractfile(f"{crate.name}-{crate.version}/{inside}")
            assert content is not None
            yield name, content.read().decode()
    for name, package in _DEBIAN.items():
        yield name, Path("/usr/share/doc", package, "copyright").read_text("utf-8")


def _rust_crates() -> Iterator[tuple[str, str]]:
    options = ("--prefix=none", "--edges=normal,no-proc-macro")
    linked = {
        tuple(line.split()[:2])
        for chip, target in RUST_TARGETS.items()
        for line in _cargo("tree", "--features", chip, "--target", target, *options).splitlines()
    }
    packages = json.loads(_cargo("metadata", "--format-version=1", "--all-features"))["packages"]
    for crate in packages:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            name = f"{crate['name']} {crate['version']}"
            folder = Path(crate["manifest_path"]).parent
            files = [path for path in sorted(folder.iterdir()) if _FILE.match(path.name)]
            files = [path for path in files if path.is_file()]
            yield from ((name, path.read_text("utf-8")) for path in files)
            if not files:
                name += f", by {', '.join(crate['authors']) or crate['repository']}"
                yield name, f"These crates name their licence, without its text: {crate['license']}"


def _cargo(*words: str) -> str:
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1"}
    return subprocess.check_output(
        ["cargo", *words, "--locked"], cwd=CRATE, env=environment, text=True
    )
