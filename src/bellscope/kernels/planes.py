"""Bit planes: one row for each bit of a shot, 64 shots to a word."""

import numpy as np

from bellscope.arrays import Array, Bytes, Words
from bellscope.kernels.jit import compiled
from bellscope.kernels.simd import TILE


def plane_words(shots: int) -> int:
    """Planes are padded with zeros to a whole number of tiles."""
    return -(-shots // (64 * TILE)) * TILE


def to_planes(packed: Bytes, width: int) -> Words:
    """Transpose rows of packed bits."""
    planes = np.zeros((8 * packed.shape[1], plane_words(len(packed))), np.uint64)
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


@compiled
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
                    target[j] = (((eights[j] >> np.uint64(bit)) & low_bits) * gather) >> np.uint64(
                        56
                    )


@compiled
def letter_planes(codes: Bytes, words: int) -> Words:
    """Bit j of `planes[k, letter - 1]` says whether `codes[j, k]` is that letter."""
    rows, qubits = codes.shape
    planes = np.zeros((qubits, 3, words), np.uint64)
    low, high = np.empty(qubits, np.uint64), np.empty(qubits, np.uint64)
    one = np.uint64(1)
    for word in range((rows + 63) // 64):
        low[:] = 0
        high[:] = 0
        for bit in range(min(64, rows - 64 * word)):
            row = codes[64 * word + bit]
            for k in range(qubits):
                low[k] |= (np.uint64(row[k]) & one) << np.uint64(bit)
                high[k] |= (np.uint64(row[k]) >> one) << np.uint64(bit)
        for k in range(qubits):
            planes[k, 0, word] = low[k] & ~high[k]
            planes[k, 1, word] = high[k] & ~low[k]
            planes[k, 2, word] = low[k] & high[k]
    return planes
