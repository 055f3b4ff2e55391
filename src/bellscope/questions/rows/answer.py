"""Rows as they were measured or made physical, and the Pauli errors that a diagonal tells."""

from dataclasses import dataclass, replace

import numpy as np

from bellscope.answers.estimate import ErrorRate
from bellscope.answers.matrices import made_physical
from bellscope.answers.result import Result
from bellscope.circuits.cliffords import intended_entries
from bellscope.circuits.gates import Circuit
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError
from bellscope.estimators.error_rates import counted_rates, transformed_rates
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.rows import contradiction, estimate_rows
from bellscope.paulis.dense import density_from, places
from bellscope.paulis.lists import PauliList
from bellscope.questions.answering import result_of_rows, wide_rows
from bellscope.runs.record import Record
from bellscope.runs.setup import all_paulis, most_dense_qubits

_MATRIX_IN_JSON, _LISTED_RATES = 8, 256
"""Chosen by hand, to keep an answer's JSON within a few megabytes: in qubits, and in rows."""


@dataclass(frozen=True)
class Estimates:
    record: Record
    epsilon: float | None
    """The accuracy that the run was planned to reach on single Paulis."""

    def rows(self, paulis: PauliList, delta: float, promised: bool, whole: bool = False) -> Result:
        """Estimate each Pauli. `promised` says that the plan was for these."""
        record, measured = self.record, ~self.record.setup.promised_zero(paulis)
        distinct, places = paulis[measured].without_identity()
        rows = estimate_rows(record, distinct, delta, self.epsilon)
        allowed = contradiction(record, distinct, rows, whole)
        caveats = [*wide_rows(rows.values, self.epsilon if promised else None)]
        found = result_of_rows(record, delta, distinct, rows, allowed, caveats)
        assumed = (
            found.assumed if measured.all() else "a Pauli channel, so the rest is exactly zero"
        )
        columns = found.columns.with_identity()[places].among_zeros(measured)
        return replace(found, paulis=paulis, columns=columns, assumed=assumed)

    def physical(self, paulis: PauliList, delta: float) -> Result:
        """Rows of the physical state or channel that is nearest to the estimate of all of them."""
        setup = self.record.setup
        if setup.qubits > (most := most_dense_qubits(setup.kind)):
            raise InputError(f"--physical needs the whole {setup.kind}, so at most {most} qubits")
        whole = self.rows(all_paulis(setup.kind, setup.qubits), delta, promised=False, whole=True)
        columns = made_physical(whole.paulis, whole.columns, setup.choi)
        small = not setup.choi and setup.qubits <= _MATRIX_IN_JSON
        whole = replace(whole, physical=True, _state=density_from(columns.value) if small else None)
        return replace(whole, paulis=paulis, columns=columns[places(paulis)])

    def rates(
        self, rows: Result, gate: Circuit | None, counted: bool, delta: float
    ) -> tuple[ErrorRate, ...] | None:
        """The Pauli errors that follow the intended gate; None where the shots cannot tell them.

        `counted` says that each shot names an error.
        """
        if gate is not None:
            eigenvalues = self._of_error_channel(gate, delta)
        elif rows.calibrated or not counted:
            diagonal = np.flatnonzero(rows.paulis.on_diagonal)
            inputs = places(PauliList(rows.paulis.codes[diagonal, : rows.qubits]))
            eigenvalues = rows.columns[diagonal[np.unique(inputs, return_index=True)[1]]]
        else:
            return _named(*counted_rates(self.record, _LISTED_RATES, delta))
        if len(eigenvalues) < 4**rows.qubits or np.isnan(eigenvalues.value).any():
            return None
        return _named(*transformed_rates(eigenvalues, _LISTED_RATES))

    def _of_error_channel(self, gate: Circuit, delta: float) -> Expectations:
        """The eigenvalues of what follows a Clifford gate: its own entries, without their signs."""
        if first_non_clifford(gate.gates):
            return Expectations.of([])
        entries = intended_entries(gate, PauliList.all(gate.qubits))
        order = np.argsort(places(PauliList(entries.paulis.codes[:, gate.qubits :])))
        found = self.rows(entries.paulis[order], delta, promised=False).columns
        value, *ends = entries.coefficients[order] * [found.value, found.low, found.high]
        low, high = np.sort(ends, axis=0)
        return Expectations.signed(value, low, high, systematic=found.systematic)


def _named(errors: PauliList, rates: Expectations) -> tuple[ErrorRate, ...]:
    return tuple(ErrorRate._at(rates, j, pauli=label) for j, label in enumerate(errors.labels()))
