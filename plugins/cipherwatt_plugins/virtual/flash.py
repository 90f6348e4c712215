"""A serial NOR flash chip: erasing sets bits, writing can only clear them."""

SECTOR_BYTES = 4096
_ERASED = b"\xff"
_READ_ID = 0x9F
_READ_SFDP = 0x5A
_WINBOND_W25Q = 0x40EF


class FlashRangeError(Exception):
    """An address lies beyond the end of the chip."""


class Flash:
    """The board's flash memory. `size` is a power of two."""

    def __init__(self, size: int, content: bytes = b"") -> None:
        self._cells = bytearray(content[:size].ljust(size, _ERASED))

    def __len__(self) -> int:
        return len(self._cells)

    def read(self, offset: int, size: int) -> bytes:
        """Return `size` bytes."""
        self._check(offset, size)
        return bytes(self._cells[offset : offset + size])

    def used(self) -> bytes:
        """Return everything up to the last byte that is not erased."""
        return bytes(self._cells.rstrip(_ERASED))

    def erase(self, offset: int, size: int) -> None:
        """Erase every sector that the range touches."""
        self._check(offset, size)
        if size:
            start = offset - offset % SECTOR_BYTES
            end = offset + size + -(offset + size) % SECTOR_BYTES
            self._cells[start:end] = _ERASED * (end - start)

    def write(self, offset: int, data: bytes) -> None:
        """Program bytes. Over cells that were not erased, the result is the AND of old and new."""
        bits = int.from_bytes(self.read(offset, len(data))) & int.from_bytes(data)
        self._cells[offset : offset + len(data)] = bits.to_bytes(len(data))

    def command(self, opcode: int, address: int) -> int:
        """Answer an SPI command with the first word that the chip shifts out."""
        if opcode == _READ_ID:
            return _WINBOND_W25Q | (len(self).bit_length() - 1) << 16
        if opcode == _READ_SFDP and address == 0:
            return int.from_bytes(b"SFDP", "little")
        return 0

    def _check(self, offset: int, size: int) -> None:
        if offset + size > len(self._cells):
            raise FlashRangeError
