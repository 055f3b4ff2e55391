"""From a run's two-copy shots to the Paulis that are surely not zero, and a bound on the rest.

Every interval here holds for all 4^n Paulis at once, so it also holds for those that were picked.
"""

from __future__ import annotations

import bisect
import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Words
from bellscope.errors import InputError
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.expectations import magnitude_beside
from bellscope.estimators.readings import MISMATCH_SHARE, subject_pieces
from bellscope.estimators.tally import tally_two_copies
from bellscope.kernels.planes import to_words
from bellscope.kernels.walsh import MOST_SHORT_KEYS
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.runs.setup import check_search
from bellscope.search import groups
from bellscope.search.ledger import Ledger
from bellscope.search.schedule import Search
from bellscope.search.strategies import Exhaustive
from bellscope.stats.binomial import bounded_mean, sigmas_for

BOUND_SHARE = 0.2
"""The part of delta for the bound on what is not listed. Chosen by hand, as are the next."""
_LISTED_GROUP = 12
"""A stabilizer group with more generators is reported by those, and not member by member."""
_LEAST_SAMPLE, _SAMPLE_BYTES = 1 << 17, 1 << 26
"""The shots that a search holds in memory: more serve the decoders, up to 64 MB."""


@dataclass(frozen=True, eq=False)
class Findings:
    paulis: PauliList
    """Largest first, after the generators."""
    generators: int
    """How many of the first rows stand for a whole stabilizer group."""
    unlisted_bound: float
    scope: str


def search_run(
    record: Record, above: float, delta: float, time_limit: float | None, generous: bool = False
) -> Findings:
    """Paulis that are significant, and whose magnitude reads at least `above`.

    `generous` also takes those that the shots cannot show to be below it.
    """
    setup = record.setup
    check_search(setup.width, above)
    index, pieces = _bell_round(record)
    shots, share = sum(map(len, pieces)), delta * record.share(index)
    alpha = share * (1 - BOUND_SHARE) * (1 - MISMATCH_SHARE * setup.calibrate) * 0.25**setup.width
    worst = WorstCase.of(record, index, share * BOUND_SHARE / 2)
    significant = _least_mean(shots, alpha, "low", 0.0)
    if significant > 1:
        scope = f"nothing: {shots:,} shots cannot single out one of 4^{setup.width} Paulis"
        return Findings(PauliList.none(setup.width), 0, 1.0, scope)
    bound_alpha = share * BOUND_SHARE * 0.25**setup.width
    wanted = worst.square_for(above) if generous else above**2 * worst.factor
    cut = max(significant, _least_mean(shots, bound_alpha, "high", wanted) if generous else wanted)

    sample, group = _sample(pieces, cut, alpha)
    size = min(len(sample), max(_enough(cut, alpha), MOST_SHORT_KEYS - 1))
    least = cut if size == shots else cut - 4.5 / math.sqrt(size)
    whole = _exhaustive(sample[:size], group, least)
    ledger = Ledger(sample.shape[1], _ledger_path(record, pieces, least, size))
    complete, scope = Search(setup, sample, whole, ledger, time_limit).run()
    best = ledger.best()
    paulis = groups.paulis_of(best.masks, setup.width)
    tally = tally_two_copies(paulis, pieces)
    kept = tally.mean >= cut
    order = np.flatnonzero(kept)[np.argsort(-tally.mean[kept], kind="stable")]

    missed = _upper(size, math.ceil(max(best.floor, least) * size - 1e-6) - 1, bound_alpha)
    rejected = _upper(shots, round(tally.mean[~kept].max(initial=-1) * shots), alpha)
    bound = worst.magnitude_at(max(missed, rejected, 0))
    if significant > wanted:
        scope += f"; these shots cannot show a magnitude below {math.sqrt(significant):.2f}"
    found = PauliList(np.vstack([group.codes, paulis.codes[order]]))
    bound = min(bound, 1.0) if complete and not len(group) else 1.0
    return Findings(found, len(group), bound, scope)


class WorstCase(NamedTuple):
    """The strongest attenuation that a round's Bell measurement can put on any Pauli."""

    factor: float = 1.0
    mismatch: float = 0.0
    offset: float = 0.0
    spread: float = 0.0
    """The factor's relative error for one shot of each calibration setting."""

    @classmethod
    def of(cls, record: Record, index: int, alpha: float) -> WorstCase:
        """Errors that strike several qubits only raise a factor, so each qubit's worst is taken."""
        calibration, setup = Calibration(record, index), record.setup
        if not calibration.covers(2):
            return cls()
        letters = PauliList.all(setup.width // setup.qubits).codes
        codes = np.einsum("jk,ls->jlsk", np.eye(setup.qubits, dtype=np.uint8), letters)
        local = calibration.two_copies(PauliList(codes.reshape(-1, setup.width)))
        lowest = (local.logs.value - local.range[0]).reshape(setup.qubits, -1).argmin(axis=1)
        rows = np.arange(setup.qubits) * len(letters) + lowest
        worst = local.product_of(rows).at(alpha / 2)
        factor = float(worst.low[0] / worst.stretch[1][0])
        variances = np.broadcast_to(local.offset_variance, len(codes) * len(letters))
        deviation = np.sqrt(variances.reshape(len(codes), -1).max(axis=1).sum())
        offset = float(sigmas_for(alpha * 0.25**setup.width) * deviation)
        return cls(factor, calibration.mismatch(alpha / 2), offset, float(worst.spread[0]))

    def magnitude_at(self, mean: float) -> float:
        """The most that a Pauli can be if its two-copy shots have at most this true mean."""
        product = (mean + self.offset) / max(self.factor, 1e-12)
        return float(magnitude_beside(product, self.mismatch))

    def square_for(self, magnitude: float) -> float:
        """The two-copy mean at this magnitude, which unequal copies at most halve."""
        product = magnitude * (magnitude - self.mismatch * (1 + magnitude))
        return self.factor * max(product, magnitude**2 / 2)


def _bell_round(record: Record) -> tuple[int, list[Piece]]:
    rounds = {index: subject_pieces(record, index, 2) for index in range(len(record.rounds))}
    if not any(rounds.values()):
        raise InputError(
            "a search needs two-copy shots, and this run has none yet. "
            "Use `bellscope import bell`, or plan with --above or --method two-copy"
        )
    index = max((j for j in rounds if rounds[j]), key=lambda j: record.rounds[j].share)
    return index, rounds[index]


def _enough(cut: float, alpha: float) -> int:
    """Shots on which a search at this cut is almost as sharp as on any number."""
    return int((max(16, 2.3 * float(sigmas_for(alpha))) / cut) ** 2)


def _sample(pieces: list[Piece], cut: float, alpha: float) -> tuple[Words, PauliList]:
    """Enough shots to search on, in random order; and a stabilizer group too large to list."""
    width, total = pieces[0].shape.width, sum(map(len, pieces))
    room = _SAMPLE_BYTES // 8 // (width // 32 + 1)
    size = min(total, max(_enough(cut, alpha), _LEAST_SAMPLE), room)
    rng, parts = np.random.default_rng(0), []
    counts = rng.multivariate_hypergeometric([len(piece) for piece in pieces], size)
    for piece, count in zip(pieces, counts, strict=True):
        packed = piece.load()[rng.permutation(len(piece))[:count]]
        parts.append(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64))
    sample = np.concatenate(parts)[rng.permutation(size)]
    group = groups.constant_paulis(sample[: max(1 << 13, 8 * width)], width)
    exact = len(group) > _LISTED_GROUP and groups.commute(group)
    exact = exact and not tally_two_copies(group, pieces).odd.any()
    return sample, group if exact else group[:0]


def _exhaustive(shots: Words, group: PauliList, least: float) -> Exhaustive:
    width = group.qubits
    if not len(group):
        basis = to_words(np.eye(2 * width, dtype=np.bool_))
        return Exhaustive(shots, basis, least, f"all 4^{width} Paulis")
    scope = (
        f"a stabilizer group of 2^{len(group)} Paulis, given by its generators, and all that "
        "commutes with it; each row stands for its products with the group"
    )
    return Exhaustive(shots, groups.beside(group), least, scope)


def _ledger_path(record: Record, pieces: list[Piece], least: float, size: int) -> Path | None:
    identity = repr([sorted({record.checksum(piece.file) for piece in pieces}), least, size])
    name = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return record.path and record.path / "searches" / f"{name}.npz"


def _upper(shots: int, total: int, alpha: float) -> float:
    """The upper bound on a mean whose shots sum to at most `total`."""
    return bounded_mean(min(max((shots - total + 1) // 2, 0), shots), shots, alpha).high


def _least_mean(shots: int, alpha: float, end: str, value: float) -> float:
    """The least mean whose "low" or "high" bound exceeds `value`; above 1 if none does."""

    def falls_short(odd: int) -> bool:
        return bool(getattr(bounded_mean(odd, shots, alpha), end) <= value)

    return 1 - 2 * (bisect.bisect(range(shots + 1), False, key=falls_short) - 1) / shots - 1e-12
