"""Count, for each Pauli, the shots that bear on it and those that read -1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from bellscope import progress
from bellscope.arrays import Bools, Bytes, Floats, Ints, Words
from bellscope.circuits.measuring import conjugate
from bellscope.kernels.matching import count_by_basis, count_by_shot, list_matches
from bellscope.kernels.parity import Parities
from bellscope.kernels.planes import columns_to_planes, from_words, letter_planes, to_planes
from bellscope.kernels.workers import as_finished
from bellscope.paulis.lists import PauliList, Y, Z
from bellscope.runs.blocks import Block
from bellscope.runs.pieces import LoadedPiece, Piece
from bellscope.stats.binomial import Number, mean_interval

_FEW_SHOTS = 32
"""With fewer shots in each basis, matching shot by shot is faster. By hand: half a word."""


@dataclass(frozen=True, eq=False)
class Tally:
    """For each Pauli, its shots and how many of them read -1."""

    shots: Ints
    odd: Ints

    @classmethod
    def empty(cls, size: int) -> Tally:
        return cls(np.zeros(size, np.int64), np.zeros(size, np.int64))

    @property
    def mean(self) -> Floats:
        """NaN where there is no shot."""
        return (self.shots - 2.0 * self.odd) / np.where(self.shots > 0, self.shots, np.nan)

    def interval(self, alpha: Number) -> tuple[Floats, Floats]:
        return mean_interval(self.odd, self.shots, alpha)

    def negated(self, where: Bools) -> Tally:
        return Tally(self.shots, np.where(where, self.shots - self.odd, self.odd))

    def add(self, rows: Ints | slice, other: Tally) -> None:
        self.shots[rows] += other.shots
        self.odd[rows] += other.odd


@dataclass(frozen=True, eq=False)
class View:
    """Paulis as a block's readout meets them, after its gates: `rows` become ± `codes`."""

    rows: Ints
    codes: Bytes
    negative: Bools

    @classmethod
    def plain(cls, paulis: PauliList) -> View:
        return cls(np.arange(len(paulis)), paulis.codes, np.zeros(len(paulis), np.bool_))

    def __getitem__(self, chosen: Bools) -> View:
        return View(self.rows[chosen], self.codes[chosen], self.negative[chosen])

    def matches(self, bases: Bytes) -> csr_array:
        """Which of `bases` (columns) measure each of these strings (rows)."""
        starts, columns = list_matches(self.codes, letter_planes(bases, (len(bases) + 63) // 64))
        ones = np.ones(len(columns), np.bool_)
        return csr_array((ones, columns, starts), shape=(len(self.rows), len(bases)))


class Viewer:
    """Conjugates one list of Paulis by the gates of each of many blocks."""

    def __init__(self, paulis: PauliList, choi: bool) -> None:
        self.paulis = paulis
        # A transfer-matrix entry is the Choi state's expectation with the input transposed.
        inputs = paulis.codes[:, : paulis.qubits // 2 if choi else 0]
        self._transposed = has_odd_ys(PauliList(inputs))

    @cached_property
    def _planes(self) -> tuple[Words, Words]:
        return columns_to_planes(self.paulis.x), columns_to_planes(self.paulis.z)

    def view(self, block: Block) -> View:
        size = len(self.paulis)
        if not block.gates:
            return View(np.arange(size), np.ascontiguousarray(self.paulis.codes), self._transposed)
        x, z, negative = conjugate(block.gates, *self._planes)
        unreadable = np.bitwise_or.reduce(x[(block.bases == Z).all(axis=0)], axis=0)
        rows = np.flatnonzero(from_words(~unreadable, size))

        def bits(planes: Words) -> Bools:
            return np.asarray(planes[..., rows >> 6] >> (rows & 63).astype(np.uint64) & 1 == 1)

        codes = np.ascontiguousarray(PauliList.from_bits(bits(x).T, bits(z).T).codes)
        return View(rows, codes, bits(negative) ^ self._transposed[rows])


def tally_one_copy(view: View, pieces: Sequence[Piece]) -> Tally:
    """The tally of each row of `view`."""
    count = partial(count_in_bases, view.codes)
    return _total(count, pieces, len(view.rows)).negated(view.negative)


def count_in_bases(codes: Bytes, piece: Piece | LoadedPiece) -> Tally:
    """Tally strings on the shots of one piece."""
    bases, counts, packed = piece.bases, piece.counts, piece.load()
    outcomes = to_planes(packed, bases.shape[1])
    if len(packed) >= _FEW_SHOTS * len(bases):
        planes, edges = letter_planes(bases, (len(bases) + 63) // 64), np.r_[0, np.cumsum(counts)]
        return Tally(*count_by_basis(codes, planes, edges, outcomes))
    if len(packed) > len(bases):
        bases = np.repeat(bases, counts, axis=0)
    return Tally(*count_by_shot(codes, letter_planes(bases, outcomes.shape[1]), outcomes))


def tally_two_copies(paulis: PauliList, pieces: Sequence[Piece]) -> Tally:
    """The tally of P⊗P for each Pauli P, whose mean estimates the square."""
    count = partial(_count_two_copies, Parities(paulis.codes), paulis.qubits)
    return _total(count, pieces if len(paulis) else [], len(paulis)).negated(has_odd_ys(paulis))


def _count_two_copies(parities: Parities, pairs: int, piece: Piece | LoadedPiece) -> Tally:
    odd = parities.count_odd(bell_planes(piece.load(), pairs))
    return Tally(np.full(len(odd), piece.counts.sum()), odd)


def bell_planes(packed: Bytes, pairs: int) -> Words:
    """What each pair reads for XX, -YY and ZZ."""
    planes = to_planes(packed, 2 * pairs)
    return np.stack([planes[:pairs], planes[:pairs] ^ planes[pairs:], planes[pairs:]], axis=1)


def has_odd_ys(paulis: PauliList) -> Bools:
    return np.asarray(np.count_nonzero(paulis.codes == Y, axis=1) % 2 == 1)


def _total(count: Callable[[Piece], Tally], pieces: Sequence[Piece], size: int) -> Tally:
    total = Tally.empty(size)
    with progress.task("Reading shots", sum(map(len, pieces))) as advance:
        for piece, part in as_finished(count, pieces):
            total.add(slice(None), part)
            advance(len(piece))
    return total
