"""The bundles: what each is made of, how it is built, and its manifest."""

import hashlib
import json
import os
import re
import struct
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cipherwatt_plugins import building
from cipherwatt_plugins.building.compiling import FLASH_ADDRESS, bare_port, virtual_image
from cipherwatt_plugins.building.patches import calls_mbedtls, wolfssl_wraps
from cipherwatt_plugins.firmware.bundle import Image, write_bundle
from tools.firmware import esp_idf, runtime, wolfssl, xtensa
from tools.firmware.compiling import (
    CLANG,
    M0,
    M3,
    M4,
    RV32,
    Core,
    compile_all,
    link,
    linked_bytes,
    run,
)
from tools.firmware.digests import file_digest
from tools.firmware.libraries import ROOT, SOURCES, UNPACKED, WORK, unpack

Images = dict[str, tuple[int, bytes]]
"""By file name: the offset in flash, and the content."""

FEATURES = (
    "tls13", "dtls", "psk", "chacha20", "sha3", "hkdf", "ecc-options", "micro-ecc", "ed25519",
    "post-quantum", "tls-options", "max-fragment",
)  # fmt: skip
CRATE = SOURCES / "ports" / "espressif"
RUST_TARGETS = {"esp32c3": "riscv32imc-unknown-none-elf", "esp32c6": "riscv32imac-unknown-none-elf"}
_NUCLEO_FLASH_BYTES = 512 << 10
_XTENSA_STAND_IN = "virtual-rv32imc-xtensa-wolfssl"
_VIRTUAL = ("ports/bare", "ports/virtual")
_RADIO_ENTRIES = re.compile(
    r"^(\w{8}) T (esp_supplicant_(?:de)?init|esp_wifi_(?:(?:init|deinit|connect)_internal|start"
    r"|stop|[gs]et_(?:mode|config|country|protocols|ps|max_tx_power|tx_done_cb)"
    r"|internal_(?:tx|reg_rxcb|free_rx_buffer))|register_chipv7_phy"
    r"|phy_(?:init_param_set|init_flag|wakeup_init|close_rf|xpd_tsens|bbpll_en_usb|dig_reg_backup"
    r"|wifi_enable_set))$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Bundle:
    """`folders` are its sources, under `firmware_bundles/src`.

    `tools` are the modules here that build it alone, beside those that all bundles share.
    """

    name: str
    folders: tuple[str, ...]
    build: Callable[[str], Images]
    tools: tuple[str, ...] = ()
    compiler: str = CLANG

    @property
    def manifest(self) -> Path:
        """Where its manifest is."""
        return ROOT / "firmware_bundles" / self.name / "manifest.json"

    def source_digest(self) -> str:
        """Hash the sources that go into its images, and the code that builds them."""
        files = [path for folder in self.folders for path in (SOURCES / folder).rglob("*")]
        tools = ("bundles", "compiling", "libraries", *self.tools)
        files += [Path(__file__).with_name(f"{name}.py") for name in tools]
        shared = ("compiling", "crates", "patches")
        files += [Path(building.__file__).with_name(f"{name}.py") for name in shared]
        digest = hashlib.sha256(self.name.encode())  # Some differ only in the compiler's flags.
        for name in sorted(path.relative_to(ROOT).as_posix() for path in files if self._uses(path)):
            digest.update(name.encode() + file_digest(ROOT / name))
        return digest.hexdigest()

    def _uses(self, path: Path) -> bool:
        """The bridge shares a crate with the firmware, and wolfSSL replaces part of the core."""
        if path.is_relative_to(CRATE / "src" / "bin"):
            return path.is_file() and (path.stem == "bridge") == ("bridge" in self.folders)
        return path.is_file() and not ("wolfssl" in self.folders and calls_mbedtls(path))

    def write(self) -> None:
        """Build the images, and store them with their manifest."""
        digest = self.source_digest()
        images = self.build(digest[:16])
        features: tuple[str, ...] = FEATURES
        library = list(UNPACKED.glob("mbedtls/library/*.c"))
        if "wolfssl" in self.folders:
            features, library = wolfssl.FEATURES, wolfssl.LIBRARY
        content: dict[str, object] = {
            "source_digest": digest,
            "compiler": _version(self.compiler),
            "features": features if "core" in self.folders else (),
            "library_bytes": linked_bytes(self.name, library),
        }
        if self.name in RUST_TARGETS:
            content["radio_entries"] = _radio_entries(self.name)
        write_bundle(
            self.manifest.parent, (Image(name, *own) for name, own in images.items()), **content
        )

    def is_current(self) -> bool:
        """Whether the stored images were built from the current sources, and are intact."""
        if not self.manifest.exists():
            return False
        content = json.loads(self.manifest.read_text())
        return bool(content["source_digest"] == self.source_digest()) and all(
            hashlib.sha256(self.manifest.with_name(image["file"]).read_bytes()).hexdigest()
            == image["sha256"]
            for image in content["images"]
        )


def _version(compiler: str) -> str:
    text = subprocess.run([compiler, "-dumpversion"], capture_output=True, text=True).stdout
    return f"{compiler.removesuffix('-22')} {text.strip()}"


def _link_bare(core: Core, port: str, name: str, digest: str) -> tuple[bytes, int]:
    if name.endswith("-wolfssl"):
        objects = wolfssl.objects(core, bare_port(port), digest)
        return link(core, name, objects, *wolfssl_wraps())
    return link(core, name, compile_all(core, bare_port(port), digest))


def _pair(
    name: str, ports: tuple[str, ...], build: Callable[[str, str], Images], *tools: str
) -> tuple[Bundle, Bundle]:
    """Return a bundle with each library. The host finds the second by the end of its name."""
    second = f"{name}-wolfssl"
    return (
        Bundle(name, ("core", "bundled", *ports), partial(build, name), tools),
        Bundle(second, ("core", "wolfssl", *ports), partial(build, second), ("wolfssl", *tools)),
    )


def _virtual(core: Core, name: str, digest: str) -> Images:
    return {"firmware.bin": (0, virtual_image(*_link_bare(core, "virtual", name, digest)))}


def _peer(digest: str) -> Images:
    code, entry = wolfssl.link_peer()
    return {"firmware.bin": (FLASH_ADDRESS, code + struct.pack("<I", entry))}


def _nucleo(name: str, digest: str) -> Images:
    code, _ = _link_bare(M4, "stm32f401", name, digest)
    if len(code) > _NUCLEO_FLASH_BYTES:
        raise SystemExit(f"{name} has {len(code)} bytes, which is more than the chip's flash.")
    return {"firmware.bin": (FLASH_ADDRESS, code)}


def _avr(digest: str) -> Images:
    elf, image = WORK / "bridge-avr.elf", WORK / "bridge-avr.bin"
    WORK.mkdir(parents=True, exist_ok=True)
    sources = (SOURCES / "bridge" / "bridge.c", SOURCES / "ports" / "avr" / "bridge_port.c")
    flags = ("-mmcu=atmega328p", "-DF_CPU=16000000UL", "-std=gnu11", "-O2", "-flto", "-Wall")
    run("avr-gcc", *flags, "-Werror", f"-I{sources[0].parent}", *sources, "-o", elf)
    run("avr-objcopy", "-O", "binary", "-R", ".eeprom", elf, image)
    return {"bridge.bin": (0, image.read_bytes())}


def cargo(command: str, chip: str, *words: str, **environment: str) -> None:
    """Run cargo on the Espressif port. It needs a Rust with the standard library's sources."""
    home = os.environ.get("CARGO_HOME", Path.home() / ".cargo")
    run(
        "cargo", command, "--release", "--locked", "--target", RUST_TARGETS[chip],
        "--features", chip, *words,
        cwd=CRATE, RUSTC_BOOTSTRAP="1", CARGO_TARGET_DIR=str(ROOT / "build" / "cargo"),
        CARGO_HOME=str(home), SOURCE_DATE_EPOCH="0", **environment,
    )  # fmt: skip


def _elf(chip: str, program: str) -> Path:
    return ROOT / "build" / "cargo" / RUST_TARGETS[chip] / "release" / program


def _radio_entries(chip: str) -> dict[str, int]:
    """Say where the image calls Espressif's closed libraries, for which the tests stand in."""
    symbols = subprocess.check_output(["llvm-nm-22", _elf(chip, "firmware")], text=True)
    return {name: int(address, 16) for address, name in _RADIO_ENTRIES.findall(symbols)}


def _espressif(program: str, name: str, digest: str) -> Images:
    chip = name.removeprefix("bridge-").removesuffix("-wolfssl")
    is_wolfssl = name.endswith("-wolfssl")
    archive = WORK / f"{chip}-{digest}" / "libcipherwatt.a"
    archive.parent.mkdir(parents=True, exist_ok=True)
    words, flags = ["--bin", program], [f"--Map={WORK / name}.map"]
    if is_wolfssl:
        objects = wolfssl.objects(RV32, [wolfssl.ESPRESSIF_LIBC], digest)
        words, flags = [*words, "--features", "no-wifi"], flags + wolfssl_wraps()
    else:
        objects = compile_all(RV32, [SOURCES / "bridge" / "bridge.c"], digest)
    archive.unlink(missing_ok=True)
    # The chip's ROM has the rest of the C library.
    wanted = [
        f"libc_{name}.c.o" for name in ("time_gmtime_r", "time_month_lengths", "string_memchr")
    ]
    run("llvm-ar-22", "x", RV32.runtime()[0], *wanted, cwd=archive.parent)
    run("llvm-ar-22", "rcsD", archive, *objects, *wanted, cwd=archive.parent)
    linking = {"CIPHERWATT_ARCHIVE": str(archive), "CIPHERWATT_LINK_FLAGS": "\n".join(flags)}
    cargo("build", chip, *words, **linking)
    if is_wolfssl:
        wolfssl.refuse_archives(name)
    elf, app = _elf(chip, program), archive.with_name(f"{program}.bin")
    flash = ("--flash-mode", "dio", "--flash-size", "4MB", "--flash-mmu-page-size", "64KB")
    run(sys.executable, "-m", "esptool", "--chip", chip, "elf2image", *flash, "-o", app, elf)
    loader = unpack() / "espflash" / "bootloaders" / f"{chip}-bootloader.bin"
    return {
        "bootloader.bin": (0, loader.read_bytes()),
        "partitions.bin": (0x8000, _partitions()),
        "app.bin": (0x10000, app.read_bytes()),
    }


def _partitions() -> bytes:
    """One factory app, which also fits a flash of 2 MiB."""
    table = struct.pack("<2sBBII16sI", b"\xaa\x50", 0, 0, 0x10000, 0x1F0000, b"factory", 0)
    table += b"\xeb\xeb" + b"\xff" * 14 + hashlib.md5(table, usedforsecurity=False).digest()
    return table.ljust(0xC00, b"\xff")


BUNDLES = {
    bundle.name: bundle
    for bundle in (
        *(
            bundle
            for core in (RV32, M0, M3, M4)
            for bundle in _pair(f"virtual-{core.name}", _VIRTUAL, partial(_virtual, core))
        ),
        *(
            Bundle(name, ("core", "bundled", *_VIRTUAL), partial(_virtual, core, name),
                   ("esp_idf",), esp_idf.GCC)
            for name, core in esp_idf.BUILDS.items()
        ),
        Bundle(_XTENSA_STAND_IN, ("core", "wolfssl", *_VIRTUAL),
               partial(_virtual, wolfssl.AS_XTENSA, _XTENSA_STAND_IN), ("wolfssl",)),
        *(
            bundle
            for chip in RUST_TARGETS
            for bundle in _pair(chip, ("ports/espressif",), partial(_espressif, "firmware"))
        ),
        *(
            bundle
            for chip in xtensa.LOADER_OFFSETS
            for bundle in _pair(chip, ("ports/xtensa",), partial(xtensa.images, _partitions()),
                                "xtensa")
        ),
        *_pair("nucleo-f401re", ("ports/bare", "ports/stm32f401"), _nucleo),
        Bundle("peer-wolfssl", ("core", "wolfssl", "ports/bare", "ports/peer"), _peer,
               ("wolfssl",)),
        *(
            Bundle(f"runtime-{core.name}", (), partial(runtime.archives, core), ("runtime",))
            for core in (RV32, M0, M3, M4)
        ),
        Bundle("bridge-avr", ("bridge", "ports/avr"), _avr, compiler="avr-gcc"),
        Bundle("bridge-esp32c3", ("bridge", "ports/espressif"),
               partial(_espressif, "bridge", "bridge-esp32c3")),
    )
}  # fmt: skip
