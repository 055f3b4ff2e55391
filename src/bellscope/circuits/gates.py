"""Gates, circuits, the slot for a subject, and the fixed pieces of measurement circuits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from bellscope.errors import InputError
from bellscope.paulis.lists import X, Y

SLOT = "subject"
"""The gate that stands for the subject. A Hamiltonian's has one parameter, the time."""


class Gate(NamedTuple):
    """An operation, named as in Qiskit's standard library where it has a name there."""

    name: str
    qubits: tuple[int, ...]
    params: tuple[float, ...] = ()


@dataclass(frozen=True)
class Circuit:
    """Gates on `qubits` wires. It holds no measurement: a plan's circuit reads wire k to bit k."""

    qubits: int
    gates: tuple[Gate, ...]


def inverse(gates: Sequence[Gate]) -> list[Gate]:
    """Undo a measurement circuit, which holds only h, s, sdg, Paulis, cx and cz."""
    swapped = {"s": "sdg", "sdg": "s"}
    return [Gate(swapped.get(gate.name, gate.name), gate.qubits) for gate in reversed(gates)]


def pauli_gates(codes: Iterable[int], first: int = 0) -> list[Gate]:
    """Apply a Pauli string to the wires from `first` on."""
    return [Gate("ixyz"[code], (wire,)) for wire, code in enumerate(codes, first) if code]


def basis_change(codes: Iterable[int], first: int = 0) -> list[Gate]:
    """Turn each wire's X or Y into Z, so that bit 0 means eigenvalue +1."""
    return [gate for wire, code in enumerate(codes, first) for gate in _to_z(wire, code)]


@cache
def _to_z(wire: int, code: int) -> tuple[Gate, ...]:
    return (Gate("sdg", (wire,)),) * int(code == Y) + (Gate("h", (wire,)),) * (code in (X, Y))


def bell_measurement(pairs: int, first: int = 0) -> list[Gate]:
    """Rotate the Bell basis of each pair (k, pairs + k) into the computational basis."""
    wires = range(first, first + pairs)
    return [Gate("cx", (k, pairs + k)) for k in wires] + [Gate("h", (k,)) for k in wires]


def placed(gates: tuple[Gate, ...], wires: tuple[int, ...]) -> list[Gate]:
    """The same gates with qubit k on `wires[k]`."""
    return [Gate(name, tuple([wires[k] for k in qubits]), params) for name, qubits, params in gates]


def fill(circuit: Circuit, subject: Circuit) -> Circuit:
    """Replace each slot by the subject's gates."""
    gates: list[Gate] = []
    for gate in circuit.gates:
        if gate.name != SLOT:
            gates.append(gate)
        elif len(gate.qubits) == subject.qubits:
            gates += placed(subject.gates, gate.qubits)
        else:
            raise InputError(
                f"the subject has {subject.qubits} qubits, but the plan is for {len(gate.qubits)}"
            )
    return Circuit(circuit.qubits, tuple(gates))


def copy_gates(subject: tuple[Gate, ...], qubits: int, choi: bool) -> tuple[Gate, ...]:
    """The gates that make one copy: the subject's state, or its Choi state."""
    if not choi:
        return subject
    return (*inverse(bell_measurement(qubits)), *placed(subject, tuple(range(qubits, 2 * qubits))))
