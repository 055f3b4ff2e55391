"""A block's shots as whole histograms, with the uncertainty of its calibration."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Array, Bytes, Floats
from bellscope.dynamics.entries import ONE_SIGMA, pulled_back
from bellscope.dynamics.outcomes import Readout, outcome_bits
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.tally import View
from bellscope.paulis.lists import PauliList
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack


@dataclass(frozen=True, eq=False)
class LocalUncertainty:
    """The errors of the attenuation factors on each qubit's 16 transfer-matrix entries.

    Every parity's factor is taken to be a product of these.
    """

    entries: Bytes
    """[qubit, setting, parity]: the qubit's input code times 4, plus its output code."""
    deviations: Floats
    """[qubit, entry]: the relative standard error."""
    ranges: Floats
    """[qubit, entry]: the relative systematic error."""
    causes: set[str]
    flip_error: float
    """The standard error of each bit's calibrated chance of flipping."""

    @classmethod
    def of(cls, entries: PauliList, factor: Factor, settings: int) -> LocalUncertainty:
        inputs, outputs = np.hsplit(entries.codes, 2)
        codes = 4 * inputs + outputs
        rows, qubits = np.nonzero(codes * (np.count_nonzero(codes, axis=1) == 1)[:, None])
        widest = factor.attenuation.range.max(axis=0)
        deviations, ranges = np.zeros((2, codes.shape[1], 16))
        deviations[qubits, codes[rows, qubits]] = factor.deviation[rows]
        ranges[qubits, codes[rows, qubits]] = widest[rows]
        # Crosstalk belongs to no single qubit, so all share it.
        summed = ranges[np.arange(codes.shape[1]), codes].sum()
        ranges *= max(widest.sum() / summed, 1) if summed else 1
        by_qubit = codes.T.reshape(-1, settings, len(codes) // settings)
        # A factor is 1 - 2p, and the best-known factors are those of a single bit.
        flip_error = float(np.quantile(deviations[deviations > 0], 0.25)) / 2
        return cls(by_qubit, deviations, ranges, factor.attenuation.causes, flip_error)

    def patterns(self, sizes: Floats, qubit: int) -> Array:
        """[entry, setting, parity]: the change in the factors if one entry's is off by its size."""
        contains = self.entries[qubit] == np.arange(16)[:, None, None]
        return np.asarray(contains * sizes[qubit, :, None, None])


@dataclass(frozen=True, eq=False)
class Histogram:
    time: float
    readout: Readout
    counts: Floats
    """[setting, outcome]"""
    uncertainty: LocalUncertainty | None = None


def read_histogram(record: Record, index: int, number: int) -> Histogram | None:
    """None if the block's calibration is missing, or shows no signal."""
    block, qubits = record.rounds[index].blocks[number], record.setup.qubits
    settings, setting_of = PauliList(block.bases).unique()
    counts, digits = np.zeros((len(settings), 4**qubits)), 4 ** np.arange(qubits)[::-1]
    for piece in record.pieces(index, number):
        outcomes = unpack(piece.load(), 2 * qubits) @ np.r_[2 * digits, digits]
        np.add.at(counts, (np.repeat(setting_of[piece.rows], piece.counts), outcomes), 1)
    bases, counts = settings.codes[counts.any(axis=1)], counts[counts.any(axis=1)]
    assert block.time is not None
    if not (calibration := Calibration(record, index)).covers(1):
        return Histogram(block.time, Readout(bases), counts)
    parities = PauliList((bases[:, None] * outcome_bits(qubits)).reshape(-1, 2 * qubits))
    entries = pulled_back(block, parities)
    factor = calibration.one_copy(entries, [(block, View.plain(parities))]).at(ONE_SIGMA)
    if not factor.low[parities.weights == 1].all():
        return None
    readout = Readout(bases, factor.value.reshape(len(bases), -1))
    return Histogram(block.time, readout, counts, LocalUncertainty.of(entries, factor, len(bases)))
