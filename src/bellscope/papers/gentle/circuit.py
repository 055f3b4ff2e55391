"""The majority vote as gates: count, compare, uncompute."""

from typing import Any

import numpy as np

from bellscope.arrays import Bytes
from bellscope.circuits.gates import Circuit, Gate, basis_change
from bellscope.errors import OutOfReachError
from bellscope.formats.circuit_export import to_qiskit
from bellscope.formats.circuits import read_subject
from bellscope.formats.paulis.operators import read_paulis
from bellscope.methods.gentle_vote import check_copies

MAX_VOTED_COPIES = 100_000
"""Copies times Paulis. Chosen by hand, to bound the time that building the circuit takes."""


def vote_circuit(circuit: object, paulis: object, copies: int, *, measure: bool = True) -> Any:
    """A Qiskit circuit that prepares `copies` copies, and votes on each Pauli in turn.

    Copy c is on qubits c·n to c·n + n - 1 of `memory`. Every vote returns `counter` to zero, and
    leaves its result in its own qubit of `answer` and bit of `sign`: 0 for +1, and 1 for -1.
    """
    from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

    subject, copies = read_subject(circuit, "state"), check_copies(copies)
    width, listed = subject.qubits, read_paulis(paulis, subject.qubits)
    if copies * len(listed) > MAX_VOTED_COPIES:
        raise OutOfReachError(
            f"{len(listed):,} votes on {copies:,} copies is more than the limit of "
            f"{MAX_VOTED_COPIES:,} for their product. Give fewer Paulis or copies"
        )
    majority = (copies + 1) // 2
    top = (majority - 1).bit_length()
    memory = QuantumRegister(copies * width, "memory")
    counter, answer = QuantumRegister(top + 1, "counter"), QuantumRegister(len(listed), "answer")
    whole, prepare = QuantumCircuit(memory, counter, answer), to_qiskit(subject, measure=False)
    wires = [memory[copy * width : (copy + 1) * width] for copy in range(copies)]
    for copy_wires in wires:
        whole.compose(prepare, copy_wires, inplace=True)
    for row, codes in enumerate(listed.codes):
        count, one = QuantumCircuit(memory, counter), _count_one(codes, top + 1)
        # From this start, the top bit turns on just when the -1s reach a majority.
        for bit in range(top):
            if ((1 << top) - majority) >> bit & 1:
                count.x(counter[bit])
        for copy_wires in wires:
            count.compose(one, [*copy_wires, *counter], inplace=True)
        whole.compose(count, count.qubits, inplace=True)
        whole.cx(counter[top], answer[row])
        # A count left behind would tell more than the majority, and dephase the memory.
        whole.compose(count.inverse(), count.qubits, inplace=True)
    if measure:
        whole.add_register(signs := ClassicalRegister(len(listed), "sign"))
        whole.measure(answer, signs)
    return whole


def _count_one(codes: Bytes, bits: int) -> Any:
    """Gates on one copy and the counter, which add 1 to it where the Pauli is -1."""
    support, width = np.flatnonzero(codes).tolist(), len(codes)
    gates = basis_change(codes.tolist()) + [Gate("cx", (k, support[-1])) for k in support[:-1]]
    part = to_qiskit(Circuit(width + bits, tuple(gates)), measure=False)
    for bit in reversed(range(bits if support else 0)):
        part.mcx([support[-1], *range(width, width + bit)], width + bit)
    return part
