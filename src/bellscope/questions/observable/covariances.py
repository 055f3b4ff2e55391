"""What earlier shots say of how the terms of a setting vary together.

A setting's own shots give a sample covariance. Where they are few or none, a mixture of product
states stands in: the outcomes in the observables' main basis, which for a molecule are its
determinants. Both only guide a plan. No value and no interval assumes either.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats, Ints, Words
from bellscope.circuits.gates import Gate
from bellscope.estimators.shot_sums import shot_words
from bellscope.estimators.tally import View, Viewer
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import PauliList, X, Y, Z
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_MIXTURE_SHOTS = 8
"""The shots that the mixture counts for, for each term of a setting."""
_MODEL_RIDGE, _RIDGE_SHOTS, _UNSEEN = 0.01, 2500, 2
"""Added to each variance: the first for what the mixture lacks, halved by the second's number of
a setting's own shots; and the third over all shots, for outcomes too rare to have been seen."""
_MOST_SHOTS, _MOST_STATES = 1 << 16, 1 << 11
"""Of a setting's earlier shots, about so many are read; and of the mixture's states."""

Key = tuple[tuple[Gate, ...], bytes]


class Outcomes(NamedTuple):
    """Distinct outcomes as rows of words, and how often each was seen."""

    words: Words
    counts: Ints

    @classmethod
    def of(cls, shots: Words) -> Outcomes:
        # Single words sort many times faster than rows.
        keys = shots if shots.shape[1] == 1 else shots.view(f"V{8 * shots.shape[1]}")
        _, first, counts = np.unique(keys.ravel(), return_index=True, return_counts=True)
        return cls(shots[first], counts)

    def signs(self, masks: Words, negative: Bools) -> Floats:
        """[string, outcome]: ±1, for the parity under each mask."""
        odd = np.tile(negative.astype(np.uint8)[:, None], len(self.counts))
        for mask, words in zip(masks.T, self.words.T, strict=True):
            odd ^= np.bitwise_count(mask[:, None] & words) & 1
        return 1.0 - 2.0 * odd

    @property
    def chances(self) -> Floats:
        return np.asarray(self.counts / max(self.counts.sum(), 1))


@dataclass(frozen=True, eq=False)
class Group:
    """One setting, and the terms that it is used for."""

    setting: Block
    rows: Ints
    """In rising order."""
    covariance: Floats
    """Of one shot's outcomes, corrected for noise."""
    ridge: float
    """What to add to each variance, so that a split does not rely on the covariance too far."""
    shots: int
    """Those that it has had."""

    @property
    def key(self) -> Key:
        return self.setting.gates, self.setting.bases.tobytes()

    def only(self, kept: Bools) -> Group:
        return replace(self, rows=self.rows[kept], covariance=self.covariance[np.ix_(kept, kept)])


def main_basis(paulis: PauliList, sizes: Floats) -> Bytes:
    """On each qubit, the letter of the terms with the largest coefficients in all."""
    letters = np.array([Z, X, Y], np.uint8)
    totals = [sizes @ (paulis.codes == letter) for letter in letters]
    return np.asarray(letters[np.argmax(totals, axis=0)])


class Covariances:
    def __init__(self, record: Record, paulis: PauliList, basis: Bytes, factor: Floats) -> None:
        """`basis` is the main one, and `factor` is what noise does to each of the terms."""
        self._record, self._basis, self._factor, self.paulis = record, basis, factor, paulis
        self._viewer = Viewer(paulis, record.setup.choi)

    @property
    def mixture_shots(self) -> int:
        return int(self._mixture.counts.sum())

    def means(self) -> Floats:
        """Of the terms in the mixture."""
        masks, negative, flips = self._on_mixture
        rows, means = np.flatnonzero(flips == 0), np.zeros(len(flips))
        means[rows] = self._mixture.signs(masks[rows], negative[rows]) @ self._mixture.chances
        return np.clip(means / self._factor, -1, 1)

    def of_mixture(self, rows: Ints) -> Floats:
        """Two terms are correlated only if they flip the same qubits of a product state."""
        masks, negative, flips = self._on_mixture
        signs, chances = self._mixture.signs(masks[rows], negative[rows]), self._mixture.chances
        flips = flips[rows]
        moments = (signs * chances) @ signs.T * (flips[:, None] == flips)
        np.fill_diagonal(moments, 1)
        means = signs @ chances * (flips == 0)
        return self._corrected(moments - np.outer(means, means), rows)

    def ridge(self, own_shots: int = 0) -> float:
        seen = max(own_shots, self.mixture_shots)
        return _MODEL_RIDGE / (1 + own_shots / _RIDGE_SHOTS) + _UNSEEN / (seen + 10 * _UNSEEN)

    def groups(self, blocks: list[Block]) -> list[Group]:
        """One for each distinct setting of these blocks that measures any term."""
        found: dict[Key, Group] = {}
        for block in blocks:
            view = self._viewer.view(block)
            hits = view.matches(block.bases).tocsc()
            for row, places in enumerate(np.split(hits.indices, hits.indptr[1:-1])):
                if len(places) and (key := (block.gates, block.bases[row].tobytes())) not in found:
                    found[key] = self._group(block.take(slice(row, row + 1)), view[places], key)
        return list(found.values())

    def _group(self, setting: Block, view: View, key: Key) -> Group:
        covariance, seen = self.of_mixture(view.rows), self._outcomes(key)
        if (shots := int(seen.counts.sum())) > 1:
            signs = seen.signs(to_words(view.codes != 0), view.negative)
            sample = self._corrected(np.atleast_2d(np.cov(signs, fweights=seen.counts)), view.rows)
            trust = _MIXTURE_SHOTS * len(view.rows) if self.mixture_shots else len(view.rows)
            covariance += (sample - covariance) * (shots - 1) / (shots - 1 + trust)
        return Group(setting, view.rows, covariance, self.ridge(shots), shots)

    def _corrected(self, covariance: Floats, rows: Ints) -> Floats:
        return np.asarray(covariance / np.outer(self._factor[rows], self._factor[rows]))

    @cached_property
    def _mixture(self) -> Outcomes:
        words, counts = self._outcomes(((), self._basis.tobytes()))
        if len(counts) > _MOST_STATES:
            counts = np.random.default_rng(0).multivariate_hypergeometric(counts, _MOST_STATES)
        return Outcomes(words[counts > 0], counts[counts > 0])

    @cached_property
    def _on_mixture(self) -> tuple[Words, Bools, Ints]:
        """What each term does to a product state of the main basis.

        It multiplies it by a parity under a mask and by a sign, and flips a set of qubits. The sets
        are numbered, with 0 for the empty one.
        """
        view = self._viewer.view(Block(self._basis[None], np.ones(1, np.int64)))
        # Renaming X, Y and Z in a cycle keeps their products. This makes the main basis all Z.
        renamed = PauliList(np.where(view.codes, (view.codes + 5 - self._basis) % 3 + 1, 0))
        negative = view.negative ^ (np.count_nonzero(renamed.codes == Y, axis=1) % 4 >= 2)
        flips = PauliList(np.pad(renamed.x, ((1, 0), (0, 0))).astype(np.uint8)).unique()[1][1:]
        return to_words(renamed.z), negative, flips

    def _outcomes(self, key: Key) -> Outcomes:
        nothing = np.zeros((0, -(-len(self._basis) // 64)), np.uint64)
        return Outcomes.of(np.vstack([nothing, *self._shots.get(key, [])]))

    @cached_property
    def _shots(self) -> dict[Key, list[Words]]:
        """Each setting's shots, as rows of words."""
        found, rng = defaultdict(list), np.random.default_rng(0)
        for index, round_ in enumerate(self._record.rounds):
            for number, block in enumerate(round_.blocks):
                if (block.source, block.copies) != ("subject", 1):
                    continue
                bases, setting = PauliList(block.bases).unique()
                kept = _MOST_SHOTS / np.bincount(setting, block.shots)
                for piece in self._record.pieces(index, number):
                    circuits = np.split(shot_words(piece).T, piece.edges[1:-1])
                    for row, shots in zip(setting[piece.rows].tolist(), circuits, strict=True):
                        chosen = shots[rng.random(len(shots)) < kept[row]]
                        found[block.gates, bases.codes[row].tobytes()].append(chosen)
        return found
