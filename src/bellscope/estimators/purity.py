"""The purity of a subsystem, and the Bell magic of the whole state."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import COPIES, Calibration
from bellscope.estimators.calibration.stages import CROSSTALK
from bellscope.estimators.expectations import magnitude_beside
from bellscope.estimators.histograms import count_outcomes
from bellscope.estimators.local_purity import MAX_SUBSYSTEM, UNKNOWN, LocalShots, local_purity
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.readings import subject_pieces
from bellscope.estimators.weighted import WeightedRows
from bellscope.paulis.dense import on_each_qubit, places
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack
from bellscope.stats.binomial import bounded_mean, count_radius
from bellscope.stats.bounded import Bounded, common_part

_SHOTS_FOR_MAGIC = 1 << 22
"""Chosen by hand, to limit memory. So many give a standard error below 0.001."""
_ALL_FACTORS = 6
"""Up to so many qubits each Pauli has its own factor; beyond, a product. By hand, for speed."""
_BELL_SIGNS = np.array([[1, 1, -1, 1], [1, -1, 1, 1], [1, 1, 1, -1], [1, -1, -1, -1]])
"""What II, XX, YY and ZZ (columns) read when a pair's bits are 00, 10, 01 and 11."""


class Purities:
    """The purities of a run's subsystems. One-copy shots are sorted once for all of them."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._local: dict[int, LocalShots | None] = {}

    def of(self, subsystem: Sequence[int], delta: float) -> tuple[Bounded, set[str]]:
        """The purity, and the causes of its systematic error."""
        found = list(self._by_round(subsystem, delta))
        causes = {cause for _, of_round in found for cause in of_round}
        return common_part([part for part, _ in found], 0.5 ** len(subsystem), 1.0), causes

    def _by_round(
        self, subsystem: Sequence[int], delta: float
    ) -> Iterator[tuple[Bounded, set[str]]]:
        record, left = self._record, delta
        for index, round_ in enumerate(record.rounds):
            calibration, alpha = Calibration(record, index), delta * record.share(index)
            pieces = subject_pieces(record, index, copies=2)
            if pieces and round_.purpose == "screen":
                # Later rounds measure only a few Paulis, so their delta is better spent here.
                yield _swap_test(pieces, subsystem, calibration, left * record.look(index))
                return
            left -= delta * round_.share
            if pieces:
                yield _swap_test(pieces, subsystem, calibration, alpha)
            elif len(subsystem) <= MAX_SUBSYSTEM and (shots := self._local_shots(index)):
                found, causes = local_purity(shots, subsystem, calibration, alpha)
                if math.isnan(found.value) and shots.axes is not None:
                    found = _from_paulis(record, subsystem, alpha)
                yield found, causes

    def _local_shots(self, index: int) -> LocalShots | None:
        if index not in self._local:
            record, round_ = self._record, self._record.rounds[index]
            pieces = [piece for piece in subject_pieces(record, index, 1) if not piece.shape.gates]
            if round_.blocks and round_.blocks[0].source == "rotated":
                pieces = record.pieces(index, 0)
            random = record.is_imported or round_.random_bases
            self._local[index] = LocalShots.of(pieces, random) if pieces else None
        return self._local[index]


def bell_magic(record: Record, delta: float) -> Bounded:
    """Twice the chance that two differences of Bell shots, read as Paulis, anticommute.

    It is 0 for stabilizer states (Haug and Kim, 2023). Four shots make one independent trial.
    """
    screens = [subject_pieces(record, index, copies=2) for index in range(len(record.rounds))]
    pieces = max(screens, key=lambda screen: sum(map(len, screen)), default=[])
    if (total := sum(map(len, pieces))) < 4:
        return UNKNOWN
    # Counts arrive sorted by outcome, so the fours are drawn at random.
    rng, pairs = np.random.default_rng(0), record.setup.width
    kept = [p.load()[rng.random(len(p)) * total < _SHOTS_FOR_MAGIC] for p in pieces]
    shots = np.concatenate(kept)
    fours = shots[rng.permutation(len(shots))[: len(shots) // 4 * 4].reshape(4, -1)]
    first, second = (unpack(fours[j] ^ fours[j + 1], 2 * pairs) for j in (0, 2))
    odd = np.bitwise_xor.reduce(first & np.roll(second, pairs, axis=1), axis=1)
    signs = bounded_mean(int(odd.sum()), len(odd), delta * record.least_look)
    value, least, most = (min(1 - mean, 1.0) for mean in (signs.value, signs.high, signs.low))
    return Bounded(value, least, most, signs.standard_error)


def _from_paulis(record: Record, subsystem: Sequence[int], alpha: float) -> Bounded:
    """(1 + Σ (value² - variance)) / 2^k, for rotations that are not random or not repeated."""
    if (size := len(subsystem)) > _ALL_FACTORS:
        return UNKNOWN
    strings = PauliList.all(size)[1:].placed(subsystem, record.setup.width)
    rows = WeightedRows(record, strings, alpha).unclipped
    squares = rows.value**2 - rows.standard_error**2, rows.magnitude_low**2, rows.magnitude_high**2
    value, low, high = ((1 + np.sum(squares, axis=1)) / 2**size).tolist()
    return Bounded(value, low, high)


def _swap_test(
    pieces: Sequence[Piece], subsystem: Sequence[int], calibration: Calibration, alpha: float
) -> tuple[Bounded, set[str]]:
    """The mean of the product of each pair's SWAP = (II + XX + YY + ZZ) / 2.

    With a calibration, each Pauli's term is first divided by its attenuation factor.
    """
    pairs, columns, size = pieces[0].shape.width, np.array(subsystem), len(subsystem)
    outcomes, counts = count_outcomes(
        pieces, size, lambda bits: PauliList(bits[:, columns] + 2 * bits[:, pairs + columns])
    )
    if not calibration.covers(2):
        odd = counts @ (np.count_nonzero(outcomes == 3, axis=1) % 2)
        return bounded_mean(int(odd), int(counts.sum()), alpha), set()
    whole = size <= _ALL_FACTORS
    local = PauliList.all(size)[1:] if whole else PauliList.one_qubit(size)
    strings = local.placed(columns, pairs)
    factor = calibration.two_copies(strings).at(alpha * TERMS_SHARE / 2 / len(strings))
    if not factor.low.all():
        return UNKNOWN, set()
    samples, reach, weights = (_by_paulis if whole else _by_pairs)(outcomes, counts, factor)
    value = float(np.average(samples, weights=counts))
    uncertainty = factor.uncertainty_of_sum(weights)
    # An offset moves each square, whatever its size.
    offset = float(np.mean(factor.offset / factor.value)) * (1 if whole else size)
    shots = float(counts.sum())
    error = math.sqrt(counts @ (samples - value) ** 2 / shots**2 + uncertainty.deviation**2)
    step = max((reach + abs(value)) / shots, uncertainty.reach)
    radius = float(count_radius(error**2, step, alpha * (1 - TERMS_SHARE)))
    radius += uncertainty.remainder + offset
    below, above = factor.attenuation.shifts_of_sums(weights)[:, 0].tolist()
    found, causes = Bounded(value, value - radius, value + radius, error), factor.attenuation.causes
    if not whole:
        # A Pauli's factor is then a product of many, whose ranges multiply.
        least, most = (scale.reshape(size, 3) for scale in factor.stretch)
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


def _by_paulis(outcomes: Bytes, counts: Ints, factor: Factor) -> tuple[Floats, float, Floats]:
    """Each outcome's estimate, the largest possible one, and each square's part in their mean."""
    size, numbers = outcomes.shape[1], places(PauliList(outcomes))
    scales = np.r_[1, 1 / factor.value] / 2**size
    estimates = on_each_qubit(_BELL_SIGNS, scales, size).real
    squares = on_each_qubit(_BELL_SIGNS.T, np.bincount(numbers, counts, 4**size), size).real
    return estimates[numbers], float(np.abs(estimates).max()), (squares * scales)[1:] / counts.sum()


def _by_pairs(outcomes: Bytes, counts: Ints, factor: Factor) -> tuple[Floats, float, Floats]:
    """The same from one-qubit factors. The purity weighs on each qubit's least precise one."""
    size = outcomes.shape[1]
    swaps = (1 + 1 / factor.value.reshape(size, 3) @ _BELL_SIGNS[:, 1:].T) / 2
    samples = np.ones(len(outcomes))
    for swap, column in zip(swaps, outcomes.T, strict=True):
        samples *= swap[column]
    weights = np.eye(3)[factor.deviation.reshape(size, 3).argmax(axis=1)].ravel()
    mean = abs(float(np.average(samples, weights=counts)))
    return samples, float(np.abs(swaps).max(axis=1).prod()), weights * mean
