"""A channel's Pauli error rates, from its Choi state read in the Bell basis (Caro, Remark 5.9).

For a channel that is not a Pauli channel they are those of its Pauli twirl.
"""

from collections.abc import Sequence

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.histograms import count_outcomes
from bellscope.estimators.readings import subject_pieces
from bellscope.estimators.tally import Tally
from bellscope.paulis.dense import commutation_sums
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.stats.bounded import Bounded


def count_labels(pieces: Sequence[Piece], qubits: int) -> tuple[PauliList, Ints]:
    """The Paulis that Bell measurements of one Choi state returned, and how often."""
    codes, counts = count_outcomes(
        pieces, qubits, lambda bits: PauliList.from_bits(bits[:, qubits:], bits[:, :qubits])
    )
    labels, places = PauliList(codes).unique()
    return labels, np.bincount(places, counts).astype(np.int64)


def counted_rates(record: Record, most: int, delta: float) -> tuple[PauliList, Expectations]:
    """The most frequent errors, with bounds that hold for all 4^n and so after this selection."""
    qubits, indices = record.setup.qubits, range(len(record.rounds))
    rounds = [count_labels(subject_pieces(record, index, 1), qubits) for index in indices]
    errors, places = PauliList(np.vstack([labels.codes for labels, _ in rounds])).unique()
    counts = np.zeros((len(rounds), len(errors)), np.int64)
    owner = np.repeat(np.arange(len(rounds)), [len(labels) for labels, _ in rounds])
    counts[owner, places] = np.concatenate([of_round for _, of_round in rounds])
    top = np.argsort(-counts.sum(axis=0), kind="stable")[:most]
    low, high = np.zeros(len(top)), np.ones(len(top))
    for index, of_round in enumerate(counts):
        alpha = max(delta * record.share(index) * 0.25**errors.qubits, 1e-300)
        least, greatest = Tally(np.full(len(top), of_round.sum()), of_round[top]).interval(alpha)
        low, high = np.maximum(low, (1 - greatest) / 2), np.minimum(high, (1 - least) / 2)
    value = counts.sum(axis=0)[top] / max(counts.sum(), 1)
    error = np.sqrt(value * (1 - value) / max(counts.sum(), 1))
    ends = np.minimum(low, value), np.maximum(high, value)
    return errors[top], Expectations.signed(value, *ends, error)


def transformed_rates(eigenvalues: Expectations, most: int) -> tuple[PauliList, Expectations]:
    """The largest rates, by a Walsh-Hadamard transform of all 4^n eigenvalues.

    Unlike counted rates they are corrected by a calibration. Each rate's half-width is the mean of
    the eigenvalues' half-widths.
    """

    def rates(numbers: Floats) -> Floats:
        return commutation_sums(numbers) / len(numbers)

    value, middle = rates(eigenvalues.value), rates((eigenvalues.low + eigenvalues.high) / 2)
    radius = float(np.mean(eigenvalues.high - eigenvalues.low)) / 2
    top, each_side = np.argsort(-value, kind="stable")[:most], eigenvalues.systematic.mean() / 2
    found = [
        Bounded(value[j], middle[j] - radius, middle[j] + radius, np.nan, each_side, each_side)
        for j in top
    ]
    errors = PauliList.all((len(value).bit_length() - 1) // 2)[top]
    return errors, Expectations.of([rate.in_range(0, 1) for rate in found])
