"""A run's estimates of some Paulis, by the estimator that its settings call for."""

from collections.abc import Sequence

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.caveats import FALSE_ALARM, Caveat, Contradiction
from bellscope.estimators.diagnostics import diagnose
from bellscope.estimators.disagreement import disagreement
from bellscope.estimators.expectations import Expectations, combine
from bellscope.estimators.observable import round_sums, sums_of_terms, total
from bellscope.estimators.positivity import WHOLE_WIDTH, unphysical
from bellscope.estimators.readings import causes_of, read_rounds
from bellscope.estimators.tomography import needs_weights
from bellscope.estimators.weighted import WeightedRows
from bellscope.paulis.lists import PauliList, PauliSums
from bellscope.runs.record import Record
from bellscope.stats.bounded import Bounded


class CountedRows:
    """Each Pauli is the mean of the shots that measure it."""

    assumed = None
    """What the intervals assume of the settings, if anything."""

    def __init__(
        self, record: Record, paulis: PauliList, delta: float, epsilon: float | None
    ) -> None:
        self._record, self._paulis, self._delta = record, paulis, delta
        self._readings = read_rounds(record, paulis, delta)
        self.values = self.unclipped = combine(self._readings, len(paulis), epsilon)
        self.causes = causes_of(self._readings)

    def caveats(self) -> list[Caveat]:
        return diagnose(self._record, self._paulis, self._readings, self.values)

    def disagreement(self) -> Contradiction:
        return disagreement(self._record, self._paulis, self._readings, self.values, self._delta)

    def sums(self, operators: PauliSums, delta: float, planned: bool) -> list[Bounded]:
        """Each holds with probability 1 - delta. `planned` says that the run was for these."""
        rounds = round_sums(self._record, operators, self._readings, self.values, planned)
        pairs = zip(sums_of_terms(operators, self.values), rounds, strict=True)
        return [total(by_terms, sums, delta, planned) for by_terms, sums in pairs]


Rows = CountedRows | WeightedRows
"""Estimates that take the shots at their word. No Pauli is the identity. Both kinds have `values`,
`unclipped` ones that may lie beyond ±1, and the `causes` of their systematic errors."""


def estimate_rows(
    record: Record, paulis: PauliList, delta: float, epsilon: float | None = None
) -> Rows:
    """A Pauli that a screen shows to be below `epsilon` gets the value 0."""
    if needs_weights(record):
        return WeightedRows(record, paulis, delta)
    return CountedRows(record, paulis, delta, epsilon)


def contradiction(
    record: Record, paulis: PauliList, rows: Rows, whole: bool = False
) -> Contradiction:
    """Settings that disagree, and counts that nothing physical gives.

    The second test reads the shots again. A plan measures too few Paulis for it unless all are
    asked for, and wide shadows are too many, so they wait for a sign among the rows. `whole`
    tests the whole state even where that is slow.
    """
    found, width = rows.disagreement(), record.setup.width
    if width <= WHOLE_WIDTH:
        worthwhile = record.is_imported or len(paulis) == 4**width - 1
    else:
        worthwhile = record.is_imported and not record.rounds[0].random_bases
    if whole or worthwhile or _beyond_bloch_sphere(paulis, rows.values):
        found |= _unphysical(record, len(paulis), whole, bool(found.caveats))
    return found


def _beyond_bloch_sphere(paulis: PauliList, values: Expectations) -> bool:
    single = paulis.weights == 1
    lengths = np.bincount(paulis.codes[single].argmax(axis=1), values.magnitude_low[single] ** 2)
    return bool((lengths > 1).any())


def purity_shifts(
    record: Record, subsystems: Sequence[Sequence[int]], delta: float
) -> tuple[Floats, tuple[Caveat, ...]]:
    """[subsystem, down or up]: by what part of itself contradictory shots may move a purity."""
    width, shifts = record.setup.width, np.zeros((len(subsystems), 2))
    if not _has_one_copy(record):
        return shifts, ()
    tested = PauliList.all(width)[1:] if width <= WHOLE_WIDTH else PauliList.one_qubit(width)
    rows = estimate_rows(record, tested, delta)
    found = rows.disagreement()
    found |= _unphysical(record, len(tested), False, bool(found.caveats))
    sizes = np.nan_to_num(rows.values.magnitude)
    ends = np.clip([sizes - found.proven, sizes + found.proven], 0, np.maximum(sizes, 1))
    changes = np.abs(ends**2 - sizes**2)
    for shift, subsystem in zip(shifts, subsystems, strict=True) if found.caveats else ():
        inside = np.count_nonzero(tested.codes[:, subsystem], axis=1) == tested.weights
        # Where only single qubits were tested, each one's change counts in full.
        total = 1 + (sizes[inside] @ sizes[inside] if width <= WHOLE_WIDTH else 0)
        shift[:] = changes[:, inside].sum(axis=1) / total
    return shifts, found.caveats


def _has_one_copy(record: Record) -> bool:
    return any(b.source in ("subject", "rotated") and b.copies == 1 for b in record.blocks)


def _unphysical(record: Record, size: int, whole: bool, disagreeing: bool) -> Contradiction:
    def measure(paulis: PauliList) -> Expectations:
        rows = estimate_rows(record, paulis, FALSE_ALARM)
        allowed = rows.disagreement() if disagreeing else Contradiction.none(len(paulis))
        return rows.unclipped.widened(allowed.below, allowed.above)

    if not _has_one_copy(record):
        return Contradiction.none(size)
    return unphysical(record.setup, measure, size, whole)
