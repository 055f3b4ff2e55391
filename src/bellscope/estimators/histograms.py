"""One-copy shots as the outcomes of each setting, with how often each was seen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats, Ints, Words
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.shots import unpack


@dataclass(frozen=True, eq=False)
class Histograms:
    """Setting j has the entries from `edges[j]` up to `edges[j + 1]`. An outcome may recur."""

    edges: Ints
    bits: Bytes
    counts: Ints

    @classmethod
    def of(cls, pieces: Sequence[Piece], setting_of_row: Sequence[Ints]) -> Histograms:
        """The bits that were read, given the setting of each circuit in each piece."""
        settings, outcomes, counts = [], [], []
        for piece, of_row in zip(pieces, setting_of_row, strict=True):
            packed, setting = piece.load(), np.repeat(of_row, piece.counts)
            # Counts arrive sorted by outcome, so equal shots are neighbours.
            changes = (packed[1:] != packed[:-1]).any(axis=1) | (setting[1:] != setting[:-1])
            first = np.flatnonzero(np.r_[True, changes])
            settings.append(setting[first])
            outcomes.append(unpack(packed[first], piece.shape.width)[:, -piece.shape.wires :])
            counts.append(np.diff(first, append=len(packed)))
        setting = np.concatenate(settings)
        order, edges = np.argsort(setting, kind="stable"), np.r_[0, np.cumsum(np.bincount(setting))]
        return cls(edges, np.vstack(outcomes)[order], np.concatenate(counts)[order])

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def settings(self) -> Ints:
        """Each entry's setting."""
        return np.repeat(np.arange(len(self)), np.diff(self.edges))

    @cached_property
    def shots(self) -> Floats:
        return np.bincount(self.settings, self.counts, len(self)).astype(np.float64)

    def entries(self, settings: Ints) -> tuple[Ints, Ints]:
        """The entries of some settings, and for each the place of its setting among them."""
        sizes = self.edges[settings + 1] - self.edges[settings]
        return in_stretches(self.edges[settings], sizes), np.repeat(np.arange(len(sizes)), sizes)

    def signs(self, entries: Ints, qubits: Bools) -> Floats:
        """The product of the outcomes ±1 of some qubits."""
        ones = np.bitwise_count(self._words[entries] & to_words(qubits[None])).sum(axis=1)
        return np.asarray(1.0 - 2 * (ones & 1))

    @cached_property
    def _words(self) -> Words:
        return to_words(self.bits)


def count_outcomes(
    pieces: Sequence[Piece], width: int, decode: Callable[[Bytes], PauliList]
) -> tuple[Bytes, Ints]:
    """Each piece's distinct shots, once decoded into `width` codes, and their counts."""
    codes, counts = [np.zeros((0, width), np.uint8)], [np.zeros(0, np.int64)]
    for piece in pieces:
        shape = piece.shape
        distinct, places = decode(unpack(piece.load(), shape.width * shape.copies)).unique()
        codes.append(distinct.codes)
        counts.append(np.bincount(places))
    return np.vstack(codes), np.concatenate(counts)


def in_stretches(starts: Ints, sizes: Ints) -> Ints:
    """The ranges from each start to start + size, concatenated."""
    offsets = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return np.asarray(offsets + np.arange(len(offsets)))
