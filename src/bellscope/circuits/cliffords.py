"""The transfer matrix of a Clifford gate."""

import numpy as np
import stim

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.paulis.lists import PauliList, PauliSum


def intended_entries(gate: Circuit, inputs: PauliList) -> PauliSum:
    """The one entry that a Clifford gate has for each input, and its sign."""
    tableau = stim_circuit([Gate("id", (gate.qubits - 1,)), *gate.gates]).to_tableau()
    images = [tableau(stim.PauliString(label)) for label in inputs.labels()]
    outputs = PauliList.from_labels(str(image)[1:].replace("_", "I") for image in images)
    signs = np.array([image.sign.real for image in images])
    return PauliSum(PauliList(np.hstack([inputs.codes, outputs.codes])), signs)
