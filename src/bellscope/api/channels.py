"""What channels add to a question and to an answer: predictions, fidelity and error rates."""

from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.answers.result import Result
from bellscope.api import answering, states
from bellscope.arrays import Floats
from bellscope.circuits.cliffords import intended_entries
from bellscope.circuits.evolution import state_vector
from bellscope.circuits.gates import Circuit
from bellscope.circuits.library import is_unitary
from bellscope.circuits.slots import copy_gates
from bellscope.circuits.stim_spelling import describe, first_non_clifford
from bellscope.errors import InputError, located
from bellscope.estimators.error_rates import counted_rates, transformed_rates
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.fidelity import sampled_fidelity, sampled_rounds
from bellscope.formats.circuits import read_subject
from bellscope.paulis.dense import places, traces_of, transpose_input
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum, check_size
from bellscope.runs.record import Record
from bellscope.runs.setup import Kind
from bellscope.stats.bounded import Bounded

MAX_DENSE_QUBITS = MAX_QUBITS_FOR_ALL // 2
FIDELITY_ALONE = (
    f"beyond {MAX_DENSE_QUBITS} qubits, a fidelity needs a run of its own, planned with that "
    "--intended gate and no other question"
)
_LISTED_DEVIATIONS = 10
_LISTED_RATES = 256


def prediction(observable: PauliSum, inputs: PauliSum) -> PauliSum:
    """tr(O·N(ρ)) as a sum of entries: Σ o(A)·<B>·R[A, B] (Caro, Lemma 3.1)."""
    (constant, outputs), qubits = observable.split(), observable.paulis.qubits
    check_size(len(inputs.paulis) * len(outputs.paulis), 2 * qubits)
    first, second = np.indices((len(inputs.paulis), len(outputs.paulis))).reshape(2, -1)
    codes = np.hstack([inputs.paulis.codes[first], outputs.paulis.codes[second]])
    weights = inputs.coefficients[first] * outputs.coefficients[second]
    # A channel preserves the trace, so the observable's constant passes through unchanged.
    codes = np.vstack([np.zeros((1, 2 * qubits), np.uint8), codes])
    return PauliSum(PauliList(codes), np.r_[constant, weights])


def diagonal(qubits: int) -> PauliList:
    if qubits > MAX_QUBITS_FOR_ALL:
        raise InputError(
            f"--diagonal is 4^{qubits} entries; the limit is {MAX_QUBITS_FOR_ALL} qubits. List "
            "the ones you need with --paulis"
        )
    return PauliList(np.tile(PauliList.all(qubits).codes, 2))


def read_intended(source: object, qubits: int, kind: Kind = "channel") -> Circuit:
    """The gate that a channel should be, or the circuit of a state's target."""
    noun = "state" if kind == "state" else "gate"
    with located(f"the intended {noun}"):
        gate = read_subject(source, "state" if kind == "state" else "channel")
        steps = tuple(step for step in gate.gates if step.name not in ("barrier", "delay"))
        if gate.qubits != qubits:
            raise InputError(f"it has {gate.qubits} qubits, but the {kind} has {qubits}")
        if noisy := next((step for step in steps if not is_unitary(step)), None):
            raise InputError(f"{describe(noisy)} is not unitary. Give the ideal {noun}")
        if kind == "state" and (obstacle := first_non_clifford(steps)):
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


def transfer_entries(gate: Circuit) -> Floats:
    """All entries of a small unitary gate, in the order of `PauliList.all`."""
    choi = state_vector(copy_gates(gate.gates, gate.qubits, choi=True), 2 * gate.qubits)
    return np.round(transpose_input(traces_of(np.outer(choi, choi.conj())).real), 12)


def fidelity_sum(gate: Circuit) -> PauliSum:
    """The process fidelity to a small gate, as a sum of entries."""
    entries = transfer_entries(gate)
    kept = entries != 0
    return PauliSum(PauliList.all(2 * gate.qubits)[kept], entries[kept] / 4**gate.qubits)


def answer_fidelity(record: Record, gate: Circuit, delta: float) -> Result:
    """The fidelity alone."""
    question = record.setup
    if question.kind == "state":
        return states.fidelity(record, gate, delta)[1]
    if question.takes_snapshots:
        process, answer = states.fidelity(record, gate, delta)
        return replace(answer, details=_fidelities(process, gate.qubits))
    if gate.qubits <= MAX_DENSE_QUBITS:
        found, answer = answering.answer_projector(record, fidelity_sum(gate), delta)
        return _compared(answer, gate, found)
    if not question.samples_fidelity or gate != question.intended:
        raise InputError(FIDELITY_ALONE)
    rounds = sampled_rounds(record, delta)
    found, causes = (
        sampled_fidelity(rounds),
        (c for r in rounds for c in r.factor.attenuation.causes),
    )
    late = question.epsilon is not None and not found.within(question.epsilon)
    caveats = [answering.unfinished("The fidelity is", question.epsilon or 0)] if late else []
    none = PauliList.none(question.width), Expectations.of([])
    answer = answering.result_of(record, delta, *none, caveats, causes)
    found, answer = answering.in_range(record, found, answer)
    return replace(answer, details=_fidelities(found, gate.qubits))


def with_extras(record: Record, rows: Result, gate: Circuit | None, delta: float) -> Result:
    """Add the comparison with a gate, and error rates, within the `delta` that the rows left."""
    if rows.kind == "state":
        assert gate is not None
        return replace(rows, details=rows.details | states.fidelity(record, gate, delta)[1].details)
    if gate is not None and gate.qubits > MAX_DENSE_QUBITS:
        raise InputError(FIDELITY_ALONE)
    has_rates = rows.method == "pauli" or record.setup.wants_error_rates
    delta /= has_rates + (gate is not None) or 1
    if has_rates:
        rows = replace(rows, details=rows.details | _rates(record, rows, gate, delta))
    if gate is None:
        return rows
    return _compared(rows, gate, answering.answer_projector(record, fidelity_sum(gate), delta)[0])


def _compared(rows: Result, gate: Circuit, fidelity: Bounded) -> Result:
    intended, columns = transfer_entries(gate)[places(rows.paulis)], rows.columns
    gaps = np.nan_to_num(np.abs(columns.value - intended), nan=-1)
    worst = np.argsort(-gaps, kind="stable")[:_LISTED_DEVIATIONS]
    worst = worst[gaps[worst] > 0]
    deviations = [
        {
            "input": label[: gate.qubits],
            "output": label[gate.qubits :],
            "intended": intended[row] + 0.0,
        }
        | columns.bounded(row).shifted(-intended[row]).to_dict()
        for row, label in zip(worst, rows.paulis[worst].labels(), strict=True)
    ]
    details = _fidelities(fidelity, gate.qubits) | {"largest_deviations": deviations}
    return replace(rows, details=rows.details | details)


def _fidelities(process: Bounded, qubits: int) -> dict[str, Any]:
    floor = 0.5**qubits
    average = process.mapped(lambda part: (part + floor) / (1 + floor))
    return {"process_fidelity": process.to_dict(), "average_gate_fidelity": average.to_dict()}


def _rates(record: Record, rows: Result, gate: Circuit | None, delta: float) -> dict[str, Any]:
    """The Pauli errors that follow the intended gate; none where the shots cannot tell them."""
    qubits = rows.qubits
    if gate is not None:
        eigenvalues = _of_error_channel(record, gate, delta)
    elif rows.calibrated or rows.method != "pauli":
        own = np.flatnonzero(rows.paulis.on_diagonal)
        inputs = places(PauliList(rows.paulis.codes[own, :qubits]))
        eigenvalues = rows.columns[own[np.unique(inputs, return_index=True)[1]]]
    else:
        return _rate_rows(*counted_rates(record, _LISTED_RATES, delta))
    if len(eigenvalues) < 4**qubits or np.isnan(eigenvalues.value).any():
        return {}
    return _rate_rows(*transformed_rates(eigenvalues, _LISTED_RATES))


def _of_error_channel(record: Record, gate: Circuit, delta: float) -> Expectations:
    """The eigenvalues of what follows a Clifford gate: its own entries, without their signs."""
    if first_non_clifford(gate.gates):
        return Expectations.of([])
    entries = intended_entries(gate, PauliList.all(gate.qubits))
    order = np.argsort(places(PauliList(entries.paulis.codes[:, gate.qubits :])))
    found = answering.answer_rows(record, entries.paulis[order], delta, promised=False).columns
    value, *ends = entries.coefficients[order] * [found.value, found.low, found.high]
    low, high = np.sort(ends, axis=0)
    return Expectations.signed(value, low, high, systematic=found.systematic)


def _rate_rows(errors: PauliList, rates: Expectations) -> dict[str, Any]:
    rows = enumerate(errors.labels())
    return {"error_rates": [{"pauli": label} | rates.bounded(j).to_dict() for j, label in rows]}
