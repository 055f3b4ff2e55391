"""Measured bits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Array, Bytes, Floats
from bellscope.errors import InputError

# For one file. Chosen by hand, so that a mistyped count is refused before it fills the memory.
MAX_SHOTS = 100_000_000
MAX_BYTES = 1 << 32


def row_bytes(width: int) -> int:
    return (width + 7) // 8


def pack(bits: Array) -> Bytes:
    """Rows of bits as rows of bytes: bit k has weight 2^(k % 8) in byte k // 8."""
    return np.packbits(bits, axis=1, bitorder="little")


def unpack(packed: Bytes, width: int) -> Bytes:
    return np.unpackbits(packed, axis=1, count=width, bitorder="little")


def check_size(shots: int, width: int) -> None:
    """Refuse more shots than one file may hold, before they are laid out in memory."""
    if shots > MAX_SHOTS:
        raise InputError(
            f"{shots:,} shots is more than the limit of {MAX_SHOTS:,} for one file. "
            "Check the counts, or add them in parts"
        )
    if shots * row_bytes(width) > MAX_BYTES:
        raise InputError(
            f"{shots:,} shots of {width} bits is more than the limit of "
            f"{MAX_BYTES >> 30} GiB for one file. Add them in parts"
        )


@dataclass(frozen=True, eq=False)
class Shots:
    """One row of `pack`ed bits per shot, with the padding zero. Their order means nothing."""

    packed: Bytes
    width: int
    circuit: str | None = None
    """The name of the circuit that gave them, where the result itself records one."""

    @classmethod
    def from_bits(cls, bits: Array) -> Shots:
        """From an array of 0 and 1 with one row per shot, column k for bit k."""
        return cls(pack(bits), bits.shape[1])

    def __len__(self) -> int:
        return len(self.packed)

    def bits(self) -> Bytes:
        return unpack(self.packed, self.width)


@dataclass(frozen=True, eq=False)
class BasisShots:
    """Single-copy shots in local bases: `counts[j]` shots in `bases[j]`, then those of the next."""

    bases: Bytes
    counts: Array
    shots: Shots
    inputs: tuple[Bytes, Bytes] | None = None
    """For a channel: the Pauli of which each input is an eigenstate, and 1 where that is -1."""
    rotated: bool = False
    """Whether the bases are not Pauli bases, so that `bases` means nothing."""
    axes: Floats | None = None
    """If those were recorded: the Bloch vector of each qubit's outcome 0."""
    depths: Array | None = None
    """For twirled repeats of a layer on an eigenstate of the basis: how many."""
    times: Floats | None = None
    """For quenches: how long the Hamiltonian acted on each input."""


@dataclass(frozen=True, eq=False)
class Readouts:
    """Shots of known bits: `counts[j]` of the state `prepared[j]`, then those of the next."""

    prepared: Bytes
    counts: Array
    shots: Shots
