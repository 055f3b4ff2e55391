"""Collect a subject's gates from any reader, with the checks and limits that all share."""

import math
from collections.abc import Iterable

import numpy as np

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import DELAY_UNITS, LIBRARY, matrices_of
from bellscope.circuits.noise import MAX_UNITARY_QUBITS
from bellscope.errors import InputError
from bellscope.formats.circuits.channels import gate_of_matrices
from bellscope.paulis.lists import MAX_QUBITS

# Limits chosen by hand, so that a short file cannot expand to fill the memory or the stack.
MAX_GATES = 500_000
MAX_NUMBERS = 1 << 23
"""Parameters in all; a matrix has many, and a run stores each use of it."""
MAX_NESTING = 50

CLASSICAL_CONTROL = (
    "a gate depends on a classical value, and a subject has none. Replace the measurement and "
    "its condition by a controlled gate"
)


def check_qubits(count: int) -> None:
    if count > MAX_QUBITS:
        raise InputError(
            f"{count:,} qubits is more than the limit of {MAX_QUBITS:,}. Declare only the "
            "qubits in use, numbered from 0"
        )


def check_gates(count: int) -> None:
    if count > MAX_GATES:
        raise InputError(
            f"with its definitions and loops expanded, the circuit has more than the limit of "
            f"{MAX_GATES:,} gates. Shorten it, or plan with --qubits and fill in the subject"
        )


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(
            f"definitions or loops are nested more than {MAX_NESTING} deep. Flatten the circuit"
        )


def unbound(names: Iterable[object]) -> InputError:
    listed = ", ".join(sorted(map(str, names)))
    return InputError(f"the parameter {listed} has no value. Assign a number to it first")


class Builder:
    """A circuit in the making. Measurements are dropped, and must be each qubit's last step."""

    def __init__(self) -> None:
        self._gates: list[Gate] = []
        self._measured: set[int] = set()
        self._numbers = 0

    def measure(self, qubits: Iterable[int]) -> None:
        self._measured.update(qubits)

    def add(self, gate: Gate) -> None:
        if not all(map(math.isfinite, gate.params)):
            raise InputError(f"{gate.name} has a parameter that is not finite. Give a number")
        if not self._measured.isdisjoint(gate.qubits):
            if gate.name in ("barrier", "delay"):
                return
            raise InputError(
                f"qubit {min(self._measured.intersection(gate.qubits))} is used after it is "
                "measured, and a mid-circuit measurement is not supported. Move the measurement "
                "to the end, or remove it; reset needs none"
            )
        self._gates.append(gate)
        self._numbers += len(gate.params)
        check_gates(len(self._gates))
        if self._numbers > MAX_NUMBERS:
            raise InputError(
                f"the circuit's angles and matrices hold more than the limit of {MAX_NUMBERS:,} "
                "numbers. Shorten it, or merge its matrices"
            )

    def extend(self, gates: Iterable[Gate]) -> None:
        for gate in gates:
            self.add(gate)

    def circuit(self, qubits: int) -> Circuit:
        return Circuit(qubits, tuple(self._gates))


def checked(circuit: Circuit) -> Circuit:
    """Check one of our own circuits, which may have been put together by hand."""
    check_qubits(circuit.qubits)
    builder = Builder()
    for place, (name, qubits, params) in enumerate(circuit.gates):
        gate = Gate(name, tuple(map(int, qubits)), tuple(map(float, params)))
        builder.add(gate)
        inside = all(0 <= k < circuit.qubits for k in gate.qubits)
        if not (inside and 0 < len(set(gate.qubits)) == len(gate.qubits) and _well_formed(gate)):
            raise InputError(
                f"gate {place}, {name} on qubits {gate.qubits} of {circuit.qubits}, is unknown "
                "or has the wrong qubits or parameters. Use a gate of the library"
            )
    return builder.circuit(circuit.qubits)


def _well_formed(gate: Gate) -> bool:
    name, width, params = gate.name, len(gate.qubits), gate.params
    if name in LIBRARY:
        return (width, len(params)) == LIBRARY[name][:2]
    if name in ("unitary", "kraus"):
        count, rest = divmod(len(params), 2 * 4**width)
        if rest or not count or (name == "unitary" and count > 1):
            return False
        gate_of_matrices(matrices_of(gate))
        return True
    if name == "pauli_noise" and len(params) % (width + 1) == 0:
        table = np.reshape(params, (-1, width + 1))
        chances_fit = (table[:, 0] >= 0).all() and table[:, 0].sum() <= 1 + 1e-9
        return bool(chances_fit and np.isin(table[:, 1:], range(4)).all())
    if name == "depolarize":
        return width <= MAX_UNITARY_QUBITS and len(params) == 1 and 0 <= params[0] <= 1
    if name == "delay":
        timed = len(params) == 2 and params[0] >= 0 and params[1] in range(len(DELAY_UNITS))
        return width == 1 and timed
    return not params and (name == "barrier" or (name == "reset" and width == 1))
