"""UART0 and the USB serial port. Each has the host's bytes in `incoming` and its own in `sent`."""

from collections import deque
from typing import ClassVar

from support.esp32c3.block import Block


class Uart(Block):
    """Bytes arrive at the baud rate, and those that find the FIFO full are lost."""

    FIFO_BYTES = 128
    RESET: ClassVar = {0x14: 0x2B6, 0x20: 0x1000001C, 0x24: 0xC060, 0x78: 0x03701000}
    ALWAYS_CLEAR: ClassVar = {0x80: 1 << 31}

    def __init__(self, chip):
        super().__init__(chip)
        self.incoming, self.fifo, self.sent = deque(), deque(), bytearray()
        self.lost = 0
        self.next_byte_s = None

    @property
    def baud(self):
        source_hz = (0, 80e6, 17.5e6, 40e6)[self[0x78] >> 20 & 3]
        divider = (self[0x14] & 0xFFF) + (self[0x14] >> 20 & 0xF) / 16
        return source_hz / ((self[0x78] >> 12 & 0xFF) + 1) / divider

    def next_event_s(self):
        return self.next_byte_s and self.next_byte_s + 160 / self.baud

    def raised(self):
        if self.incoming and self.next_byte_s is None:
            self.next_byte_s = self.chip.now_s
        while self.next_byte_s is not None and self.next_byte_s <= self.chip.now_s:
            if not self.incoming:
                self.next_byte_s = None
                self._raise(8, self.fifo and self[0x24] >> 21 & 1)
                break
            self.next_byte_s += 10 / self.baud
            self.fifo.append(self.incoming.popleft())
            if len(self.fifo) > self.FIFO_BYTES:
                self.fifo.pop()
                self.lost += 1
                self._raise(4, True)
        self._raise(0, len(self.fifo) > self[0x24] & 0x1FF)
        return self[0x04] & self[0x0C]

    def _raise(self, bit, condition):
        if condition:
            self.registers[0x04] = self[0x04] | 1 << bit

    def read(self, offset):
        if offset == 0x00:
            return self.fifo.popleft() if self.fifo else 0
        if offset == 0x08:
            return self[0x04] & self[0x0C]
        if offset == 0x1C:
            return 0xE000C000 | len(self.fifo)
        return super().read(offset)

    def write(self, offset, value):
        if offset == 0x00:
            self.sent.append(value & 0xFF)
        elif offset == 0x10:
            self.registers[0x04] = self[0x04] & ~value
        else:
            super().write(offset, value)
            if offset == 0x20 and value >> 17 & 1:
                self.fifo.clear()


class UsbSerial(Block):
    """Packets of 64 bytes. Until a host is `listening`, the first packet sent blocks the rest."""

    PACKET_BYTES = 64

    def __init__(self, chip):
        super().__init__(chip)
        self.incoming, self.fifo, self.sent = deque(), deque(), bytearray()
        self.listening = False
        self.packet, self.committed = bytearray(), False
        self.transfer = bytearray()

    def raised(self):
        if self.incoming and not self.fifo:
            size = min(len(self.incoming), self.PACKET_BYTES)
            self.fifo.extend(self.incoming.popleft() for _ in range(size))
            self.registers[0x08] = self[0x08] | 1 << 2
        if self.committed and self.listening:
            # A host hands bytes over only once a short packet has ended the transfer.
            self.transfer += self.packet
            if len(self.packet) < self.PACKET_BYTES:
                self.sent += self.transfer
                self.transfer.clear()
            self.packet, self.committed = bytearray(), False
        return self[0x08] & self[0x10]

    def read(self, offset):
        if offset == 0x00:
            return self.fifo.popleft() if self.fifo else 0
        if offset == 0x04:
            flags = (not self.committed) << 1 | bool(self.fifo) << 2
            if self.committed:
                self.raised()
            return flags
        return self[0x08] & self[0x10] if offset == 0x0C else super().read(offset)

    def write(self, offset, value):
        if offset == 0x00 and not self.committed:
            self.packet.append(value & 0xFF)
            self.committed = len(self.packet) == self.PACKET_BYTES
        elif offset == 0x04:
            self.committed |= bool(value & 1)
        elif offset == 0x14:
            self.registers[0x08] = self[0x08] & ~value
        else:
            super().write(offset, value)
