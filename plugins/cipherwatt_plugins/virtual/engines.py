"""The virtual board's big-number and AES accelerators: their results, and their cost in cycles."""

import struct
from functools import lru_cache

from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from cipherwatt_plugins.virtual.cpu import Cpu, Fault
from cipherwatt_plugins.virtual.model import Model

_PRODUCTS_PER_EXPONENT_BIT = 2
"""A squaring and a multiplication each time, in constant time."""


def bignum(cpu: Cpu, model: Model, job: int) -> float:
    """Multiply, or raise to a power. The cost is a start, and a price per product of two words."""
    power, words, z, x, y, m, y_words = struct.unpack("<7I", cpu.memory(job, 28))
    first = int.from_bytes(cpu.memory(x, 4 * words), "little")
    second = int.from_bytes(cpu.memory(y, 4 * y_words), "little")
    if not power:
        cpu.store(z, (first * second).to_bytes(4 * (words + y_words), "little"))
        return float(model.bignum_start_cycles + model.bignum_word_cycles * words * y_words)
    if not (modulus := int.from_bytes(cpu.memory(m, 4 * words), "little")):
        raise Fault("a power modulo zero")
    cpu.store(z, pow(first, second, modulus).to_bytes(4 * words, "little"))
    # A Montgomery product multiplies every pair of words twice.
    products = _PRODUCTS_PER_EXPONENT_BIT * second.bit_length() * 2 * words * words
    return float(model.bignum_start_cycles + model.bignum_word_cycles * products)


def aes(cpu: Cpu, model: Model, job: int) -> float:
    """Encrypt or decrypt one block."""
    decrypt, size, key, source, target = struct.unpack("<5I", cpu.memory(job, 20))
    if size not in (16, 24, 32):
        raise Fault(f"an AES key of {size} bytes")
    cpu.store(target, _cipher(bytes(cpu.memory(key, size)), decrypt).update(cpu.memory(source, 16)))
    return model.aes_block_cycles


@lru_cache(maxsize=8)
def _cipher(key: bytes, decrypt: int) -> CipherContext:
    cipher = Cipher(algorithms.AES(key), modes.ECB())
    return cipher.decryptor() if decrypt else cipher.encryptor()
