"""The purity of a subsystem, and the Bell magic of the whole state."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.local_purity import MAX_SUBSYSTEM, LocalShots, local_purity
from bellscope.estimators.purity_reading import UNKNOWN, PurityReading
from bellscope.estimators.readings import subject_pieces
from bellscope.estimators.swap_test import swap_test
from bellscope.estimators.weighted import WeightedRows
from bellscope.paulis.lists import PauliList
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack
from bellscope.stats.binomial import bounded_mean
from bellscope.stats.bounded import Bounded, common_part

_SHOTS_FOR_MAGIC = 1 << 22
"""Chosen by hand, to limit memory. So many give a standard error below 0.001."""
_MOST_FITTED_QUBITS = 6
"""Up to so many qubits every Pauli may be fitted. Chosen by hand, for speed."""


class Purities:
    """The purities of a run's subsystems. One-copy shots are sorted once for all of them."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._local: dict[int, LocalShots | None] = {}

    def of(self, subsystem: Sequence[int], delta: float) -> tuple[Bounded, set[str]]:
        """The purity, and the causes of its systematic error."""
        readings = list(self.by_round(subsystem, delta))
        causes = {cause for reading in readings for cause in reading.causes}
        return combined(readings, len(subsystem)), causes

    def by_round(self, subsystem: Sequence[int], delta: float) -> Iterator[PurityReading]:
        """Readings whose intervals hold together."""
        record, left = self._record, delta
        for index, round_ in enumerate(record.rounds):
            calibration, alpha = Calibration(record, index), delta * record.share(index)
            pieces = subject_pieces(record, index, copies=2)
            if pieces and round_.purpose == "screen":
                # Later rounds measure only a few Paulis, so their delta is better spent here.
                yield swap_test(pieces, subsystem, calibration, left * record.look(index))
                return
            left -= delta * round_.share
            if pieces:
                yield swap_test(pieces, subsystem, calibration, alpha)
            elif len(subsystem) <= MAX_SUBSYSTEM and (shots := self._local_shots(index)):
                reading = local_purity(shots, subsystem, calibration, alpha)
                if math.isnan(reading.purity.value) and shots.axes is not None:
                    reading = replace(reading, purity=_from_paulis(record, subsystem, alpha))
                yield reading

    def _local_shots(self, index: int) -> LocalShots | None:
        if index not in self._local:
            record, round_ = self._record, self._record.rounds[index]
            pieces = [piece for piece in subject_pieces(record, index, 1) if not piece.shape.gates]
            if round_.blocks and round_.blocks[0].source == "rotated":
                pieces = record.pieces(index, 0)
            random = record.is_imported or round_.random_bases
            self._local[index] = LocalShots.of(pieces, random) if pieces else None
        return self._local[index]


def delta_shares(subsystems: Sequence[Sequence[int]], two_copy: bool) -> Floats:
    """Each one's part of delta. From one copy the large ones are far less sure, and get more."""
    needs = np.array([1.0 if two_copy else 3.0 ** len(qubits) for qubits in subsystems])
    return np.asarray((1 / len(needs) + needs / needs.sum()) / 2)


def combined(readings: Sequence[PurityReading], qubits: int) -> Bounded:
    return common_part([reading.purity for reading in readings], 0.5**qubits, 1.0)


def renyi2(purity: Bounded, qubits: int) -> Bounded:
    """The entropy in bits. A purity that reads below its range gives the largest there is."""
    floor = 0.5**qubits
    inside = purity.cut(max(purity.low, floor), max(purity.high, floor))
    return inside.mapped(lambda value: 0.0 - math.log2(value))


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
    if (size := len(subsystem)) > _MOST_FITTED_QUBITS:
        return UNKNOWN
    strings = PauliList.all(size)[1:].placed(subsystem, record.setup.width)
    rows = WeightedRows(record, strings, alpha).unclipped
    squares = rows.value**2 - rows.standard_error**2, rows.magnitude_low**2, rows.magnitude_high**2
    value, low, high = ((1 + np.sum(squares, axis=1)) / 2**size).tolist()
    return Bounded(value, low, high)
