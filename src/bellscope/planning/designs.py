"""One-copy measurement settings for a list of Paulis, and how to share shots among them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.circuits.gates import Gate
from bellscope.circuits.measuring import diagonalise, unbiased_bases
from bellscope.errors import OutOfReachError
from bellscope.estimators.tally import Viewer
from bellscope.kernels.first_fit import fit_commuting, fit_qubitwise
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, X, Y, Z
from bellscope.runs.blocks import Block

MAX_SETTINGS, MAX_CLIFFORD_SETTINGS = 200_000, 20_000
"""In a round. Chosen by hand, above what a lab would run; a Clifford setting has its own gates."""
LARGEST_POWER = 500
"""3 to this power is still a float."""
_BALANCING_STEPS, _WORST_ROW = 4, 8
"""Chosen by hand: the passes that even out several sums, and a power at which a sum over rows
behaves like its largest term."""
DEEP_MUST_SAVE = 0.95
"""Chosen by hand, so that shallow circuits win a near tie."""


@dataclass(frozen=True, eq=False)
class Design:
    """Settings for `paulis`, as blocks whose `shots` hold each setting's relative frequency."""

    paulis: PauliList
    blocks: tuple[Block, ...]
    random: bool = False
    """Random bases keep their frequencies, so that they serve later questions equally well."""
    may_entangle: bool = False
    """Whether the method would run any commuting groups in their place."""

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    @cached_property
    def hits(self) -> csc_array:
        """Which settings (columns) measure each Pauli (rows)."""
        viewer, parts = Viewer(self.paulis, choi=False), []
        for block in self.blocks:
            view = viewer.view(block)
            found = view.matches(block.bases).tocsc()
            rows = view.rows.astype(np.int32)[found.indices]
            entries = np.ones(found.nnz, np.float32), rows, found.indptr.astype(np.int32)
            parts.append(csc_array(entries, shape=(len(self.paulis), len(block))))
        return parts[0] if len(parts) == 1 else hstack(parts, format="csc")

    def for_sum(self, variances: Floats, power: int = 1) -> Floats:
        """The parts of all shots that minimise the sum of (variance / shots)^power over rows."""
        shares = np.concatenate([block.shots for block in self.blocks]).astype(np.float64)
        members = self.hits.T
        for _ in range(0 if self.random else min(30, 10**8 // self.hits.nnz)):
            covered = np.maximum(self.hits @ shares, 1e-300)
            errors = variances / covered
            gradient = members @ ((errors / errors.max()) ** power / covered)
            shares *= np.maximum(gradient / gradient.max(), 1e-9) ** (1 / (power + 1))
            shares /= shares.sum()
        return np.asarray(shares / shares.sum())

    def for_sums(self, variances: csr_array) -> Floats:
        """The same for the largest variance of several sums, with a row of `variances` for each."""
        weights = np.ones(variances.shape[0])
        shares = self.for_sum(weights @ variances)
        for _ in range(_BALANCING_STEPS if len(weights) > 1 else 0):
            totals = variances @ (1 / np.maximum(self.hits @ shares, 1e-100))
            weights *= np.maximum(totals / totals.max(), 1e-3)
            shares = self.for_sum(weights @ variances)
        return shares

    def variance_of_sums(self, variances: csr_array) -> float:
        """The largest variance of a sum after one query, if its terms are uncorrelated."""
        return float(np.max(variances @ (1 / (self.hits @ self.for_sums(variances)))))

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


@dataclass(frozen=True, eq=False)
class Aim:
    """What settings are wanted for."""

    paulis: PauliList
    priority: Floats
    """Paulis of higher priority are grouped first."""
    cost: Callable[[Design], float]
    budget: float
    needs: Floats | None = None
    """The shots that each Pauli needs, where that is known."""

    @classmethod
    def for_rows(cls, paulis: PauliList, needs: Floats, budget: float = math.inf) -> Aim:
        priority = np.round(np.log2(needs / needs.max()) / 2)
        return cls(paulis, priority, lambda design: design.for_each(needs).sum(), budget, needs)

    @classmethod
    def for_sums(cls, paulis: PauliList, variances: csr_array, budget: float = math.inf) -> Aim:
        priority = variances.max(axis=0).toarray().ravel()
        return cls(paulis, priority, lambda design: design.variance_of_sums(variances), budget)


def with_shots(blocks: Sequence[Block], shots: Ints) -> list[Block]:
    """The blocks with these shots for their settings in turn, and without those that get none."""
    parts = np.split(shots, np.cumsum([len(block) for block in blocks])[:-1])
    pairs = zip(blocks, parts, strict=True)
    return [replace(block, shots=part).take(part > 0) for block, part in pairs if part.any()]


def whole_shots(shares: Floats, total: int) -> Ints:
    """Exactly `total` shots in these proportions, and one for each setting if there are enough."""
    floor = int(total >= len(shares))
    edges = np.cumsum(shares) / shares.sum() * (total - floor * len(shares))
    return np.asarray(np.diff(np.rint(edges), prepend=0) + floor, np.int64)


def cheapest(aim: Aim, choi: bool, entangling: bool) -> Design:
    """The groups that reach an aim most cheaply; shallow ones if they do as well."""
    if not entangling:
        return qubitwise(aim.paulis, aim.priority, choi)
    best = commuting(aim.paulis, aim.priority, choi)
    with suppress(OutOfReachError):
        shallow = qubitwise(aim.paulis, aim.priority, choi)
        best = best if aim.cost(best) < DEEP_MUST_SAVE * aim.cost(shallow) else shallow
    return replace(best, may_entangle=True)


def qubitwise(paulis: PauliList, priority: Floats, choi: bool) -> Design:
    """Groups that commute qubit-wise, which need no two-qubit gate."""
    if is_complete(paulis):
        bases = np.array(list(product((X, Y, Z), repeat=paulis.qubits)), np.uint8)
    else:
        bases, placed = fit_qubitwise(_in_order(paulis, priority).codes, MAX_SETTINGS)
        _check_placed(placed, paulis, MAX_SETTINGS)
    return Design(paulis, (_local_block(bases, choi),))


def commuting(paulis: PauliList, priority: Floats, choi: bool) -> Design:
    """Groups that commute, each measured through a Clifford circuit."""
    if is_complete(paulis):
        return Design(
            paulis,
            tuple(clifford_block(g, paulis.qubits, choi) for g in unbiased_bases(paulis.qubits)),
        )
    ordered = _in_order(paulis, priority)
    groups, independent = fit_commuting(
        to_words(ordered.x), to_words(ordered.z), MAX_CLIFFORD_SETTINGS
    )
    _check_placed(len(groups), paulis, MAX_CLIFFORD_SETTINGS)
    generators = np.flatnonzero(independent)
    generators = generators[np.argsort(groups[generators], kind="stable")]
    members = np.split(generators, np.flatnonzero(np.diff(groups[generators])) + 1)
    return Design(paulis, joined([setting_for(ordered[rows], choi) for rows in members]))


def setting_for(strings: PauliList, choi: bool) -> Block:
    """The one setting that measures these commuting strings, in local bases if they allow it."""
    if _agree(strings.codes):
        return _local_block(strings.codes.max(axis=0)[None], choi)
    return clifford_block(diagonalise(strings), strings.qubits, choi)


def joined(settings: Sequence[Block]) -> tuple[Block, ...]:
    """One block for all the local settings, in their order, and then the others."""
    local = [block for block in settings if not block.gates]
    first = [_local_block(np.vstack([b.bases for b in local]), local[0].choi)] if local else []
    return (*first, *(block for block in settings if block.gates))


def count_commuting(paulis: PauliList, priority: Floats) -> float:
    """How many settings commuting groups take, without making them; projected if too many."""
    if is_complete(paulis):
        return float(2**paulis.qubits + 1)
    ordered = _in_order(paulis, priority)
    groups, _ = fit_commuting(to_words(ordered.x), to_words(ordered.z), MAX_CLIFFORD_SETTINGS)
    return float((groups.max() + 1) * len(paulis) / len(groups))


def random_draws(paulis: int, rarity: float, hits: int, usual: int) -> float:
    """Random settings that hit each Pauli `hits` times, if that takes at most the `usual` number.

    In any case they are enough to miss a Pauli only with a chance of e^-7.
    """
    return max(min(hits * rarity, usual), rarity * (math.log(paulis) + 7))


def clifford_block(gates: tuple[Gate, ...], width: int, choi: bool, shots: int = 1) -> Block:
    """One setting: a Clifford circuit, then Z on every qubit."""
    return Block(np.full((1, width), Z, np.uint8), np.array([shots]), choi=choi, gates=gates)


def _local_block(bases: Bytes, choi: bool) -> Block:
    return Block(np.where(bases == 0, np.uint8(Z), bases), np.ones(len(bases), np.int64), choi=choi)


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
