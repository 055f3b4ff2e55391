"""The transfer matrix of a Clifford gate, and the stabilizers of the state that it makes."""

import numpy as np
import stim

from bellscope.arrays import Floats
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.paulis.lists import PauliList, PauliSum, Z


def intended_entries(gate: Circuit, inputs: PauliList) -> PauliSum:
    """The one entry that a Clifford gate has for each input, and its sign."""
    outputs = _images(_tableau(gate), inputs)
    return PauliSum(
        PauliList(np.hstack([inputs.codes, outputs.paulis.codes])), outputs.coefficients
    )


def random_stabilizers(
    target: Circuit, choi: bool, count: int, rng: np.random.Generator
) -> PauliList:
    """Uniform draws, without their signs, for a state or for the Choi state of a gate."""
    shape = count, target.qubits
    if choi:
        return intended_entries(target, PauliList(rng.integers(0, 4, shape, np.uint8))).paulis
    return _images(_tableau(target), PauliList(Z * rng.integers(0, 2, shape, np.uint8))).paulis


def stabilizer_values(state: Circuit, paulis: PauliList) -> Floats:
    """In the state that a Clifford circuit makes of |0...0>: ±1 for a stabilizer, and else 0."""
    before = _images(_tableau(state).inverse(), paulis)
    return np.where(before.paulis.x.any(axis=1), 0.0, before.coefficients)


def _tableau(gate: Circuit) -> stim.Tableau:
    return stim_circuit([Gate("id", (gate.qubits - 1,)), *gate.gates]).to_tableau()


def _images(tableau: stim.Tableau, paulis: PauliList) -> PauliSum:
    images = [tableau(stim.PauliString(label)) for label in paulis.labels()]
    letters = PauliList.from_labels(str(image)[1:].replace("_", "I") for image in images)
    return PauliSum(letters, np.array([image.sign.real for image in images]))
