"""What states add to a question and to an answer: the fidelity to a stabilizer state."""

from dataclasses import replace

import numpy as np

from bellscope.answers.result import Result
from bellscope.api import answering
from bellscope.circuits.evolution import state_vector
from bellscope.circuits.gates import Circuit
from bellscope.circuits.slots import copy_gates
from bellscope.errors import InputError
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.snapshots import snapshot_fidelity
from bellscope.paulis.dense import traces_of
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum
from bellscope.runs.record import Record
from bellscope.stats.bounded import Bounded

FIDELITY_ALONE = (
    f"beyond {MAX_QUBITS_FOR_ALL} qubits, a state's fidelity needs a run of its own, planned with "
    "--intended and no other question"
)


def fidelity_sum(target: Circuit) -> PauliSum:
    """The projector on a small stabilizer state, as the mean of its stabilizers."""
    if target.qubits > MAX_QUBITS_FOR_ALL:
        raise InputError(FIDELITY_ALONE)
    vector = state_vector(target.gates, target.qubits)
    signs = np.rint(traces_of(np.outer(vector, vector.conj())).real)
    return PauliSum(PauliList.all(target.qubits)[signs != 0], signs[signs != 0] / len(vector))


def fidelity(record: Record, target: Circuit, delta: float) -> tuple[Bounded, Result]:
    """The fidelity of a copy, and an answer that has it as its one estimate."""
    question = record.setup
    if question.takes_snapshots:
        gates = copy_gates(target.gates, target.qubits, question.choi)
        found, caveats = snapshot_fidelity(record, gates, delta), []
        if question.epsilon is not None and not found.within(question.epsilon):
            caveats.append(answering.unfinished("The fidelity is", question.epsilon))
        none = PauliList.none(question.width), Expectations.of([])
        answer = answering.result_of(record, delta, *none, caveats)
        found, answer = answering.in_range(record, found, answer)
    else:
        found, answer = answering.answer_projector(record, fidelity_sum(target), delta)
    return found, replace(answer, details={"fidelity": found.to_dict()})
