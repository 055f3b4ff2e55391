"""Bit planes: one row for each bit of a shot, 64 shots to a word."""

import numpy as np

from bellscope.arrays import Array, Bytes, Words
from bellscope.kernels.jit import compiled, compiled_unless_small
from bellscope.kernels.simd import TILE, eight_bytes


def to_planes(packed: Bytes, width: int) -> Words:
    """Transpose rows of packed bits. Planes are padded with zeros to a whole number of tiles."""
    tiles = -(-len(packed) // (64 * TILE))
    planes = np.zeros((8 * packed.shape[1], tiles * TILE), np.uint64)
    # A writable view gives numba one signature for arrays from files and from memory.
    _transpose(np.require(packed, np.uint8, ["C", "W"]), planes)
    return planes[:width]


def columns_to_planes(bits: Array) -> Words:
    """Transpose rows of unpacked bits."""
    return to_planes(np.packbits(bits, axis=1, bitorder="little"), bits.shape[1])


def to_words(bits: Array) -> Words:
    """Pack each row of bits into 64-bit words, low bit first."""
    packed = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), np.uint8)
    packed[:, : (bits.shape[1] + 7) // 8] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view(np.uint64)


def from_words(words: Words, width: int) -> Bytes:
    """Undo `to_words`."""
    packed = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(packed, axis=-1, count=width, bitorder="little")


@compiled_unless_small(lambda packed, _: 3 * (len(packed) + 512) * packed.shape[1])
def _transpose(packed: Bytes, planes: Words) -> None:
    shots, columns = packed.shape
    run = 64 * 8
    column_bytes = np.zeros(run, np.uint8)
    eights = column_bytes.view(np.uint64)
    low_bits, gather = np.uint64(0x0101010101010101), np.uint64(0x0102040810204080)
    plane_bytes = planes.view(np.uint8)
    for first in range(0, shots, run):
        size = min(run, shots - first)
        column_bytes[size:] = 0
        rows = packed[first : first + size]
        for column in range(columns):
            for shot in range(size):
                column_bytes[shot] = rows[shot, column]
            for bit in range(8):
                target = plane_bytes[8 * column + bit, first // 8 :]
                for j in range(run // 8):
                    # The product gathers one bit from each of eight bytes into the top byte.
                    spaced = (eights[j] >> np.uint64(bit)) & low_bits
                    target[j] = (spaced * gather) >> np.uint64(56)


@compiled_unless_small(lambda codes, _: 16 * (len(codes) + 64) * (codes.shape[1] // 8 + 1))
def letter_planes(codes: Bytes, words: int) -> Words:
    """Bit j of `planes[k, letter - 1]` says whether `codes[j, k]` is that letter."""
    rows, qubits = codes.shape
    planes = np.zeros((qubits, 3, words), np.uint64)
    flat, low_bits = codes.ravel(), np.uint64(0x0101010101010101)
    low, high = np.empty(8, np.uint64), np.empty(8, np.uint64)
    for word in range((rows + 63) // 64):
        block = flat[64 * word * qubits :]
        if len(block) < 64 * qubits + 8:
            # Eight letters are read at once, which must not run past the end.
            block = np.concatenate((block, np.zeros(64 * qubits + 8, np.uint8)))
        for first in range(0, qubits, 8):
            for byte in range(8):
                ones = twos = np.uint64(0)
                for bit in range(8):
                    letters = eight_bytes(block, (8 * byte + bit) * qubits + first)
                    ones |= (letters & low_bits) << np.uint64(bit)
                    twos |= (letters >> np.uint64(1) & low_bits) << np.uint64(bit)
                low[byte], high[byte] = ones, twos
            _transpose_bytes(low)
            _transpose_bytes(high)
            for k in range(min(8, qubits - first)):
                planes[first + k, 0, word] = low[k] & ~high[k]
                planes[first + k, 1, word] = high[k] & ~low[k]
                planes[first + k, 2, word] = low[k] & high[k]
    return planes


@compiled
def _transpose_bytes(words: Words) -> None:
    """Swap byte j of word i with byte i of word j, among eight words."""
    for step, mask in ((4, 0x00000000FFFFFFFF), (2, 0x0000FFFF0000FFFF), (1, 0x00FF00FF00FF00FF)):
        for i in range(8):
            if not i & step:
                swapped = (words[i] >> np.uint64(8 * step) ^ words[i + step]) & np.uint64(mask)
                words[i] ^= swapped << np.uint64(8 * step)
                words[i + step] ^= swapped
