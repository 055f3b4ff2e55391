"""One-copy measurement settings for a list of Paulis, and how to share shots among them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import coo_array, csc_array, hstack

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.circuits.gates import Gate, bell_measurement
from bellscope.circuits.measuring import diagonalise, unbiased_bases
from bellscope.errors import OutOfReachError
from bellscope.estimators.tally import Viewer
from bellscope.kernels.first_fit import fit_commuting, fit_qubitwise
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, X, Y, Z
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup

MAX_SETTINGS = 200_000
MAX_CLIFFORD_SETTINGS = 20_000
_SHADOW_HITS = 150
"""Random bases for each Pauli. More would even out the counts, but labs pay for each circuit."""
_USUAL_SHADOW_SETTINGS = 20_000
_BALANCING_STEPS = 4
_WORST_ROW = 8
"""A power at which a sum over rows behaves like its largest term."""


@dataclass(frozen=True, eq=False)
class Design:
    """Settings for `paulis`, as blocks whose `shots` hold each setting's relative frequency."""

    paulis: PauliList
    blocks: tuple[Block, ...]
    random: bool = False
    """Random bases keep their frequencies, so that they serve later questions equally well."""

    @cached_property
    def hits(self) -> csc_array:
        """Which settings (columns) measure each Pauli (rows)."""
        viewer, parts = Viewer(self.paulis, choi=False), []
        for block in self.blocks:
            view = viewer.view(block)
            found = view.matches(block.bases).tocoo()
            places = (view.rows[found.row].astype(np.int32), found.col)
            shape = (len(self.paulis), len(block))
            parts.append(coo_array((np.ones(found.nnz, np.float32), places), shape=shape).tocsc())
        return hstack(parts, format="csc")

    def for_sum(self, variances: Floats, power: int = 1) -> Floats:
        """The parts of all shots that minimise the sum of (variance / shots)^power over rows."""
        shares = np.concatenate([block.shots for block in self.blocks]).astype(np.float64)
        members = self.hits.T
        for _ in range(0 if self.random else min(30, 10**8 // self.hits.nnz)):
            covered = np.maximum(self.hits @ shares, 1e-300)
            strain = variances / covered
            pull = members @ ((strain / strain.max()) ** power / covered)
            shares *= np.maximum(pull / pull.max(), 1e-9) ** (1 / (power + 1))
            shares /= shares.sum()
        return np.asarray(shares / shares.sum())

    def for_sums(self, variances: Floats) -> Floats:
        """The same for the largest variance of several sums, with a row of `variances` for each."""
        weights = np.ones(len(variances))
        shares = self.for_sum(weights @ variances)
        for _ in range(_BALANCING_STEPS if len(variances) > 1 else 0):
            totals = variances @ (1 / np.maximum(self.hits @ shares, 1e-100))
            weights *= np.maximum(totals / totals.max(), 1e-3)
            shares = self.for_sum(weights @ variances)
        return shares

    def variance_of_sums(self, variances: Floats) -> float:
        """The largest variance of a sum after one query, if its terms are uncorrelated."""
        return float((variances / (self.hits @ self.for_sums(variances))).sum(axis=1).max())

    def for_each(self, needs: Floats) -> Floats:
        """Few shots for each setting that give every row, if any setting hits it, its need."""
        shots = self.for_sum(needs, _WORST_ROW)
        for _ in range(1 if self.random else 3):
            covered = self.hits @ shots
            short = np.divide(needs, covered, out=np.zeros(len(needs)), where=covered > 0)
            if self.random:
                shots *= short.max()
            else:
                shots *= np.maximum.reduceat(short[self.hits.indices], self.hits.indptr[:-1])
        return np.asarray(shots)

    def blocks_with(self, shots: Ints) -> list[Block]:
        """The settings that got any shot."""
        parts = np.split(shots, np.cumsum([len(block) for block in self.blocks])[:-1])
        return [
            replace(block, shots=own).take(own > 0)
            for block, own in zip(self.blocks, parts, strict=True)
            if own.any()
        ]


def whole_shots(shares: Floats, total: int) -> Ints:
    """Exactly `total` shots in these proportions, and one for each setting if there are enough."""
    floor = int(total >= len(shares))
    edges = np.cumsum(shares) / shares.sum() * (total - floor * len(shares))
    return np.asarray(np.diff(np.rint(edges), prepend=0) + floor, np.int64)


def cheapest_for_rows(paulis: PauliList, needs: Floats, question: Setup, method: str) -> Design:
    """The groups that give each row its shots most cheaply; shallow ones if they do as well."""
    priority = np.round(np.log2(needs / needs.max()) / 2)
    return _cheapest(paulis, priority, question, method, lambda d: d.for_each(needs).sum())


def cheapest_for_sums(paulis: PauliList, variances: Floats, question: Setup, method: str) -> Design:
    """The groups that give sums the least variance; shallow ones if they do as well."""
    priority = variances.max(axis=0)
    return _cheapest(paulis, priority, question, method, lambda d: d.variance_of_sums(variances))


def _cheapest(
    paulis: PauliList,
    priority: Floats,
    question: Setup,
    method: str,
    cost: Callable[[Design], float],
) -> Design:
    choi = question.choi
    if method == "pauli":
        everywhere = np.full((1, paulis.qubits), Z, np.uint8)
        return Design(paulis, (_block(everywhere, choi, tuple(bell_measurement(question.qubits))),))
    if method == "prepare-measure" or not question.entangling:
        return qubitwise(paulis, priority, choi)
    deep = commuting(paulis, priority, choi)
    try:
        shallow = qubitwise(paulis, priority, choi)
    except OutOfReachError:
        return deep
    return deep if cost(deep) < 0.95 * cost(shallow) else shallow


def qubitwise(paulis: PauliList, priority: Floats, choi: bool) -> Design:
    """Groups that agree letter by letter, which need no two-qubit gate."""
    if is_complete(paulis):
        bases = np.array(list(product((X, Y, Z), repeat=paulis.qubits)), np.uint8)
    else:
        bases, placed = fit_qubitwise(_in_order(paulis, priority).codes, MAX_SETTINGS)
        _check_placed(placed, paulis, MAX_SETTINGS)
    return Design(paulis, (_block(bases, choi),))


def commuting(paulis: PauliList, priority: Floats, choi: bool) -> Design:
    """Groups that commute, each measured through a Clifford circuit."""
    everywhere = np.full((1, paulis.qubits), Z, np.uint8)
    if is_complete(paulis):
        return Design(
            paulis, tuple(_block(everywhere, choi, g) for g in unbiased_bases(paulis.qubits))
        )
    ordered = _in_order(paulis, priority)
    groups, independent = fit_commuting(
        to_words(ordered.x), to_words(ordered.z), MAX_CLIFFORD_SETTINGS
    )
    _check_placed(len(groups), paulis, MAX_CLIFFORD_SETTINGS)
    generators = np.flatnonzero(independent)
    generators = generators[np.argsort(groups[generators], kind="stable")]
    local, circuits = [], []
    for rows in np.split(generators, np.flatnonzero(np.diff(groups[generators])) + 1):
        if _agree(ordered.codes[rows]):
            local.append(ordered.codes[rows].max(axis=0))
        else:
            circuits.append(_block(everywhere, choi, diagonalise(ordered[rows])))
    return Design(paulis, (*([_block(np.array(local), choi)] if local else []), *circuits))


def count_commuting(paulis: PauliList, priority: Floats) -> float:
    """How many settings `commuting` makes, without making them; projected if too many."""
    if is_complete(paulis):
        return float(2**paulis.qubits + 1)
    ordered = _in_order(paulis, priority)
    groups, _ = fit_commuting(to_words(ordered.x), to_words(ordered.z), MAX_CLIFFORD_SETTINGS)
    return float((groups.max() + 1) * len(paulis) / len(groups))


def random_bases(paulis: PauliList, choi: bool, most: float, rng: np.random.Generator) -> Design:
    """Uniformly random local bases: at most `most` draws, and a repeated one listed once."""
    draws = min(shadow_draws(paulis), max(most, 1))
    if min(draws, 3.0 ** min(paulis.qubits, 20)) > MAX_SETTINGS:
        raise OutOfReachError(
            f"random bases would need {draws:.1e} circuits to hit Paulis of weight "
            f"{paulis.weights.max()}; the limit is {MAX_SETTINGS:,}. Use --method auto"
        )
    drawn = PauliList(rng.integers(X, Z + 1, (int(draws), paulis.qubits), np.uint8))
    bases, places = drawn.unique()
    return Design(paulis, (Block(bases.codes, np.bincount(places), choi=choi),), random=True)


def shadow_draws(paulis: PauliList) -> float:
    rarity = 3.0 ** min(paulis.weights.max(), 500)
    enough_to_hit_all = rarity * (math.log(len(paulis)) + 7)
    return float(max(min(_SHADOW_HITS * rarity, _USUAL_SHADOW_SETTINGS), enough_to_hit_all))


def _block(bases: Bytes, choi: bool, gates: tuple[Gate, ...] = ()) -> Block:
    filled = np.where(bases == 0, np.uint8(Z), bases)
    return Block(filled, np.ones(len(bases), np.int64), choi=choi, gates=gates)


def _agree(codes: Bytes) -> bool:
    return bool(((codes == 0) | (codes == codes.max(axis=0))).all())


def is_complete(paulis: PauliList) -> bool:
    """Whether so many of all Paulis are wanted that the best design for all is the best here."""
    return paulis.qubits <= MAX_QUBITS_FOR_ALL and len(paulis) >= 0.9 * 4**paulis.qubits - 0.6


def _in_order(paulis: PauliList, priority: Floats) -> PauliList:
    return paulis[np.lexsort((-paulis.weights, -priority))]


def _check_placed(placed: int, paulis: PauliList, most: int) -> None:
    if placed < len(paulis):
        raise OutOfReachError(
            f"measuring these {len(paulis):,} Paulis one copy at a time takes more than the limit "
            f"of {most:,} circuits. Screen them with --method two-copy, or raise --epsilon"
        )


def count_measured(design: Design, paulis: PauliList) -> int:
    """How many of `paulis`, which include the design's own, its settings measure."""
    if len(paulis) == len(design.paulis):
        return len(paulis)
    return max(len(np.unique(Design(paulis, design.blocks).hits.indices)), len(design.paulis))
