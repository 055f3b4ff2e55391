"""Circuits whose qubits have two numberings, of which a user's Paulis might follow either."""

import itertools
from collections.abc import Mapping, Sequence

from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError
from bellscope.formats.sources import shown

_IDLE = ("barrier", "delay")


def numbers_clash(other_numbers: Sequence[int]) -> bool:
    """Whether qubit k's other number is that of a different qubit, for some k.

    If not, a Pauli in the other numbering either means the same or is refused as too wide.
    """
    count = len(other_numbers)
    return any(other != k and other < count for k, other in enumerate(other_numbers))


def check_bit_order(bit_of_qubit: Mapping[int, int]) -> None:
    """Refuse measurements into bits out of order, which show that a compiler moved qubits."""
    for (first, earlier), (second, later) in itertools.pairwise(sorted(bit_of_qubit.items())):
        if later < earlier:
            raise InputError(
                f"qubit {first} is measured into bit {earlier} and qubit {second} into bit "
                f"{later}, as after a compiler's swaps, so Paulis could follow the qubits or the "
                "bits. For the qubits, remove the measurements; for the bits, give the circuit "
                "from before it was compiled, or end it with swaps"
            )


def without_layout(circuit: Circuit, starts: Sequence[int], ends: Sequence[int]) -> Circuit:
    """Undo a compiler's layout, in which the original qubit k goes from wire starts[k] to ends[k].

    Paulis may be written for the original qubits or for the wires, so this refuses a layout under
    which either would land on the wrong qubits.
    """
    if list(starts) == list(ends) == list(range(len(ends))):
        return circuit
    original = {wire: k for k, wire in enumerate(ends)}
    used = {wire for gate in circuit.gates if gate.name not in _IDLE for wire in gate.qubits}
    if numbers_clash(ends) or list(starts) != list(ends) or not used.issubset(original):
        moved = f"start on {shown(starts)} and " if starts != ends else ""
        raise InputError(
            f"the circuit was compiled with a layout: its original qubits {moved}end on "
            f"{shown(ends)}, so Paulis could be meant for either numbering. For the original "
            "qubits, give the circuit from before transpile. For the physical ones, as after "
            "apply_layout, drop the layout: QuantumCircuit(circuit.num_qubits).compose("
            "circuit.remove_final_measurements(inplace=False))"
        )
    gates = (
        gate._replace(qubits=tuple(original[wire] for wire in gate.qubits if wire in original))
        for gate in circuit.gates
    )
    return Circuit(len(ends), tuple(gate for gate in gates if gate.qubits))
