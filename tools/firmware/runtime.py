"""Takes the part of picolibc and libgcc that a user's own build may need.

With it, such a build has the same `memcpy`, `malloc` and division as the bundles, whose times the
model is fitted on. The C libraries that come with Zig have none for a bare processor.
"""

import re
import tempfile
from pathlib import Path

from cipherwatt_plugins.building.compiling import SOURCES
from tools.firmware.compiling import OBJCOPY, Core, run

_C_LIBRARY = """
    atoi bzero calloc free gmtime_r isalnum isalpha isdigit islower isprint isspace isupper isxdigit
    malloc memchr memcmp memcpy memmove memset realloc snprintf sprintf strcasecmp strcat strchr
    strcmp strcpy strcspn strlen strncasecmp strncat strncmp strncpy strnlen strrchr strspn strstr
    strtok_r strtol tolower toupper vsnprintf _set_tls
"""
_HELPERS = """
    ashldi3 ashrdi3 bswapdi2 bswapsi2 clzdi2 clzsi2 ctzdi2 ctzsi2 divdi3 lshrdi3 moddi3 muldi3
    popcountsi2 udivdi3 umoddi3
"""
_ARM_HELPERS = """
    idiv idivmod lasr ldivmod llsl llsr lmul uidiv uidivmod uldivmod memclr memclr4 memclr8 memcpy
    memcpy4 memcpy8 memmove memmove4 memmove8 memset memset4 memset8
"""
_WANTED = (
    *_C_LIBRARY.split(),
    *(f"__{name}" for name in _HELPERS.split()),
    *(f"__aeabi_{name}" for name in _ARM_HELPERS.split()),
)


def archives(core: Core, digest: str) -> dict[str, tuple[int, bytes]]:
    """Return both archives, with the members that define `_WANTED` and what those need."""
    found = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        script = SOURCES / "ports" / "bare" / "image.ld"
        (start := folder / "start.c").write_text("void cw_reset(void) {}\nvoid sbrk(void) {}\n")
        core.compile(core.flags, start, made := folder / "start.o")
        core.run_linker(
            made, *(f"-u{wanted}" for wanted in _WANTED), *core.runtime(), "-T", script,
            f"--why-extract={folder / 'why'}", "-o", folder / "all.elf",
        )  # fmt: skip
        why = (folder / "why").read_text()
        for archive in core.runtime():
            members = sorted(set(re.findall(rf"\t\S*/{archive.name}\((.+?)\)\t", why)))
            run("llvm-ar-22", "x", archive, *members, cwd=folder)
            for member in members:
                run(OBJCOPY, "--strip-debug", member, cwd=folder)
            run("llvm-ar-22", "rcsD", archive.name, *members, cwd=folder)
            found[archive.name] = 0, (folder / archive.name).read_bytes()
    return found
