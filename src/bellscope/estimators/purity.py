"""The purity of a subsystem, and the Bell magic of the whole state."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import COPIES, Calibration
from bellscope.estimators.calibration.stages import CROSSTALK
from bellscope.estimators.expectations import magnitude_beside, sizes
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.readings import subject_pieces
from bellscope.estimators.tally import Tally, View, count_in_bases
from bellscope.paulis.dense import on_each_qubit, places
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.runs.shots import pack, unpack
from bellscope.stats.binomial import count_radius
from bellscope.stats.bounded import Bounded, common_part

MAX_ONE_COPY_SUBSYSTEM = 8

_SHOTS_FOR_MAGIC = 1 << 22
_ALL_FACTORS = 6
"""On up to so many qubits, each Pauli's own factor is used. Beyond, the qubits' are multiplied."""
_BELL_SIGNS = np.array([[1, 1, -1, 1], [1, -1, 1, 1], [1, 1, 1, -1], [1, -1, -1, -1]])
"""What II, XX, YY and ZZ (columns) read when a pair's bits are 00, 10, 01 and 11."""


def purity(record: Record, subsystem: Sequence[int], delta: float) -> tuple[Bounded, set[str]]:
    """The purity, and the causes of its systematic error."""
    found = list(_by_round(record, subsystem, delta))
    causes = {cause for _, own in found for cause in own}
    return common_part([part for part, _ in found], 0.5 ** len(subsystem), 1.0), causes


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
    low, high = tally.interval(delta * record.least_look)
    value, least, most = np.minimum(1 - np.r_[tally.mean, high, low], 1).tolist()
    return Bounded(
        value, least, most, math.sqrt(max(1 - tally.mean[0] ** 2, 2 / len(odd)) / len(odd))
    )


def _by_round(
    record: Record, subsystem: Sequence[int], delta: float
) -> Iterator[tuple[Bounded, set[str]]]:
    left = delta
    for index, round_ in enumerate(record.rounds):
        calibration, alpha = Calibration(record, index), delta * record.share(index)
        local = [piece for piece in subject_pieces(record, index, 1) if not piece.shape.gates]
        pieces = subject_pieces(record, index, copies=2)
        if pieces and round_.purpose == "screen":
            # Later rounds measure only a few Paulis, so their part of delta is better spent here.
            yield _swap_test(pieces, subsystem, calibration, left * record.look(index))
            return
        left -= delta * round_.share
        if pieces:
            yield _swap_test(pieces, subsystem, calibration, alpha)
        elif local and len(subsystem) <= MAX_ONE_COPY_SUBSYSTEM:
            yield _sum_of_squares(local, subsystem, calibration, alpha)


def _swap_test(
    pieces: Sequence[Piece], subsystem: Sequence[int], calibration: Calibration, alpha: float
) -> tuple[Bounded, set[str]]:
    """The mean of the product of each pair's SWAP = (II + XX + YY + ZZ) / 2."""
    pairs, columns, size = pieces[0].shape.width, np.array(subsystem), len(subsystem)
    outcomes, counts = _histogram(pieces, columns)
    if not calibration.covers(2):
        odd = counts @ (np.count_nonzero(outcomes == 3, axis=1) % 2)
        tally = Tally(np.array([counts.sum()]), np.array([odd]))
        value, (low, high) = float(tally.mean[0]), tally.interval(alpha)
        error = math.sqrt(max(1 - value**2, 2 / counts.sum()) / counts.sum())
        return Bounded(value, float(low[0]), float(high[0]), error), set()
    whole = size <= _ALL_FACTORS
    strings = _placed(
        PauliList.all(size)[1:] if whole else PauliList.one_qubit(size), columns, pairs
    )
    factor = calibration.two_copies(strings).at(alpha * TERMS_SHARE / 2 / len(strings))
    if not factor.low.all():
        return Bounded(math.nan, 0, 1), set()
    samples, reach, weights = (_by_paulis if whole else _by_pairs)(outcomes, counts, factor)
    value, doubt = float(np.average(samples, weights=counts)), factor.doubt_of_sum(weights)
    # An offset moves each square, whatever its size.
    offset = float(np.mean(factor.offset / factor.value)) * (1 if whole else size)
    shots = float(counts.sum())
    error = math.sqrt(counts @ (samples - value) ** 2 / shots**2 + doubt.deviation**2)
    step = max((reach + abs(value)) / shots, doubt.reach)
    radius = float(count_radius(error**2, step, alpha * (1 - TERMS_SHARE)))
    radius += doubt.remainder + offset
    below, above = factor.attenuation.shifts_of_sums(weights)[:, 0].tolist()
    found, causes = Bounded(value, value - radius, value + radius, error), factor.attenuation.causes
    if not whole:
        # A Pauli's factor is then a product of many, whose ranges multiply.
        least, most = (own.reshape(size, 3) for own in factor.stretch)
        excess, largest = calibration.most_excess(columns), max(min(found.high, 1), 0)
        below = largest * (1 - least.min(axis=1).prod() * math.exp(-excess))
        above = largest * (most.max(axis=1).prod() - 1)
        causes |= {CROSSTALK} if excess else set()
    found = found.widened(below, above)
    # Where the second copy starts otherwise, their overlap is at most the largest eigenvalue.
    mismatch = calibration.mismatch(alpha * TERMS_SHARE / 2)
    largest = min(float(magnitude_beside(found.high, mismatch)), 1)
    found = found.widened(mismatch * largest, mismatch * largest)
    return found, causes | ({COPIES} if mismatch else set())


def _histogram(pieces: Sequence[Piece], columns: Ints) -> tuple[Bytes, Ints]:
    """The distinct outcomes, as a number from 0 to 3 for each pair, and their counts."""
    found, counts, pairs = [], [], pieces[0].shape.width
    for piece in pieces:
        bits = unpack(piece.load(), 2 * pairs)
        distinct, kinds = PauliList(bits[:, columns] + 2 * bits[:, pairs + columns]).unique()
        found.append(distinct.codes)
        counts.append(np.bincount(kinds))
    return np.vstack(found), np.concatenate(counts)


def _by_paulis(outcomes: Bytes, counts: Ints, factor: Factor) -> tuple[Floats, float, Floats]:
    """Each outcome's estimate, the largest possible one, and each square's part in their mean."""
    size, numbers = outcomes.shape[1], places(PauliList(outcomes))
    scales = np.r_[1, 1 / factor.value] / 2**size
    estimates = on_each_qubit(_BELL_SIGNS, scales, size).real
    squares = on_each_qubit(_BELL_SIGNS.T, np.bincount(numbers, counts, 4**size), size).real
    return estimates[numbers], float(np.abs(estimates).max()), (squares * scales)[1:] / counts.sum()


def _by_pairs(outcomes: Bytes, counts: Ints, factor: Factor) -> tuple[Floats, float, Floats]:
    """The same from one-qubit factors. The whole purity may rest on each qubit's least sure one."""
    size = outcomes.shape[1]
    swaps = (1 + 1 / factor.value.reshape(size, 3) @ _BELL_SIGNS[:, 1:].T) / 2
    samples = np.ones(len(outcomes))
    for own, column in zip(swaps, outcomes.T, strict=True):
        samples *= own[column]
    weights = np.eye(3)[factor.deviation.reshape(size, 3).argmax(axis=1)].ravel()
    mean = abs(float(np.average(samples, weights=counts)))
    return samples, float(np.abs(swaps).max(axis=1).prod()), weights * mean


def _placed(strings: PauliList, columns: Sequence[int] | Ints, width: int) -> PauliList:
    placed = np.zeros((len(strings), width), np.uint8)
    placed[:, columns] = strings.codes
    return PauliList(placed)


def _sum_of_squares(
    pieces: Sequence[Piece], subsystem: Sequence[int], calibration: Calibration, alpha: float
) -> tuple[Bounded, set[str]]:
    """(1 + Σ <P>²) / 2^k, from means over matching shots, so that bases need not be random."""
    strings, width = PauliList.all(len(subsystem))[1:], pieces[0].shape.width
    view, factor = View.plain(strings), Factor.exact(len(strings))
    if calibration.covers(1):
        attenuation = calibration.local(_placed(strings, subsystem, width))
        factor = attenuation.at(alpha / len(strings))
    if not factor.low.all():
        return Bounded(math.nan, 0, 1), set()
    halves, bases = _random_halves(pieces, subsystem, view)
    whole = Tally(halves[0].shots + halves[1].shots, halves[0].odd + halves[1].odd)
    least, most = sizes(*whole.interval(alpha / 2 / len(strings)))
    least, most = np.maximum(least - factor.offset, 0), most + factor.offset
    unseen = np.count_nonzero((halves[0].shots == 0) | (halves[1].shots == 0))
    offset = float(np.linalg.norm(factor.offset / factor.value))
    shortest, longest = _split_bounds(halves, view, bases, factor.value, alpha / 2)

    def bounds(smallest: Floats, largest: Floats) -> tuple[float, float]:
        """If each factor lies between these."""
        low = max(shortest - offset, 0) * (factor.value / largest).min()
        high = (longest + offset) * (factor.value / smallest).max()
        return (
            max(low**2, np.sum((least / largest) ** 2)),
            min(high**2 + unseen, np.sum((most / smallest) ** 2)),
        )

    pairs = np.where(whole.shots > 1, whole.shots - 1, np.nan)
    value = float(np.sum((whole.shots * whole.mean**2 - 1) / pairs / factor.value**2))
    shrink, grow = factor.stretch
    by_data = np.array(bounds(factor.value, factor.value))
    by_both = np.array(bounds(factor.low, factor.high))
    outer = np.array(bounds(factor.low / grow, factor.high / shrink))
    # The errors of data and calibration add in quadrature.
    centre = by_data.mean() if math.isnan(value) else np.clip(value, *by_data)
    down, up = np.hypot(by_data - centre, by_both - by_data).tolist()
    found = Bounded(value, centre - down, centre + up).widened(*np.abs(outer - by_both).tolist())
    return found.mapped(lambda total: (1 + total) / 2 ** len(subsystem)), factor.attenuation.causes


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
    """Bounds on |v|, from the product of two independent estimates a and b of the vector v.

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
    return low, high
