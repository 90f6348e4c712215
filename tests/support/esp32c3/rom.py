"""The mask ROM, from the ELF file that Espressif publishes."""

import struct

from elftools.elf.elffile import ELFFile

BASE, SIZE = 0x40000000, 0x60000
DATA_BASE, DATA_OFFSET = 0x3FF00000, 0x40000
"""The ROM's last third also appears on the data bus."""


def read_rom(path):
    """Return the ROM's bytes, and its functions as (address, name)."""
    rom = bytearray(SIZE)
    with path.open("rb") as file:
        elf = ELFFile(file)
        sections = [(s["sh_addr"], s.data()) for s in elf.iter_sections("SHT_PROGBITS")]
        table = elf.get_section_by_name(".symtab")
        symbols = {s.name: s["st_value"] for s in table.iter_symbols()}
    ram = bytearray(0x60000)
    for address, data in sections:
        for base, memory, shift in (
            (BASE, rom, 0),
            (DATA_BASE, rom, DATA_OFFSET),
            (0x3FC80000, ram, 0),
        ):
            if 0 <= (at := address - base) < SIZE:
                memory[at + shift : at + shift + len(data)] = data
    # The file has initialised data at its place in RAM. Put it where the ROM copies it from.
    for entry in range(symbols["_data_start"], symbols["_data_end"], 16):
        start, end, source = struct.unpack_from("<3I", rom, entry - BASE)
        data = ram[start - 0x3FC80000 : end - 0x3FC80000]
        rom[source - BASE : source - BASE + len(data)] = data
    return bytes(rom), sorted(
        (at, name) for name, at in symbols.items() if BASE <= at < BASE + SIZE
    )
