"""The ideal gate or state that an answer is compared with."""

from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats
from bellscope.circuits.cliffords import intended_entries, stabilizer_values
from bellscope.circuits.evolution import state_vector
from bellscope.circuits.gates import Circuit, copy_gates
from bellscope.circuits.library import is_unitary
from bellscope.circuits.stim_spelling import describe, first_non_clifford
from bellscope.errors import InputError, located
from bellscope.estimators.expectations import Expectations
from bellscope.formats.circuits import read_subject
from bellscope.paulis.dense import places, traces_of, transpose_input
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList
from bellscope.runs.setup import KINDS, Kind, copy_width, most_dense_qubits

MAX_DENSE_QUBITS = most_dense_qubits("channel")
_DECIMALS = 10
"""Beyond these, a difference from an ideal value is rounding."""


def read_intended(source: object, qubits: int, kind: Kind = "channel") -> Circuit:
    """The gate that a channel should be, or the circuit of a state's target."""
    is_gate = KINDS[kind].choi
    noun = "gate" if is_gate else "state"
    with located(f"the intended {noun}"):
        gate = read_subject(source, kind)
        steps = tuple(step for step in gate.gates if step.name not in ("barrier", "delay"))
        if gate.qubits != qubits:
            raise InputError(f"it has {gate.qubits} qubits, but the {kind} has {qubits}")
        if noisy := next((step for step in steps if not is_unitary(step)), None):
            raise InputError(f"{describe(noisy)} is not unitary. Give the ideal {noun}")
        if not is_gate and (obstacle := first_non_clifford(steps)):
            raise InputError(
                f"{describe(obstacle)} is no Clifford gate. Give a stabilizer state, or give "
                "another state's projector as an --observable"
            )
        if qubits > MAX_DENSE_QUBITS and (obstacle := first_non_clifford(steps)):
            raise InputError(
                f"{describe(obstacle)} is no Clifford gate, and other gates are limited to "
                f"{MAX_DENSE_QUBITS} qubits"
            )
    return Circuit(qubits, steps)


def ideal_values(target: Circuit, kind: Kind) -> Floats:
    """Every Pauli of a small state, or entry of a small gate, in the order of `PauliList.all`."""
    choi = KINDS[kind].choi
    gates = copy_gates(target.gates, target.qubits, choi)
    vector = state_vector(gates, copy_width(kind, target.qubits))
    values = traces_of(np.outer(vector, vector.conj())).real
    return np.round(transpose_input(values) if choi else values, 12)


def intended_values(target: Circuit, kind: Kind, paulis: PauliList) -> Floats:
    """These Paulis of a state, or entries of a gate. A wide one must be a Clifford circuit."""
    if paulis.qubits <= MAX_QUBITS_FOR_ALL:
        return ideal_values(target, kind)[places(paulis)]
    if not KINDS[kind].choi:
        return stabilizer_values(target, paulis)
    entries = intended_entries(target, PauliList(paulis.codes[:, : target.qubits]))
    return np.where((entries.paulis.codes == paulis.codes).all(axis=1), entries.coefficients, 0.0)


def differences(rows: Expectations, ideal: Floats) -> Expectations:
    """Each row minus its ideal. Where that is 0, a magnitude is known even without a sign."""
    value, low, high = (column - ideal for column in (rows.value, rows.low, rows.high))
    shifted = Expectations.signed(value, low, high, rows.standard_error, rows.systematic)
    sizes = ("magnitude", "magnitude_low", "magnitude_high")
    kept = {key: np.where(ideal, getattr(shifted, key), getattr(rows, key)) for key in sizes}
    return replace(shifted, **kept)


def sure_distances(rows: Expectations, ideal: Floats) -> Floats:
    """How far each row's intervals lie from its ideal. It differs significantly if this is > 0.

    A row whose sign is unknown can still differ in its magnitude.
    """
    signed = np.maximum(rows.low - ideal, ideal - rows.high)
    unsigned = np.maximum(rows.magnitude_low - np.abs(ideal), np.abs(ideal) - rows.magnitude_high)
    distances = np.where(np.isnan(rows.value), np.maximum(signed, unsigned), signed)
    return np.asarray(distances.round(_DECIMALS), np.float64)
