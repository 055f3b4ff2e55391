"""The purity of a subsystem, and the Bell magic of the whole state."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bellscope.arrays import Bytes, Floats
from bellscope.estimators.calibration import Calibration, Factor, product
from bellscope.estimators.expectations import sizes
from bellscope.estimators.observable import TERMS_SHARE, evidence_needed
from bellscope.estimators.readings import CALIBRATION_SHARE, subject_pieces
from bellscope.estimators.tally import Tally, View, count_in_bases
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.runs.shots import pack, unpack
from bellscope.stats.betting import Doubt, hedged_bounds, mean_wager
from bellscope.stats.bounded import Bounded, common_part

MAX_ONE_COPY_SUBSYSTEM = 8
_SHOTS_FOR_MAGIC = 1 << 22
_TIGHTENINGS = 5
"""Each upper bound on the purity lowers the calibration's doubt, and so the next bound."""


def purity(record: Record, subsystem: Sequence[int], delta: float) -> Bounded:
    return common_part(list(_by_round(record, subsystem, delta)), 0.5 ** len(subsystem), 1.0)


def bell_magic(record: Record, delta: float) -> Bounded:
    """Twice the chance that two differences of Bell shots, read as Paulis, anticommute.

    It is 0 for stabilizer states (Haug and Kim, 2023). Four shots make one independent trial.
    """
    screens = [subject_pieces(record, index, copies=2) for index in range(len(record.rounds))]
    pieces = max(screens, key=lambda own: sum(map(len, own)), default=[])
    if (total := sum(map(len, pieces))) < 4:
        return Bounded(math.nan, 0, 1)
    # Counts arrive sorted by outcome, so the fours are drawn at random.
    rng, pairs = np.random.default_rng(0), record.question.width
    kept = [p.load()[rng.random(len(p)) * total < _SHOTS_FOR_MAGIC] for p in pieces]
    shots = np.concatenate(kept)
    fours = shots[rng.permutation(len(shots))[: len(shots) // 4 * 4].reshape(4, -1)]
    first, second = (unpack(fours[j] ^ fours[j + 1], 2 * pairs) for j in (0, 2))
    odd = np.bitwise_xor.reduce(first & np.roll(second, pairs, axis=1), axis=1)
    tally = Tally(np.array([len(odd)]), np.array([odd.sum()], np.int64))
    low, high = tally.interval(delta)
    return Bounded(*np.minimum(1 - np.r_[tally.mean, high, low], 1).tolist())


def _by_round(record: Record, subsystem: Sequence[int], delta: float) -> Iterator[Bounded]:
    left = delta
    for index, round_ in enumerate(record.rounds):
        calibration, alpha = Calibration(record, index), delta * round_.share
        local = [piece for piece in subject_pieces(record, index, 1) if not piece.shape.gates]
        pieces = subject_pieces(record, index, copies=2)
        if pieces and round_.purpose == "screen":
            # Later rounds measure only a few Paulis, so their part of delta is better spent here.
            yield _swap_test(pieces, subsystem, calibration, left)
            return
        left -= alpha
        if pieces:
            yield _swap_test(pieces, subsystem, calibration, alpha)
        elif local and len(subsystem) <= MAX_ONE_COPY_SUBSYSTEM:
            yield _sum_of_squares(local, subsystem, calibration, alpha)


def _swap_test(
    pieces: Sequence[Piece], subsystem: Sequence[int], calibration: Calibration, alpha: float
) -> Bounded:
    """The mean of the product of each pair's SWAP = (II + XX + YY + ZZ) / 2."""
    pairs, columns = pieces[0].shape.width, np.array(subsystem)
    factor = Factor.exact(3 * len(columns))
    if calibration.covers(2):
        singles = PauliList.one_qubit(pairs)[(3 * columns[:, None] + np.arange(3)).ravel()]
        factor = product(calibration.two_copy_parts(singles), alpha * TERMS_SHARE / len(singles))
    if not factor.low.all():
        return Bounded(math.nan, 0, 1)
    readings = np.array([[1, -1, 1], [-1, 1, 1], [1, 1, -1], [-1, -1, -1]])
    swaps = (1 + 1 / factor.value.reshape(-1, 3) @ readings.T) / 2
    histograms = []
    for piece in pieces:
        bits = unpack(piece.load(), 2 * pairs)
        outcomes = bits[:, columns] + 2 * bits[:, pairs + columns]
        products = swaps[np.arange(len(columns)), outcomes].prod(axis=1)
        histograms.append(np.unique(products, return_counts=True))
    samples, counts = (np.concatenate(part) for part in zip(*histograms, strict=True))
    value = float(np.average(samples, weights=counts))
    if not calibration.covers(2):
        tally = Tally(np.array([counts.sum()]), np.array([counts[samples < 0].sum()]))
        return Bounded(value, *(float(end[0]) for end in tally.interval(alpha)))
    wager = mean_wager(samples, counts, float(np.abs(swaps).max(axis=1).prod()))
    # Beyond the identity's part, the purity is a sum of squares that a misjudged factor scales.
    by_pair, mixed, high = factor.doubts.reshape(-1, 3, 4).max(axis=1), 0.5 ** len(columns), 1.0
    doubt = Doubt(*by_pair.sum(axis=0))
    products = float(np.prod(1 + by_pair[:, 0])) - 1 - doubt.whole
    relative = np.array(doubt._replace(remainder=doubt.remainder + products))
    for _ in range(_TIGHTENINGS):
        wager = replace(wager, doubt=Doubt(*relative * max(high - mixed, 0)))
        centre, radius = hedged_bounds([wager], 1 / counts.sum()[None], evidence_needed(alpha))
        high = min(high, centre + radius)
    return Bounded(value, centre - radius, centre + radius)


def _sum_of_squares(
    pieces: Sequence[Piece], subsystem: Sequence[int], calibration: Calibration, alpha: float
) -> Bounded:
    """(1 + Σ <P>²) / 2^k, from means over matching shots, so that bases need not be random."""
    strings, width = PauliList.all(len(subsystem))[1:], pieces[0].shape.width
    view = View.plain(strings)
    factor = Factor.exact(len(strings))
    if calibration.covers(1):
        placed = np.zeros((len(strings), width), np.uint8)
        placed[:, subsystem] = strings.codes
        parts = calibration.one_copy_parts(PauliList(placed), View.plain(PauliList(placed)))
        factor = product(parts, alpha * CALIBRATION_SHARE / len(strings))
        alpha *= 1 - CALIBRATION_SHARE
    if not factor.low.all():
        return Bounded(math.nan, 0, 1)
    halves, bases = _random_halves(pieces, subsystem, view)
    whole = Tally(halves[0].shots + halves[1].shots, halves[0].odd + halves[1].odd)
    least, most = sizes(*whole.interval(alpha / 2 / len(strings)))
    low, high = _split_bounds(halves, view, bases, factor.value, alpha / 2)
    unseen = np.count_nonzero((halves[0].shots == 0) | (halves[1].shots == 0))
    low = max(low * (factor.value / factor.high).min() ** 2, np.sum((least / factor.high) ** 2))
    high = min(
        high * (factor.value / factor.low).max() ** 2 + unseen,
        np.sum(np.minimum(most / factor.low, 1) ** 2),
    )
    pairs = np.where(whole.shots > 1, whole.shots - 1, np.nan)
    value = np.sum((whole.shots * whole.mean**2 - 1) / pairs / factor.value**2)
    return Bounded(*((1 + float(total)) / 2 ** len(subsystem) for total in (value, low, high)))


def _random_halves(
    pieces: Sequence[Piece], subsystem: Sequence[int], view: View
) -> tuple[list[Tally], Bytes]:
    """Two independent tallies, and the distinct bases on the subsystem."""
    rng, halves = np.random.default_rng(0), [Tally.empty(len(view.rows)) for _ in range(2)]
    used = []
    for piece in pieces:
        bases = np.ascontiguousarray(piece.bases[:, subsystem])
        shots = pack(unpack(piece.load(), piece.shape.width)[:, subsystem])
        circuit, first = (
            np.repeat(np.arange(len(bases)), piece.counts),
            rng.random(len(shots)) < 0.5,
        )
        for half, chosen in zip(halves, (first, ~first), strict=True):
            rows, counts = np.unique(circuit[chosen], return_counts=True)
            half.add(slice(None), count_in_bases(view.codes, bases[rows], counts, shots[chosen]))
        used.append(PauliList(bases).unique()[0].codes)
    return halves, PauliList(np.vstack(used)).unique()[0].codes


def _split_bounds(
    halves: Sequence[Tally], view: View, bases: Bytes, scale: Floats, alpha: float
) -> tuple[float, float]:
    """Bounds on |v|², from the product of two independent estimates a and b of the vector v.

    By Hoeffding's and Cauchy's inequalities, a·b is within a known multiple of |a| of a·v, and
    a·v is within a known multiple of |v| of |v|².
    """
    seen = (halves[0].shots > 0) & (halves[1].shots > 0)
    a, b = (np.where(seen, half.mean, 0) / scale for half in halves)
    hits = view.matches(bases).T
    worst = [(hits @ (seen / np.maximum(half.shots, 1) / scale**2)).max() for half in halves]
    per_v, per_a = (math.sqrt(2 * math.log(4 / alpha) * own) for own in worst)
    overlap, slack = float(a @ b), per_a * float(np.linalg.norm(a))
    low = math.sqrt(per_v**2 / 4 + max(overlap - slack, 0)) - per_v / 2
    high = math.sqrt(per_v**2 / 4 + max(overlap + slack, 0)) + per_v / 2
    return low**2, high**2
