"""One round's shots, each weighted so that together they add up to the observables."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Floats, Ints, Words
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.readings import Reading
from bellscope.estimators.tally import Viewer
from bellscope.kernels.deviations import add_moments, shuffle_within
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import PauliList, PauliSums
from bellscope.runs.blocks import Block, Split
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record


class _SplitWeights(NamedTuple):
    """A block's split, as the weights of single shots."""

    settings: Ints
    """Each circuit's setting. A last one stands for any that the split does not name."""
    entries: csr_array
    """[setting, term]: the row of `weights`. Row 0 has zeros, and so has the last setting."""
    weights: Floats
    totals: Floats
    """[term, observable]: the weights of all its shots together."""


class ShotSums:
    """A term's weights add up to its coefficient, so the sums are unbiased for any split."""

    def __init__(self, record: Record, reading: Reading, operators: PauliSums, planned: bool):
        blocks = enumerate(record.rounds[reading.round].blocks)
        self._blocks = {j: b for j, b in blocks if (b.source, b.copies) == ("subject", 1)}
        self._pieces = {number: record.pieces(reading.round, number) for number in self._blocks}
        self._reading, self._operators = reading, operators
        taken = sum(len(piece) for pieces in self._pieces.values() for piece in pieces)
        wanted = sum(int(block.shots.sum()) for block in self._blocks.values())
        self.filled = min(taken / wanted, 1)
        """The part of the round's shots that it has."""
        self._splits = {
            number: self._split_weights(block, block.split, self._pieces[number])
            for number, block in self._blocks.items()
            if planned and block.split
        }
        left = operators.coefficients.T
        if self._splits:
            left = csr_array(left.toarray() - sum(part.totals for part in self._splits.values()))
        each = (reading.weight > 0) / np.maximum(reading.tally.shots, 1)
        self._even = csr_array(left.multiply(each[:, None]))
        """[term, observable]: the weight that every shot of a term has besides."""
        self._even.eliminate_zeros()

    def moments(self, viewer: Viewer, history: Floats) -> Floats:
        """A row for the observables' sums, then for each field of a `Wager`'s spread.

        `history` has the terms' summed outcomes and their numbers, and advances.
        """
        moments, shuffler = np.zeros((5, len(self._operators))), np.random.default_rng(0)
        for number, block in self._blocks.items():
            view, factors = viewer.view(block), self._factors(number)
            view = view[self._reading.weight[view.rows] > 0]
            strings = to_words(view.codes != 0), 1.0 - 2 * view.negative
            seen = np.ascontiguousarray(history[:, view.rows])
            for piece in self._pieces[number]:
                hits = view.matches(piece.bases).tocsc()
                starts, terms = hits.indptr.astype(np.int64), hits.indices.astype(np.int64)
                circuits = np.repeat(piece.rows, np.diff(starts))
                entries = self._entries(number, circuits, view.rows[terms], factors)
                shots = shot_words(piece)
                # Counts arrive sorted by outcome, and a mean must not foresee the next shot.
                shuffle_within(shots, piece.edges, shuffler.random(len(piece)))
                add_moments(shots, piece.edges, (starts, terms), strings, entries, seen, moments)
            history[:, view.rows] = seen
        return moments

    def calibrated_parts(self) -> tuple[Factor, csr_array]:
        """The factors that the sums were divided by, and each sum's part that rests on each."""
        reading, by_block = self._reading, self._reading.by_block
        if by_block is None or not self._splits:
            return reading.factor, csr_array(self._operators.coefficients.multiply(reading.value))
        terms = by_block.paulis
        portions = self._even[terms].toarray() * by_block.shots[:, None]
        for number, split in self._splits.items():
            portions[by_block.blocks == number] += split.totals[terms[by_block.blocks == number]]
        return by_block.factor, csr_array(portions.T * reading.value[terms])

    def _factors(self, number: int) -> Floats:
        """What the noise of one block does to each term."""
        factors, by_block = self._reading.factor.value.copy(), self._reading.by_block
        if by_block is not None and self._splits:
            rows = by_block.blocks == number
            factors[by_block.paulis[rows]] = by_block.factor.value[rows]
        return factors

    def _entries(
        self, number: int, circuits: Ints, terms: Ints, factors: Floats
    ) -> tuple[Ints, Ints, Floats]:
        """For each of these terms in its circuit: the observables, and their weights on a shot."""
        table = self._even[terms]
        if (split := self._splits.get(number)) and len(terms):
            rows = split.entries[split.settings[circuits], terms]
            table = csr_array(table.toarray() + split.weights[rows])
        weights = table.data / np.repeat(factors[terms], np.diff(table.indptr))
        return table.indptr.astype(np.int64), table.indices.astype(np.int64), weights

    def _split_weights(self, block: Block, split: Split, pieces: list[Piece]) -> _SplitWeights:
        count, usable = len(split.bases), self._reading.weight > 0
        settings = PauliList(np.vstack([split.bases, block.bases])).unique()[1][count:]
        settings = np.minimum(settings, count)
        wanted, taken = np.bincount(settings, block.shots, count + 1), np.zeros(count + 1)
        for piece in pieces:
            np.add.at(taken, settings[piece.rows], piece.counts)
        expected = np.maximum(self.filled * wanted[split.settings], 1)
        weights = split.portions * (usable[split.terms] / expected)[:, None]
        totals = np.zeros((len(usable), len(self._operators)))
        np.add.at(totals, split.terms, weights * taken[split.settings, None])
        places = np.arange(1, len(weights) + 1), (split.settings, split.terms)
        entries = csr_array(places, shape=(count + 1, len(usable)))
        return _SplitWeights(settings, entries, np.pad(weights, ((1, 0), (0, 0))), totals)


def shot_words(piece: Piece) -> Words:
    """[word, shot]: the bits that were read, with the twirl undone."""
    packed = piece.load()
    padded = np.zeros((len(packed), -(-packed.shape[1] // 8) * 8), np.uint8)
    padded[:, : packed.shape[1]] = packed
    return np.ascontiguousarray(padded.view(np.uint64).T)
